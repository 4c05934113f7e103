//! Which session a history goes into.
//!
//! A log goes under its own host, such as `claude-code`, with two exceptions:
//!
//! - A session of the same id was begun without a host, as by a pin. The log joins it if it is still empty, or if the
//!   log continues it.
//! - The conversation went through the proxy without an id, as Gemini CLI's does. `ingest` adds the log to that
//!   session, and prints its name. The two must have the same first prompt, and also share a call, or the minute in
//!   which they began, or all that the proxy saw. In the other order, a log that is ingested first keeps a session of
//!   its own.

use throughline_core::{Error, Message, Result, Session, SessionKey, Transcript};

use crate::{
    Address, Engine, Matching, runtime,
    session::{align, ledger::LockedLedger},
};

/// How many sessions with a matching mark are read and aligned.
const CANDIDATES: usize = 4;

/// Where a history is archived.
pub(crate) struct Destination {
    pub key: SessionKey,
    /// It counts only if the session is new.
    pub parent: Option<SessionKey>,
    /// For a history without an id that is another session's with an early message changed: how many requests in a row
    /// did the same before it.
    pub earlier_rewrites: Option<u8>,
}

impl Destination {
    pub fn new(key: SessionKey, parent: Option<SessionKey>) -> Self {
        Self { key, parent, earlier_rewrites: None }
    }
}

/// How a history without an id relates to the archive.
enum Relation {
    Continues(SessionKey),
    /// It has a session's newest reply after a changed start. That session's request came after this many like it.
    Rewrites(u8),
    None,
}

impl Engine {
    pub(crate) async fn destination(&self, address: &Address, transcript: &Transcript) -> Result<Destination> {
        let messages = &transcript.messages;
        let (host, id) = address.names(transcript);
        let Some(id) = id else {
            let matching = address.matching_for(transcript);
            let new_key = || address.key(host, &align::name_of(messages));
            let (key, earlier_rewrites) = match self.relation(address, host, transcript, matching).await? {
                Relation::Continues(key) => (key, None),
                Relation::Rewrites(earlier) => (new_key(), Some(earlier)),
                Relation::None => (new_key(), None),
            };
            let parent = address.parent.as_ref().map(|parent| address.key(Some(&key.host), parent));
            return Ok(Destination { key, parent, earlier_rewrites });
        };
        if id.trim().is_empty() {
            return Err(Error::usage("a session's id cannot be blank"));
        }
        if let Some(session) = self.existing(address, host, id).await? {
            return Ok(Destination::new(session.key, None));
        }
        if address.host.is_none()
            && host.is_some()
            && let Some(key) = self.begun_without_host(address, id, messages).await?
        {
            return Ok(Destination::new(key, None));
        }
        if address.id.is_none()
            && transcript.parent.is_none()
            && let Some(key) = self.proxied_without_id(address, messages).await?
        {
            return Ok(Destination::new(key, None));
        }
        let brings_checkpoint = || {
            let mut opening = messages.iter().take(4).flat_map(Message::texts);
            opening.any(|(text, _)| throughline_policy::kit::is_checkpoint(text))
        };
        let parent = match address.parent.as_ref().or(transcript.parent.as_ref()) {
            Some(parent) => self.existing(address, host, parent).await?.map(|session| session.key),
            // Our own output under a new id: the host has switched sessions.
            None if brings_checkpoint() => match self.relation(address, None, transcript, Matching::Strict).await? {
                Relation::Continues(key) => Some(key),
                Relation::Rewrites(_) | Relation::None => None,
            },
            None => None,
        };
        Ok(Destination::new(address.key(host, id), parent))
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
        if held == 0 {
            return Ok(Some(key));
        }
        let comparison = compare(self.ledger_of(&key).await?, messages, Matching::Loose).await?;
        Ok(comparison.continuation.map(|_| key))
    }

    /// The session that holds a log's conversation already, from requests that did not name it.
    async fn proxied_without_id(&self, address: &Address, log: &[Message]) -> Result<Option<SessionKey>> {
        let log = &log[align::opening_of(log)..];
        let candidates = self.candidates(address, address.host.as_deref(), log).await?;
        for Session { key, .. } in candidates.into_iter().filter(|session| session.is_unnamed) {
            let (ledger, log) = (self.ledger_of(&key).await?, log.to_vec());
            if runtime::blocking(move || Ok(align::is_log_of(&ledger, &log))).await? {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    /// The sessions that hold a mark of this history, the likeliest first.
    async fn candidates(&self, address: &Address, host: Option<&str>, messages: &[Message]) -> Result<Vec<Session>> {
        let marked = self.store.marked(&address.caller, &align::marks_to_find(messages), CANDIDATES).await?;
        let sessions = marked.into_iter().map(|(_, session)| session);
        Ok(sessions.filter(|session| host.is_none_or(|host| host == session.key.host)).collect())
    }

    async fn relation(
        &self,
        address: &Address,
        host: Option<&str>,
        transcript: &Transcript,
        matching: Matching,
    ) -> Result<Relation> {
        let messages = &transcript.messages;
        let mut best: Option<(usize, SessionKey)> = None;
        let mut rewritten = None;
        for Session { key, .. } in self.candidates(address, host, messages).await? {
            let comparison = compare(self.ledger_of(&key).await?, messages, matching).await?;
            match comparison.continuation {
                Some((_, true)) if best.is_none() => return Ok(Relation::Continues(key)),
                Some((items, _)) if best.as_ref().is_none_or(|(most, _)| items > *most) => best = Some((items, key)),
                None => rewritten = rewritten.or(comparison.earlier_rewrites),
                _ => {}
            }
        }
        Ok(match best {
            Some((_, key)) => Relation::Continues(key),
            None => rewritten.map_or(Relation::None, Relation::Rewrites),
        })
    }

    /// The same as [`destination`](Self::destination), from memory alone.
    pub(crate) async fn remembered_destination(
        &self,
        address: &Address,
        transcript: &Transcript,
    ) -> Result<SessionKey> {
        let (host, id) = address.names(transcript);
        let mut best = (0, address.key(host, id.unwrap_or(&align::name_of(&transcript.messages))));
        for key in self.ledgers.keys(&address.caller) {
            if host.is_some_and(|host| host != key.host) || id.is_some_and(|id| id != key.id) {
                continue;
            }
            let ledger = self.ledgers.remembered(&key, 0).await?;
            let known = compare(ledger, &transcript.messages, address.matching_for(transcript)).await?.continuation;
            if let Some((items, _)) = known.filter(|(items, _)| *items > best.0) {
                best = (items, key);
            }
        }
        Ok(best.1)
    }
}

/// How a history compares with one session.
struct Comparison {
    /// See [`align::continuation`].
    continuation: Option<(usize, bool)>,
    /// Set where it does not continue the session, but has its newest reply. See [`Relation::Rewrites`].
    earlier_rewrites: Option<u8>,
}

async fn compare(ledger: LockedLedger, messages: &[Message], matching: Matching) -> Result<Comparison> {
    let messages = messages.to_vec();
    runtime::blocking(move || {
        let continuation = align::continuation(&ledger, &messages, matching);
        let rewrites = continuation.is_none() && align::holds_newest_reply(&ledger, &messages);
        let earlier = ledger.views.last().and_then(|view| view.details.rewrites).unwrap_or(0);
        Ok(Comparison { continuation, earlier_rewrites: rewrites.then_some(earlier) })
    })
    .await
}
