//! Which session a call is about.

use throughline_core::{Error, ErrorKind, Reference, Result, Session, SessionKey, Transcript};

use crate::{Engine, session::project::is_within};

const DEFAULT_HOST: &str = "default";
const CHOICES_SHOWN: usize = 10;
/// What stands between the id of a conversation and the name of an agent that works within it.
pub(crate) const INNER_AGENT_MARK: &str = "/@";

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
    /// How a history is matched with the archive. By default loosely in a named session, and else strictly.
    pub matching: Option<Matching>,
    /// The working folder, for a session whose log names none. It selects project pins and project searches.
    pub project: Option<String>,
    /// Confines searches, reads and pins to this original and its ancestors, and to this session.
    pub branch: Option<Reference>,
}

/// What it takes for a history to go on from archived messages, and so to see all that came before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Matching {
    /// It holds them from the first message on, or holds a checkpoint of them. What it lacks stays out of its reach.
    Strict,
    /// An overlap is enough, so a client may trim or summarize its history. Anyone who sends the same few words then
    /// goes on from them, so this suits a named session, or one person's archive.
    Loose,
    /// Loose where it has a call of the session's current branch, and else strict. The ids of calls must be unique.
    ByCalls,
    /// Strict, except that it may lack an unbroken oldest part of the current branch, which then counts as compacted.
    Sliding,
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

    /// The host and the id, as far as this address or the log gives them.
    pub(crate) fn names<'a>(&'a self, transcript: &'a Transcript) -> (Option<&'a str>, Option<&'a str>) {
        (self.host.as_deref().or(transcript.host.as_deref()), self.id.as_deref().or(transcript.session.as_deref()))
    }

    pub(crate) fn matching_for(&self, transcript: &Transcript) -> Matching {
        let (_, id) = self.names(transcript);
        self.matching.unwrap_or(if id.is_some() { Matching::Loose } else { Matching::Strict })
    }

    pub(crate) fn key(&self, host: Option<&str>, id: &str) -> SessionKey {
        SessionKey::new(host.unwrap_or(DEFAULT_HOST), id).of_caller(&self.caller)
    }
}

impl From<&SessionKey> for Address {
    fn from(key: &SessionKey) -> Self {
        Self { caller: key.caller.clone(), ..Self::session(&key.id).on_host(&key.host) }
    }
}

impl Engine {
    /// The session at an address.
    pub async fn session(&self, address: &Address) -> Result<Session> {
        let id = address.id.as_deref().ok_or_else(|| Error::usage("no session is named; name one"))?;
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

    pub(crate) async fn existing(&self, address: &Address, host: Option<&str>, id: &str) -> Result<Option<Session>> {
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
}
