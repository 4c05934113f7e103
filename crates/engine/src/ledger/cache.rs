use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
};

use throughline_core::{ArchiveId, Result, Session, SessionKey, internal::lock};
use tokio::sync::OwnedMutexGuard;

use super::Ledger;
use crate::{Engine, lineage::Ancestor};

const MAX_SESSIONS: usize = 1_024;
/// Of raw JSON. A ledger takes about three times that.
const MAX_BYTES: usize = 256 << 20;

type Slot = Arc<tokio::sync::Mutex<Option<Ledger>>>;

/// The ledgers that were used last. Requests for one session take turns on its slot.
#[derive(Default)]
pub(crate) struct Ledgers(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    clock: u64,
    by_key: HashMap<SessionKey, (u64, Slot)>,
}

/// A ledger that nobody else in this process can touch.
pub(crate) struct Held(OwnedMutexGuard<Option<Ledger>>);

impl Deref for Held {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.0.as_ref().expect("a slot is filled before it is handed out")
    }
}

impl DerefMut for Held {
    fn deref_mut(&mut self) -> &mut Ledger {
        self.0.as_mut().expect("a slot is filled before it is handed out")
    }
}

impl Ledgers {
    fn slots(&self) -> std::sync::MutexGuard<'_, Slots> {
        lock(&self.0)
    }

    async fn lock(&self, key: &SessionKey) -> OwnedMutexGuard<Option<Ledger>> {
        let slot = self.slots().take_turn(key);
        let mut guard = slot.lock_owned().await;
        guard.iter_mut().for_each(Ledger::discard_pending);
        guard
    }

    /// What is remembered of a session, without asking the store.
    pub async fn remembered(&self, key: &SessionKey, now: u64) -> Held {
        let mut guard = self.lock(key).await;
        guard.get_or_insert_with(|| {
            let session = Session::new(key.clone(), random_archive(), now);
            Ledger::empty(session.clone(), vec![Ancestor::whole(&session)])
        });
        Held(guard)
    }

    /// The caller's remembered sessions, the last used first.
    pub fn keys(&self, caller: &str) -> Vec<SessionKey> {
        let slots = self.slots();
        let mut keys: Vec<_> = slots.by_key.iter().filter(|(key, _)| key.caller == caller).collect();
        keys.sort_unstable_by_key(|(_, (used, _))| std::cmp::Reverse(*used));
        keys.into_iter().map(|(key, _)| key.clone()).collect()
    }

    pub fn evict(&self, key: &SessionKey) {
        self.slots().by_key.remove(key);
    }
}

impl Slots {
    fn take_turn(&mut self, key: &SessionKey) -> Slot {
        self.clock += 1;
        if !self.by_key.contains_key(key) {
            self.make_room();
        }
        let (used, slot) = self.by_key.entry(key.clone()).or_default();
        *used = self.clock;
        slot.clone()
    }

    fn make_room(&mut self) {
        let size = |slot: &Slot| Some(slot.try_lock().ok()?.as_ref().map_or(0, |ledger| ledger.bytes));
        let idle = self.by_key.values().filter(|(_, slot)| Arc::strong_count(slot) == 1);
        let mut idle: Vec<(u64, usize)> = idle.filter_map(|(used, slot)| Some((*used, size(slot)?))).collect();
        idle.sort_unstable_by(|a, b| b.cmp(a));
        let mut bytes = 0;
        let first_over = idle.iter().enumerate().find(|(kept, (_, size))| {
            bytes += size;
            *kept >= MAX_SESSIONS || (*kept > 0 && bytes > MAX_BYTES)
        });
        if let Some((_, &(too_old, _))) = first_over {
            self.by_key.retain(|_, (used, slot)| *used > too_old || Arc::strong_count(slot) > 1);
        }
    }
}

fn random_archive() -> ArchiveId {
    // Each `RandomState` is keyed from the operating system's randomness.
    let half = || u128::from(RandomState::new().hash_one(std::time::SystemTime::now()));
    ArchiveId((half() << 64 | half()).to_be_bytes())
}

impl Engine {
    /// The session as the store has it now, or a new one, which inherits from `parent` if that exists.
    pub(crate) async fn hold(&self, key: &SessionKey, parent: Option<&SessionKey>, now: u64) -> Result<Held> {
        let mut guard = self.ledgers.lock(key).await;
        let session = match self.store.session(key).await? {
            Some(session) => session,
            None => {
                let session = Session::new(key.clone(), random_archive(), now);
                let parent = match parent {
                    Some(parent) => self.store.session(parent).await?,
                    None => None,
                };
                parent.iter().fold(session, Session::child_of)
            }
        };
        if guard.as_ref().is_none_or(|ledger| ledger.session != session) {
            *guard = Some(self.refreshed(guard.take(), session).await?);
        }
        Ok(Held(guard))
    }

    /// The same, for a session that exists.
    pub(crate) async fn ledger_of(&self, key: &SessionKey) -> Result<Held> {
        self.hold(key, None, 0).await
    }

    /// Commits the ledger's pending changes, if it has any.
    pub(crate) async fn save(&self, ledger: &mut Ledger, now: u64) -> Result<()> {
        if let Some(commit) = ledger.commit(self.counter.name(), now) {
            self.store.commit(&commit).await?;
            ledger.mark_saved(commit.session);
        }
        Ok(())
    }
}
