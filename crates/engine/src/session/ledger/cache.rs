use std::{
    collections::HashMap,
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
};

use throughline_core::{ArchiveId, Error, ErrorKind, Result, Session, SessionKey, lock};
use throughline_policy::Memo;
use tokio::sync::OwnedMutexGuard;

use super::Ledger;
use crate::{Engine, session::lineage::Ancestor};

const MAX_SESSIONS: usize = 1_024;
const USUAL_MEMORY: usize = 192_000_000;

type SharedLedger = Arc<tokio::sync::Mutex<Option<Ledger>>>;

/// The ledgers that were used last. Requests for one session take turns on its slot.
pub(crate) struct Ledgers(Arc<Mutex<Slots>>);

struct Slots {
    max_bytes: usize,
    clock: u64,
    by_key: HashMap<SessionKey, Slot>,
}

#[derive(Default)]
struct Slot {
    last_used: u64,
    /// The ledger's memory when it was last unlocked.
    bytes: usize,
    ledger: SharedLedger,
}

/// A ledger that nobody else in this process can touch.
pub(crate) struct LockedLedger {
    guard: OwnedMutexGuard<Option<Ledger>>,
    slots: Arc<Mutex<Slots>>,
}

impl Deref for LockedLedger {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.guard.as_ref().expect("a slot is filled before it is handed out")
    }
}

impl DerefMut for LockedLedger {
    fn deref_mut(&mut self) -> &mut Ledger {
        self.guard.as_mut().expect("a slot is filled before it is handed out")
    }
}

/// The ledger may have grown, and others may have to go for it.
impl Drop for LockedLedger {
    fn drop(&mut self) {
        // The memo serves only at a compaction, and a ledger at every request.
        if !lock(&self.slots).note(&self.session.key, self.memory()) {
            self.memo = Memo::default();
        }
        let mut slots = lock(&self.slots);
        slots.note(&self.session.key, self.memory());
        let evicted = slots.make_room();
        // Freeing a large ledger takes time, for which no other request should wait.
        drop(slots);
        drop(evicted);
    }
}

impl Default for Ledgers {
    fn default() -> Self {
        Self::within(USUAL_MEMORY)
    }
}

impl Ledgers {
    fn within(max_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Slots { max_bytes, clock: 0, by_key: HashMap::new() })))
    }

    fn hand_out(&self, guard: OwnedMutexGuard<Option<Ledger>>) -> LockedLedger {
        LockedLedger { guard, slots: self.0.clone() }
    }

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
    pub async fn remembered(&self, key: &SessionKey, now: u64) -> Result<LockedLedger> {
        let mut guard = self.lock(key).await;
        if guard.is_none() {
            let session = new_session(key, now)?;
            *guard = Some(Ledger::empty(session.clone(), vec![Ancestor::whole(&session)]));
        }
        Ok(self.hand_out(guard))
    }

    /// The caller's remembered sessions, the last used first.
    pub fn keys(&self, caller: &str) -> Vec<SessionKey> {
        let slots = self.slots();
        let mut keys: Vec<_> = slots.by_key.iter().filter(|(key, _)| key.caller == caller).collect();
        keys.sort_unstable_by_key(|(_, slot)| std::cmp::Reverse(slot.last_used));
        keys.into_iter().map(|(key, _)| key.clone()).collect()
    }

    pub fn evict(&self, key: &SessionKey) {
        self.slots().by_key.remove(key);
    }
}

impl Slots {
    /// Notes a ledger's memory, and says whether it can stay without another having to go.
    fn note(&mut self, key: &SessionKey, bytes: usize) -> bool {
        if let Some(slot) = self.by_key.get_mut(key) {
            slot.bytes = bytes;
        }
        self.by_key.len() == 1 || self.bytes() <= self.max_bytes
    }

    fn bytes(&self) -> usize {
        self.by_key.values().map(|slot| slot.bytes).sum()
    }

    fn take_turn(&mut self, key: &SessionKey) -> SharedLedger {
        self.clock += 1;
        // A session that fails to load leaves an empty slot, and is never handed out.
        if !self.by_key.contains_key(key) {
            self.make_room();
        }
        let slot = self.by_key.entry(key.clone()).or_default();
        slot.last_used = self.clock;
        slot.ledger.clone()
    }

    /// Takes out idle ledgers, the least recently used first, until the rest are within the limits.
    fn make_room(&mut self) -> Vec<Slot> {
        let mut bytes = self.bytes();
        let mut evicted = Vec::new();
        while bytes > self.max_bytes || self.by_key.len() > MAX_SESSIONS {
            let idle = self.by_key.iter().filter(|(_, slot)| Arc::strong_count(&slot.ledger) == 1);
            let oldest = idle.min_by_key(|(_, slot)| slot.last_used).map(|(key, _)| key.clone());
            let Some(slot) = oldest.and_then(|key| self.by_key.remove(&key)) else { break };
            bytes -= slot.bytes;
            evicted.push(slot);
        }
        evicted
    }
}

fn new_session(key: &SessionKey, now: u64) -> Result<Session> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|cause| {
        Error::new(ErrorKind::Io, format!("the system gave no random bytes for a new session's id: {cause}"))
    })?;
    Ok(Session::new(key.clone(), ArchiveId(id), now))
}

impl Engine {
    /// Sets the bytes of memory in which this engine and its clones keep the sessions that they used last: 192 MB by
    /// default. Others are read from the store again. A session that is in use stays, whatever its size.
    pub fn set_cache_memory(&self, bytes: usize) {
        self.ledgers.slots().max_bytes = bytes;
    }

    /// The session as the store has it now, or a new one, which inherits from `parent` if that exists.
    pub(crate) async fn lock_session(
        &self,
        key: &SessionKey,
        parent: Option<&SessionKey>,
        now: u64,
    ) -> Result<LockedLedger> {
        let mut guard = self.ledgers.lock(key).await;
        let session = match self.store.session(key).await? {
            Some(session) => session,
            None => {
                let session = new_session(key, now)?;
                let parent = match parent {
                    Some(parent) => self.store.session(parent).await?,
                    None => None,
                };
                match parent {
                    Some(parent) => session.child_of(&parent),
                    None => session,
                }
            }
        };
        if guard.as_ref().is_none_or(|ledger| ledger.session != session) {
            *guard = Some(self.load(guard.take(), session).await?);
        }
        Ok(self.ledgers.hand_out(guard))
    }

    /// The same, for a session that exists.
    pub(crate) async fn ledger_of(&self, key: &SessionKey) -> Result<LockedLedger> {
        self.lock_session(key, None, 0).await
    }

    /// Commits the ledger's pending changes, if it has any.
    pub(crate) async fn save(&self, ledger: &mut Ledger, now: u64) -> Result<()> {
        ledger.make_room_for_commit();
        if let Some(commit) = ledger.commit(self.counter.name(), now) {
            self.store.commit(&commit).await?;
            ledger.mark_saved(commit.session);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use throughline_core::{Format, Message, Role};

    use super::*;

    async fn grow(ledgers: &Ledgers, id: &str, bytes: usize) {
        let mut ledger = ledgers.remembered(&SessionKey::new("host", id), 0).await.unwrap();
        let newest = ledger.session.newest;
        ledger.append(newest, Message::new(Format::Chat, "x".repeat(bytes), Role::User, Vec::new()));
        let session = ledger.session.clone();
        ledger.mark_saved(session);
    }

    fn remembered(ledgers: &Ledgers) -> Vec<String> {
        ledgers.keys("").into_iter().map(|key| key.id).collect()
    }

    #[tokio::test]
    async fn the_limit_holds_while_known_sessions_grow() {
        let ledgers = Ledgers::within(2_000_000);
        for id in ["a", "b", "c"] {
            grow(&ledgers, id, 300_000).await;
        }
        assert_eq!(remembered(&ledgers), ["c", "b", "a"]);
        grow(&ledgers, "a", 300_000).await;
        assert_eq!(remembered(&ledgers), ["a", "c"]);
        grow(&ledgers, "c", 2_000_000).await;
        assert_eq!(remembered(&ledgers), ["c"], "the session in use stays, whatever its size");
    }
}
