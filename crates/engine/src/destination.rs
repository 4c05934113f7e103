//! Which session a history goes into.

use throughline_core::{Message, Result, Session, SessionKey, Transcript, internal::usage};

use crate::{Address, Engine, align};

/// How many sessions with a matching mark are read and aligned.
const CANDIDATES: usize = 4;

/// Where a history is archived.
pub(crate) struct Destination {
    pub key: SessionKey,
    /// It counts only if the session is new.
    pub parent: Option<SessionKey>,
}

impl Address {
    /// The host and the id, as far as this address or the log gives them.
    fn names<'a>(&'a self, transcript: &'a Transcript) -> (Option<&'a str>, Option<&'a str>) {
        (self.host.as_deref().or(transcript.host.as_deref()), self.id.as_deref().or(transcript.session.as_deref()))
    }
}

impl Engine {
    pub(crate) async fn destination(&self, address: &Address, transcript: &Transcript) -> Result<Destination> {
        let messages = &transcript.messages;
        let (host, id) = address.names(transcript);
        let Some(id) = id else {
            let continued = self.continued(address, host, messages).await?;
            let key = continued.unwrap_or_else(|| address.key(host, &align::name_of(messages)));
            let parent = address.parent.as_ref().map(|parent| address.key(Some(&key.host), parent));
            return Ok(Destination { key, parent });
        };
        if id.trim().is_empty() {
            return Err(usage("a session's id cannot be blank"));
        }
        if let Some(session) = self.existing(address, host, id).await? {
            return Ok(Destination { key: session.key, parent: None });
        }
        if address.host.is_none()
            && host.is_some()
            && let Some(key) = self.begun_without_host(address, id, messages).await?
        {
            return Ok(Destination { key, parent: None });
        }
        let brings_checkpoint = || {
            let mut opening = messages.iter().take(4).flat_map(Message::texts);
            opening.any(|(text, _)| throughline_policy::internal::is_checkpoint(text))
        };
        let parent = match address.parent.as_ref().or(transcript.parent.as_ref()) {
            Some(parent) => self.existing(address, host, parent).await?.map(|session| session.key),
            // Our own output under a new id: the host has switched sessions.
            None if brings_checkpoint() => self.continued(address, None, messages).await?,
            None => None,
        };
        Ok(Destination { key: address.key(host, id), parent })
    }

    /// The session of this id that was begun before a log named its host, as by a pin: it is still empty, or the log
    /// continues it.
    async fn begun_without_host(
        &self,
        address: &Address,
        id: &str,
        messages: &[Message],
    ) -> Result<Option<SessionKey>> {
        let Some(Session { key, messages: held, .. }) = self.store.session(&address.key(None, id)).await? else {
            return Ok(None);
        };
        let fits = held == 0 || align::continuation(&*self.ledger_of(&key).await?, messages).is_some();
        Ok(fits.then_some(key))
    }

    /// The session that a history continues.
    async fn continued(
        &self,
        address: &Address,
        host: Option<&str>,
        messages: &[Message],
    ) -> Result<Option<SessionKey>> {
        let marked = self.store.marked(&address.caller, &align::marks_to_find(messages), CANDIDATES).await?;
        let mut best: Option<(usize, SessionKey)> = None;
        for (_, Session { key, .. }) in marked {
            if host.is_some_and(|host| host != key.host) {
                continue;
            }
            let known = align::continuation(&*self.ledger_of(&key).await?, messages);
            match known {
                Some((_, true)) if best.is_none() => return Ok(Some(key)),
                Some((items, _)) if best.as_ref().is_none_or(|(most, _)| items > *most) => best = Some((items, key)),
                _ => {}
            }
        }
        Ok(best.map(|(_, key)| key))
    }

    /// The same as [`destination`](Self::destination), from memory alone.
    pub(crate) async fn remembered_destination(&self, address: &Address, transcript: &Transcript) -> SessionKey {
        let (host, id) = address.names(transcript);
        let mut best = (0, address.key(host, id.unwrap_or(&align::name_of(&transcript.messages))));
        for key in self.ledgers.keys(&address.caller) {
            if host.is_some_and(|host| host != key.host) || id.is_some_and(|id| id != key.id) {
                continue;
            }
            let known = align::continuation(&*self.ledgers.remembered(&key, 0).await, &transcript.messages);
            if let Some((items, _)) = known.filter(|(items, _)| *items > best.0) {
                best = (items, key);
            }
        }
        best.1
    }
}
