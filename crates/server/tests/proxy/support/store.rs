//! A store that fails or hangs on demand.

use std::{ops::RangeInclusive, sync::Mutex};

use async_trait::async_trait;
use throughline_core::{
    ArchiveId, Commit, Error, ErrorKind, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result, Session,
    SessionKey, Store, View, ViewId,
};
use throughline_store::MemoryStore;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Sound,
    Down,
    Full,
    Hung,
}

#[derive(Default)]
pub struct Flaky {
    store: MemoryStore,
    health: Mutex<Health>,
}

impl Flaky {
    pub fn set(&self, health: Health) {
        *self.health.lock().unwrap() = health;
    }

    async fn reach(&self, writing: bool) -> Result<&MemoryStore> {
        let health = *self.health.lock().unwrap();
        match health {
            Health::Hung => std::future::pending().await,
            Health::Sound => Ok(&self.store),
            Health::Full if !writing => Ok(&self.store),
            Health::Down | Health::Full => Err(Error::new(ErrorKind::Storage, "the store is out of order")),
        }
    }
}

macro_rules! forward {
    ($($writing:literal $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Flaky {
            $(async fn $name(&self, $($argument: $type),*) -> Result<$output> {
                self.reach($writing).await?.$name($($argument),*).await
            })*
        }
    };
}

forward! {
    false session(key: &SessionKey) -> Option<Session>;
    false sessions(caller: &str, id: Option<&str>) -> Vec<Session>;
    false marked(caller: &str, marks: &[Mark], limit: usize) -> Vec<(usize, Session)>;
    false nodes(archive: ArchiveId, range: RangeInclusive<Reference>) -> Vec<Node>;
    false views(archive: ArchiveId, range: RangeInclusive<ViewId>) -> Vec<View>;
    false records(scope: &RecordScope, prefix: &str) -> Vec<Record>;
    false pins(caller: &str, archives: &[ArchiveId]) -> Vec<Pin>;
    false callers() -> Vec<String>;
    false forgotten(archives: &[ArchiveId]) -> Vec<ArchiveId>;
    false verify() -> Maintenance;
    true commit(commit: &Commit) -> ();
    true put_record(scope: &RecordScope, record: &Record) -> ();
    true add_pin(caller: &str, pin: &Pin, replaces: Option<u64>) -> u64;
    true remove_pin(caller: &str, id: u64) -> bool;
    true forget(sessions: &[Session]) -> Vec<SessionKey>;
    true forget_caller(caller: &str) -> ();
    true scrub() -> ();
    true maintain() -> Maintenance;
}
