//! Which session a call is about.

use throughline_core::{Error, ErrorKind, Message, Reference, Result, Session, SessionKey, Transcript};

use crate::{Engine, align, pins::is_within};

const DEFAULT_HOST: &str = "default";
/// How many sessions with a matching mark are read and aligned.
const CANDIDATES: usize = 4;
const CHOICES_SHOWN: usize = 10;

/// Names a session, as far as the caller knows it.
///
/// An id needs no host unless two hosts have it. Without an id, a history takes its log's own, else the session that
/// it continues, else a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Address {
    /// Whose archive it is. Empty for the local user.
    pub caller: String,
    /// The namespace of `id`.
    pub host: Option<String>,
    /// The session's id.
    pub id: Option<String>,
    /// The id, under the same host, of the session that a new one goes on from.
    pub parent: Option<String>,
    /// The working folder, for a session whose log names none. It selects project pins and project searches.
    pub project: Option<String>,
    /// Confines searches, reads and pins to this original and its ancestors, and to this session.
    pub branch: Option<Reference>,
}

impl Address {
    /// The session of this id.
    pub fn session(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..Self::default() }
    }

    /// The same, under this host.
    #[must_use]
    pub fn on_host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    fn key(&self, host: Option<&str>, id: &str) -> SessionKey {
        SessionKey::new(host.unwrap_or(DEFAULT_HOST), id).of_caller(&self.caller)
    }

    /// The host and the id, as far as this address or the log gives them.
    fn names<'a>(&'a self, transcript: &'a Transcript) -> (Option<&'a str>, Option<&'a str>) {
        (self.host.as_deref().or(transcript.host.as_deref()), self.id.as_deref().or(transcript.session.as_deref()))
    }
}

impl From<&SessionKey> for Address {
    fn from(key: &SessionKey) -> Self {
        Self { caller: key.caller.clone(), ..Self::session(&key.id).on_host(&key.host) }
    }
}

/// Where a history is archived.
pub(crate) struct Destination {
    pub key: SessionKey,
    /// It counts only if the session is new.
    pub parent: Option<SessionKey>,
}

impl Engine {
    /// The session at an address.
    pub async fn session(&self, address: &Address) -> Result<Session> {
        let id = address.id.as_deref().ok_or_else(|| Error::new(ErrorKind::Usage, "no session is named; name one"))?;
        self.existing(address, address.host.as_deref(), id).await?.ok_or_else(|| {
            let host = address.host.as_ref().map(|host| format!(" under the host {host:?}")).unwrap_or_default();
            Error::new(ErrorKind::NoSession, format!("there is no session {id:?}{host}"))
        })
    }

    /// The caller's sessions, the last changed first; only the host's, where the address names one.
    pub async fn sessions(&self, address: &Address) -> Result<Vec<Session>> {
        let mut sessions = self.store.sessions(&address.caller, None).await?;
        sessions.retain(|session| address.host.as_ref().is_none_or(|host| *host == session.key.host));
        Ok(sessions)
    }

    /// The folder of the session at the address, else the address's own.
    pub(crate) async fn project_of(&self, address: &Address) -> Result<String> {
        let of_session = match address.id {
            Some(_) => self.session(address).await?.project,
            None => None,
        };
        let unknown = || Error::new(ErrorKind::Usage, "no project folder is known here; use the scope session");
        of_session.or_else(|| address.project.clone()).ok_or_else(unknown)
    }

    /// The session that an address without an id can only mean. Two windows on one folder must never mix, so more
    /// than one is refused, with the choices.
    pub(crate) async fn only_session(&self, address: &Address) -> Result<SessionKey> {
        let mut sessions = self.sessions(address).await?;
        if let Some(project) = &address.project {
            sessions.retain(|session| is_within(session.project.as_deref(), project));
        }
        match sessions.as_slice() {
            [] => Err(Error::new(ErrorKind::NoSession, "no session of this folder is archived yet; name a session")),
            [only] => Ok(only.key.clone()),
            several => {
                let choice = |session: &Session| {
                    format!("{:?} ({}, {} messages)", session.key.id, session.key.host, session.messages)
                };
                let choices: Vec<String> = several.iter().take(CHOICES_SHOWN).map(choice).collect();
                let message =
                    format!("{} sessions fit; name one as session. The latest: {}", several.len(), choices.join(", "));
                Err(Error::new(ErrorKind::Ambiguous, message))
            }
        }
    }

    async fn existing(&self, address: &Address, host: Option<&str>, id: &str) -> Result<Option<Session>> {
        if host.is_some() {
            return self.store.session(&address.key(host, id)).await;
        }
        let mut sessions = self.store.sessions(&address.caller, Some(id)).await?;
        if sessions.len() > 1 {
            let mut hosts: Vec<_> = sessions.iter().map(|session| session.key.host.as_str()).collect();
            hosts.sort_unstable();
            let message = format!("the session {id:?} exists under several hosts ({}); name one", hosts.join(", "));
            return Err(Error::new(ErrorKind::Ambiguous, message));
        }
        Ok(sessions.pop())
    }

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
            return Err(Error::new(ErrorKind::Usage, "a session's id cannot be blank"));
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
        let fits = held == 0 || align::continuation(&*self.hold(&key, None, 0).await?, messages).is_some();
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
            let known = align::continuation(&*self.hold(&key, None, 0).await?, messages);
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
