//! Connections, transactions and retries.
//!
//! The pool is our own because it never lets an idle connection go, which is how `maintain` sees an idle process, and
//! because `maintain` and `drop` must be able to close every connection and wait for that.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use scopeguard::ScopeGuard;
use throughline_core::{Error, ErrorKind, Maintenance, Result, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    backend::{Access, Backend, FailureKind},
    link::Link,
    receipt::Receipt,
    schema, upkeep,
    wire::{Wire, in_time},
};

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Database {
    backend: Arc<dyn Backend>,
    state: Arc<Mutex<State>>,
    /// One for each connection that may be at work.
    permits: Arc<Semaphore>,
    /// Where there is one writer at a time, tasks queue here in order instead of polling the database's lock.
    writers: Semaphore,
}

#[derive(Default)]
struct State {
    idle: Vec<Box<dyn Wire>>,
    /// Shared by all calls, so that once an outage has outlasted our patience each of them fails at once.
    failing_since: Option<Instant>,
}

/// A connection that a call is using.
struct Lease<'a> {
    link: Link<'a>,
    permit: OwnedSemaphorePermit,
    state: Arc<Mutex<State>>,
}

/// A lease that is [abandoned](Lease::abandon) if its call is cancelled.
type GuardedLease<'a> = ScopeGuard<Lease<'a>, fn(Lease<'a>)>;

impl Lease<'_> {
    /// A server that waits for a lock does not notice that its client has left. So the connection goes on counting
    /// against our limit until the server has answered.
    fn abandon(self) {
        let Self { link: Link { mut wire, backend, .. }, permit, state } = self;
        let timeout = backend.dialect().server_timeout;
        if timeout.is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                if in_time(timeout, wire.script("ROLLBACK")).await.is_ok() {
                    lock(&state).idle.push(wire);
                }
                drop(permit);
            });
        }
    }
}

impl Database {
    /// Opens an archive in the format that it has.
    pub(crate) async fn open(backend: impl Backend + 'static) -> Result<Self> {
        let dialect = backend.dialect();
        let connections = dialect.connections as usize;
        let database = Self {
            backend: Arc::new(backend),
            state: Arc::default(),
            permits: Arc::new(Semaphore::new(connections)),
            writers: Semaphore::new(if dialect.is_server() { connections } else { 1 }),
        };
        let mut first_failure = None;
        while let Err(error) = database.try_open().await {
            database.pause_after(error, &mut first_failure).await?;
        }
        Ok(database)
    }

    async fn try_open(&self) -> Result<()> {
        let mut lease = self.lease().await?;
        let opened = schema::open(&mut lease.link).await;
        self.release(lease, opened).await
    }

    /// Brings it up to date where it can be written. Elsewhere it can still be read, and a write says what is wrong.
    pub(crate) async fn migrated(self) -> Result<Self> {
        if self.transact(Access::Read, |link| Box::pin(async { Ok(link.reads_format_1) })).await? {
            self.transact(Access::SoleWrite, |_| Box::pin(async { Ok(()) })).await.ok();
        }
        Ok(self)
    }

    /// Runs `work` in a transaction, again if need be, and lets it take effect once at most.
    pub(crate) async fn transact<'a, T: Send>(
        &'a self,
        access: Access,
        work: impl for<'l> Fn(&'l mut Link<'a>) -> BoxFuture<'l, Result<T>> + Send + Sync,
    ) -> Result<T> {
        let writes = access != Access::Read;
        let _turn = if writes { self.writers.acquire().await.ok() } else { None };
        let receipt = (writes && self.backend.dialect().is_server()).then(Receipt::new);
        // The result of an attempt whose commit was sent and not confirmed.
        let mut unconfirmed = None;
        let mut first_failure = None;
        loop {
            let attempt = async {
                let mut lease = self.lease().await?;
                let link = &mut lease.link;
                let outcome = async {
                    link.begin(access).await?;
                    let is_new = match &receipt {
                        Some(receipt) => receipt.file(link).await?,
                        None => true,
                    };
                    if is_new {
                        unconfirmed = None;
                        unconfirmed = Some(work(link).await?);
                    }
                    link.script("COMMIT").await?;
                    unconfirmed.take().ok_or_else(|| super::packing::damaged("a receipt"))
                };
                let outcome = outcome.await;
                self.release(lease, outcome).await
            };
            match attempt.await {
                Ok(result) => return Ok(result),
                Err(error) => self.pause_after(error, &mut first_failure).await?,
            }
        }
    }

    /// Takes what was deleted out of the write-ahead log, unless somebody still reads an older snapshot.
    pub(crate) async fn scrub(&self) -> Result<()> {
        let dialect = self.backend.dialect();
        let Some(empty_log) = dialect.empty_log else { return Ok(()) };
        let _turn = self.writers.acquire().await;
        let mut lease = self.lease().await?;
        let is_held_up = lease.link.number(empty_log).await? > 0;
        lease.link.script(dialect.after_empty_log).await?;
        self.release(lease, Ok(())).await?;
        if is_held_up {
            let name = self.backend.name();
            let message = format!(
                "another program keeps reading {name}, so deleted text is still in its files; close that program, and \
                 try again"
            );
            return Err(Error::new(ErrorKind::Busy, message));
        }
        Ok(())
    }

    pub(crate) async fn maintain(&self) -> Result<Maintenance> {
        let _all = self.permits.acquire_many(self.backend.dialect().connections).await;
        let idle = std::mem::take(&mut self.state().idle);
        close(idle).await;
        let outcome = match self.backend.connect_alone().await {
            Ok(wire) => {
                let mut link = Link::new(wire, &*self.backend);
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

    async fn lease(&self) -> Result<GuardedLease<'_>> {
        let permit = self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let idle = self.state().idle.pop();
        let (wire, permit) = match idle {
            Some(wire) => (wire, permit),
            None => self.connect(permit).await?,
        };
        let lease = Lease { link: Link::new(wire, &*self.backend), permit, state: self.state.clone() };
        Ok(scopeguard::guard(lease, Lease::abandon))
    }

    /// Connecting can wait for a lock too, so it keeps its permit even if the call is cancelled.
    async fn connect(&self, permit: OwnedSemaphorePermit) -> Result<(Box<dyn Wire>, OwnedSemaphorePermit)> {
        let backend = self.backend.clone();
        let connecting = tokio::spawn(async move { Ok((backend.connect().await?, permit)) });
        connecting.await.unwrap_or(Err(sqlx::Error::WorkerCrashed)).map_err(|error| self.backend.explain(error))
    }

    /// Keeps the connection for the next call, if it is sound.
    async fn release<T>(&self, mut lease: GuardedLease<'_>, outcome: Result<T>) -> Result<T> {
        let is_sound = match &outcome {
            Ok(_) => true,
            Err(error) => !self.backend.is_passing(error) && lease.link.script("ROLLBACK").await.is_ok(),
        };
        let Lease { link, permit: _permit, .. } = ScopeGuard::into_inner(lease);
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
