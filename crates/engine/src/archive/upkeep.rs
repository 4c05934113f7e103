//! Indexing, forgetting and maintenance.

use std::{
    collections::HashSet,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use throughline_core::{Archive, Error, ErrorKind, Maintenance, Result, Session, SessionKey, internal::lock};

use crate::{
    Address, Engine, Tenant,
    recovery::VisibleText,
    runtime,
    session::{ledger::Ledger, lineage::Ancestor},
};

const SHORTEST_SWEEP_PAUSE: Duration = Duration::from_secs(5);

impl Engine {
    /// Brings a session's index up to date now, so that the next search need not.
    pub async fn index(&self, address: &Address) -> Result<()> {
        self.catch_up(&[Ancestor::whole(&self.session(address).await?)]).await
    }

    /// Waits for the indexing that compactions left running. A short-lived process calls it before it ends.
    pub async fn settle(&self) -> Result<()> {
        let running = std::mem::take(&mut *lock(&self.indexing));
        running.join_all().await.into_iter().collect()
    }

    /// Removes a session and its index. SQLite overwrites its text, and [`maintain`](Self::maintain) reclaims the space.
    pub async fn forget(&self, address: &Address) -> Result<SessionKey> {
        runtime::until_committed(|| async {
            let forgotten = self.remove(&[self.session(address).await?]).await?.pop();
            forgotten.ok_or_else(|| Error::new(ErrorKind::Conflict, "the session is being written to; try again"))
        })
        .await
    }

    /// Removes the sessions that have not changed for `age`, except those that a newer one inherits from.
    pub async fn forget_older(&self, address: &Address, age: Duration) -> Result<Vec<SessionKey>> {
        let newest = runtime::now().saturating_sub(age.as_secs());
        // An heir can be under another host.
        let is_due = |session: &Session| {
            session.updated <= newest && address.host.as_ref().is_none_or(|host| *host == session.key.host)
        };
        let (mut old, live): (Vec<_>, Vec<_>) =
            self.store.sessions(&address.caller, None).await?.into_iter().partition(is_due);
        for session in live.iter().filter(|session| session.parent.is_some()) {
            let lineage = self.lineage(session).await?;
            old.retain(|old| lineage.iter().all(|ancestor| ancestor.archive != old.archive));
        }
        self.remove(&old).await
    }

    /// Removes all that one tenant has: sessions under every host, pins, and what was observed of their models. A
    /// caller's end users are tenants of their own.
    pub async fn forget_tenant(&self, tenant: &Tenant) -> Result<Vec<SessionKey>> {
        let caller = &tenant.name();
        let forgotten = Mutex::new(Vec::new());
        runtime::until_committed(|| async {
            let sessions = self.store.sessions(caller, None).await?;
            let removed = self.remove(&sessions).await?;
            let are_all = removed.len() == sessions.len();
            lock(&forgotten).extend(removed);
            let busy =
                || Error::new(ErrorKind::Conflict, "the caller keeps writing; revoke their token, and try again");
            if are_all { Ok(()) } else { Err(busy()) }
        })
        .await?;
        self.store.forget_caller(caller).await?;
        Ok(std::mem::take(&mut lock(&forgotten)))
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

    /// Looks for damage in the whole store while others go on working. See [`Store::verify`](throughline_core::Store::verify).
    pub async fn verify(&self) -> Result<Maintenance> {
        self.store.verify().await
    }

    /// Verifies digests, reclaims space and rebuilds the caller's indexes; other callers' rebuild when next searched.
    /// It fails with [`ErrorKind::Busy`] while anyone else has the store open.
    pub async fn maintain(&self, address: &Address) -> Result<Maintenance> {
        // A failed indexing is of no matter: the index is about to be thrown away.
        self.settle().await.ok();
        let maintenance = self.store.maintain().await?;
        self.index.clear().await?;
        for session in self.store.sessions(&address.caller, None).await? {
            if maintenance.damaged.iter().all(|(damaged, _)| *damaged != session.key) {
                self.catch_up(&[Ancestor::whole(&session)]).await?;
            }
        }
        Ok(maintenance)
    }

    async fn remove(&self, sessions: &[Session]) -> Result<Vec<SessionKey>> {
        if sessions.is_empty() {
            return Ok(Vec::new());
        }
        let forgotten = self.store.forget(sessions).await?;
        let keys: HashSet<&SessionKey> = forgotten.iter().collect();
        self.open_messages.clear();
        for session in sessions.iter().filter(|session| keys.contains(&session.key)) {
            self.ledgers.evict(&session.key);
            self.index.remove(session.archive).await?;
        }
        Ok(forgotten)
    }

    pub(crate) fn index_in_background(&self, ledger: &Ledger) {
        let engine = self.clone();
        let archives = self.archives_of(ledger);
        let mut running = lock(&self.indexing);
        while running.try_join_next().is_some() {}
        running.spawn(async move { engine.catch_up_from(archives).await });
    }

    async fn catch_up(&self, lineage: &[Ancestor]) -> Result<()> {
        self.catch_up_from(self.archives(lineage, &VisibleText::default().into())).await
    }

    async fn catch_up_from(&self, archives: Vec<Arc<dyn Archive>>) -> Result<()> {
        for archive in archives {
            self.index.catch_up(archive).await?;
        }
        Ok(())
    }
}
