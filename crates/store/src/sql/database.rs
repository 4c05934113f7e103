//! Connections, transactions and retries.
//!
//! The pool is our own because it never lets an idle connection go, which is how `maintain` sees an idle process, and
//! because `maintain` and `drop` must be able to close every connection and wait for that.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use throughline_core::{Error, ErrorKind, Maintenance, Result, internal::lock};
use tokio::sync::Semaphore;

use super::{
    backend::{Access, Backend, FailureKind},
    link::Link,
    receipt::Receipt,
    schema, upkeep,
    wire::Wire,
};

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Database {
    backend: Box<dyn Backend>,
    state: Mutex<State>,
    permits: Semaphore,
    /// Where there is one writer at a time, tasks queue here in order instead of polling the database's lock.
    writers: Semaphore,
}

#[derive(Default)]
struct State {
    idle: Vec<Box<dyn Wire>>,
    /// Shared by all calls, so that once an outage has outlasted our patience each of them fails at once.
    failing_since: Option<Instant>,
}

impl Database {
    pub(crate) async fn open(backend: impl Backend + 'static) -> Result<Self> {
        let dialect = backend.dialect();
        let connections = dialect.connections as usize;
        let database = Self {
            backend: Box::new(backend),
            state: Mutex::default(),
            permits: Semaphore::new(connections),
            writers: Semaphore::new(if dialect.is_server() { connections } else { 1 }),
        };
        let mut first_failure = None;
        while let Err(error) = database.migrate().await {
            database.pause_after(error, &mut first_failure).await?;
        }
        Ok(database)
    }

    async fn migrate(&self) -> Result<()> {
        let mut link = self.link().await?;
        let migrated = schema::migrate(&mut link).await;
        self.release(link, migrated).await
    }

    /// Runs `work` in a transaction, again if need be, and lets it take effect once at most.
    pub(crate) async fn transact<'a, T: Send>(
        &'a self,
        access: Access,
        work: impl for<'l> Fn(&'l mut Link<'a>) -> BoxFuture<'l, Result<T>> + Send + Sync,
    ) -> Result<T> {
        let writes = access != Access::Read;
        let _turn = if writes { self.writers.acquire().await.ok() } else { None };
        let _permit = self.permits.acquire().await;
        let receipt = (writes && self.backend.dialect().is_server()).then(Receipt::new);
        // The result of an attempt whose commit was sent and not confirmed.
        let mut unconfirmed = None;
        let mut first_failure = None;
        loop {
            let attempt = async {
                let mut link = self.link().await?;
                let outcome = async {
                    link.begin(access).await?;
                    let is_new = match &receipt {
                        Some(receipt) => receipt.file(&mut link).await?,
                        None => true,
                    };
                    if is_new {
                        unconfirmed = None;
                        unconfirmed = Some(work(&mut link).await?);
                    }
                    link.script("COMMIT").await?;
                    unconfirmed.take().ok_or_else(|| super::packing::damaged("a receipt"))
                };
                let outcome = outcome.await;
                self.release(link, outcome).await
            };
            match attempt.await {
                Ok(result) => return Ok(result),
                Err(error) => self.pause_after(error, &mut first_failure).await?,
            }
        }
    }

    /// Takes what was just deleted out of the write-ahead log. It waits for those who still read an older snapshot.
    pub(crate) async fn erase_traces(&self) -> Result<()> {
        let dialect = self.backend.dialect();
        let Some(empty_log) = dialect.empty_log else { return Ok(()) };
        let _turn = self.writers.acquire().await;
        let _permit = self.permits.acquire().await;
        let deadline = Instant::now() + dialect.patience;
        loop {
            let mut link = self.link().await?;
            let is_held_up = link.number(empty_log).await? > 0;
            self.state().idle.push(link.wire);
            if !is_held_up {
                return Ok(());
            }
            if Instant::now() > deadline {
                let message = format!(
                    "it is deleted, but another program reads {}, so its text is still in the -wal file; close that \
                     program, and run `maintain`",
                    self.backend.name()
                );
                return Err(Error::new(ErrorKind::Busy, message));
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(5..20))).await;
        }
    }

    pub(crate) async fn maintain(&self) -> Result<Maintenance> {
        let _all = self.permits.acquire_many(self.backend.dialect().connections).await;
        let idle = std::mem::take(&mut self.state().idle);
        close(idle).await;
        let outcome = match self.backend.connect_alone().await {
            Ok(wire) => {
                let mut link = Link { wire, backend: &*self.backend };
                let outcome = upkeep::maintain(&mut link).await;
                link.wire.close().await;
                outcome
            }
            Err(error) if self.backend.failure_kind(&error) == FailureKind::Locked => Err(self.in_use()),
            Err(error) => Err(self.backend.explain(error)),
        };
        // Others must see again that this store is open. If that fails, the next call connects and reports it.
        if let Ok(wire) = self.backend.connect().await {
            self.state().idle.push(wire);
        }
        outcome
    }

    fn in_use(&self) -> Error {
        let remedy = "stop the proxies, servers and agents that use it, and try again";
        let name = self.backend.name();
        Error::new(ErrorKind::Busy, format!("upkeep needs exclusive access, but {name} is in use; {remedy}"))
    }

    async fn link(&self) -> Result<Link<'_>> {
        let idle = self.state().idle.pop();
        let wire = match idle {
            Some(wire) => wire,
            None => self.backend.connect().await.map_err(|error| self.backend.explain(error))?,
        };
        Ok(Link { wire, backend: &*self.backend })
    }

    /// Keeps the connection for the next call, if it is sound.
    async fn release<T>(&self, mut link: Link<'_>, outcome: Result<T>) -> Result<T> {
        let is_sound = match &outcome {
            Ok(_) => true,
            Err(error) => !self.backend.is_passing(error) && link.script("ROLLBACK").await.is_ok(),
        };
        if is_sound {
            let mut state = self.state();
            state.idle.push(link.wire);
            state.failing_since = None;
        } else if !self.backend.dialect().is_server() {
            // Merely dropped, it would close in the background, and a process that exits now would leave files behind.
            link.wire.close().await;
        }
        outcome
    }

    /// Waits before another attempt, or gives the error back if there should be none.
    async fn pause_after(&self, error: Error, first_failure: &mut Option<Instant>) -> Result<()> {
        if !self.backend.is_passing(&error) {
            return Err(error);
        }
        let dialect = self.backend.dialect();
        let failing_for = {
            let mut state = self.state();
            if dialect.is_server() {
                // They went down with the one that failed.
                state.idle.clear();
            }
            first_failure.get_or_insert(*state.failing_since.get_or_insert_with(Instant::now)).elapsed()
        };
        if failing_for > dialect.patience {
            return Err(error);
        }
        tokio::time::sleep((failing_for / 2).min(LONGEST_PAUSE) + Duration::from_millis(fastrand::u64(1..10))).await;
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

async fn close(wires: Vec<Box<dyn Wire>>) {
    for wire in wires {
        wire.close().await;
    }
}

/// SQLite's last connection folds the write-ahead log into the database. A process that exits must wait for that.
impl Drop for Database {
    fn drop(&mut self) {
        if !self.backend.dialect().is_server() {
            let idle = std::mem::take(&mut self.state().idle);
            // On a thread of its own, since executors cannot nest.
            let closing = std::thread::Builder::new().spawn(|| futures::executor::block_on(close(idle)));
            let _ = closing.map(std::thread::JoinHandle::join);
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.backend.name())
    }
}
