//! Erasing sessions and tenants: from the store, from the index, and from the files of both.
//!
//! It takes effect at once for every process, and proxies can keep running. When `forget` exits with 0, SQLite has
//! overwritten the text and emptied its log, and the session's index is gone from the home. An indexer that was at work
//! cannot write it back.
//!
//! If `forget` is killed, each session is either still listed, or gone from both the store and the index. Any later
//! `forget` finishes the overwriting.
//!
//! SQLite cannot overwrite what another program still reads, such as a backup in progress. The session is gone at once
//! all the same, and requests go on. `forget` waits up to a minute for that reader, and then exits with 1: run it again
//! later. `--retain` keeps trying.
//!
//! On a shared store, other homes have indexes too, and each drops its own. A running `proxy`, `mcp` or `rpc` does so
//! within seconds, and an idle home at its next reading command. To make that possible, the store keeps the random id
//! of each forgotten session. Looking for those takes at most a hundredth of a process's time, so it happens less often
//! in a very large home.

use std::{
    collections::HashSet,
    convert::Infallible,
    sync::Mutex,
    time::{Duration, Instant},
};

use throughline_core::{Error, ErrorKind, Result, Session, SessionKey, lock};

use crate::{Address, Engine, Tenant, runtime, session::address::INNER_AGENT_MARK};

const SHORTEST_SWEEP_PAUSE: Duration = Duration::from_secs(5);
/// How long we wait for a reader that keeps deleted text in the store's files.
const SCRUB_PATIENCE: Duration = Duration::from_secs(60);
const SCRUB_PAUSE: Duration = Duration::from_millis(200);

/// What to erase at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Erase {
    /// Its session, and those of the agents that worked within it, whose ids go on with `/@`.
    Session,
    /// The sessions that have not changed for this long, except those that a newer one inherits from.
    OlderThan(Duration),
    /// All that its tenant has: sessions under every host, pins, and what was observed of their models. A caller's end
    /// users are tenants of their own.
    Tenant,
}

impl Engine {
    /// Erases a session and its index. Its messages are not archived again from an agent's log.
    pub async fn forget(&self, address: &Address) -> Result<SessionKey> {
        Ok(self.erase_and_finish(address, Erase::Session).await?.remove(0))
    }

    /// Erases the sessions that have not changed for `age`, except those that a newer one inherits from.
    pub async fn forget_older(&self, address: &Address, age: Duration) -> Result<Vec<SessionKey>> {
        self.erase_and_finish(address, Erase::OlderThan(age)).await
    }

    /// Erases all that one tenant has. A caller's end users are tenants of their own.
    pub async fn forget_tenant(&self, tenant: &Tenant) -> Result<Vec<SessionKey>> {
        self.erase_and_finish(&tenant.at(&Address::default()), Erase::Tenant).await
    }

    /// The first half of forgetting, which waits for no reader. It gives the sessions as they were. After any number of
    /// these, call [`finish_erasing`](Self::finish_erasing), even if one has failed.
    pub async fn erase(&self, address: &Address, what: Erase) -> Result<Vec<Session>> {
        match what {
            Erase::Session => self.erase_all_of(|| self.with_inner_agents(address)).await,
            Erase::OlderThan(age) => {
                let until = runtime::now().saturating_sub(age.as_secs());
                self.remove(self.unchanged_since(address, until).await?, until).await
            }
            Erase::Tenant => {
                let erased = self.erase_all_of(|| self.store.sessions(&address.caller, None)).await?;
                self.store.forget_caller(&address.caller).await?;
                Ok(erased)
            }
        }
    }

    /// Takes all that was ever erased out of the index and the store's files, also after an interrupted run. It fails
    /// with [`ErrorKind::Busy`] if another program goes on reading the store for a minute. Writers are not held up.
    pub async fn finish_erasing(&self) -> Result<()> {
        let dropped = self.drop_forgotten_indexes().await;
        self.scrub().await.and(dropped)
    }

    /// Drops the index of each session that was forgotten through another index's folder, as on another machine.
    pub async fn drop_forgotten_indexes(&self) -> Result<()> {
        let indexed = self.index.archives().await?;
        for archive in self.store.forgotten(&indexed).await? {
            self.open_messages.clear();
            self.index.remove(archive).await?;
        }
        Ok(())
    }

    /// Calls [`drop_forgotten_indexes`](Self::drop_forgotten_indexes) for as long as it is polled: every few seconds,
    /// or so seldom that it takes a hundredth of the time. A long-running process runs it beside its work.
    pub async fn keep_dropping_forgotten_indexes(&self) -> Infallible {
        let mut pause = SHORTEST_SWEEP_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            // A store that is away is asked again.
            let took = self.drop_forgotten_indexes().await.map(|()| started.elapsed());
            pause = SHORTEST_SWEEP_PAUSE.max(took.unwrap_or_default() * 100);
        }
    }

    pub(crate) async fn scrub(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.store.scrub().await {
                Err(error) if error.kind() == ErrorKind::Busy && started.elapsed() < SCRUB_PATIENCE => {
                    tokio::time::sleep(SCRUB_PAUSE).await;
                }
                done => return done,
            }
        }
    }

    async fn erase_and_finish(&self, address: &Address, what: Erase) -> Result<Vec<SessionKey>> {
        let erased = self.erase(address, what).await;
        self.finish_erasing().await?;
        Ok(erased?.into_iter().map(|session| session.key).collect())
    }

    /// A session that changed since it was listed stays, so this lists them again until none has.
    async fn erase_all_of<F>(&self, list: impl Fn() -> F) -> Result<Vec<Session>>
    where
        F: Future<Output = Result<Vec<Session>>>,
    {
        let erased = Mutex::new(Vec::new());
        runtime::until_committed(|| async {
            let sessions = list().await?;
            let listed = sessions.len();
            let removed = self.remove(sessions, runtime::now()).await?;
            let are_all = removed.len() == listed;
            lock(&erased).extend(removed);
            let busy = "a session keeps being written to; stop what writes to it, and try again";
            if are_all { Ok(()) } else { Err(Error::new(ErrorKind::Conflict, busy)) }
        })
        .await?;
        Ok(std::mem::take(&mut lock(&erased)))
    }

    /// The session at an address comes first. It need not exist if only its inner agents ever spoke.
    async fn with_inner_agents(&self, address: &Address) -> Result<Vec<Session>> {
        let own = self.session(address).await;
        let prefix = format!("{}{INNER_AGENT_MARK}", address.id.as_deref().unwrap_or_default());
        let mut sessions = self.sessions(address).await?;
        sessions.retain(|session| session.key.id.starts_with(&prefix));
        match own {
            Ok(own) => sessions.insert(0, own),
            Err(error) if error.kind() == ErrorKind::NoSession && !sessions.is_empty() => {}
            Err(error) => return Err(error),
        }
        Ok(sessions)
    }

    async fn unchanged_since(&self, address: &Address, time: u64) -> Result<Vec<Session>> {
        // An heir can be under another host.
        let is_due = |session: &Session| {
            session.updated <= time && address.host.as_ref().is_none_or(|host| *host == session.key.host)
        };
        let (mut old, live): (Vec<_>, Vec<_>) =
            self.store.sessions(&address.caller, None).await?.into_iter().partition(is_due);
        for session in live.iter().filter(|session| session.parent.is_some()) {
            let lineage = self.lineage(session).await?;
            old.retain(|old| lineage.iter().all(|ancestor| ancestor.archive != old.archive));
        }
        Ok(old)
    }

    /// Removes those of the sessions that are still as they were read. Their logs count as erased up to `until`.
    async fn remove(&self, mut sessions: Vec<Session>, until: u64) -> Result<Vec<Session>> {
        if sessions.is_empty() {
            return Ok(sessions);
        }
        // The store goes last: if we are killed, a session is either still listed, or in no index.
        for session in &sessions {
            self.leave_tombstone(session, until).await?;
            self.ledgers.evict(&session.key);
            self.index.remove(session.archive).await?;
        }
        let forgotten: HashSet<SessionKey> = self.store.forget(&sessions).await?.into_iter().collect();
        sessions.retain(|session| forgotten.contains(&session.key));
        self.open_messages.clear();
        // Somebody may have read a session meanwhile.
        for session in &sessions {
            self.ledgers.evict(&session.key);
            self.index.remove(session.archive).await?;
        }
        Ok(sessions)
    }
}
