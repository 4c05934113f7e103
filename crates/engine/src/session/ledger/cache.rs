use std::{
    collections::HashMap,
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
};

use throughline_core::{ArchiveId, Error, ErrorKind, Result, Session, SessionKey, internal::lock};
use tokio::sync::OwnedMutexGuard;

use super::Ledger;
use crate::{Engine, session::lineage::Ancestor};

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
pub(crate) struct LockedLedger(OwnedMutexGuard<Option<Ledger>>);

impl Deref for LockedLedger {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.0.as_ref().expect("a slot is filled before it is handed out")
    }
}

impl DerefMut for LockedLedger {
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
    pub async fn remembered(&self, key: &SessionKey, now: u64) -> Result<LockedLedger> {
        let mut guard = self.lock(key).await;
        if guard.is_none() {
            let session = new_session(key, now)?;
            *guard = Some(Ledger::empty(session.clone(), vec![Ancestor::whole(&session)]));
        }
        Ok(LockedLedger(guard))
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

fn new_session(key: &SessionKey, now: u64) -> Result<Session> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|cause| {
        Error::new(ErrorKind::Io, format!("the system gave no random bytes for a new session's id: {cause}"))
    })?;
    Ok(Session::new(key.clone(), ArchiveId(id), now))
}

impl Engine {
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
        Ok(LockedLedger(guard))
    }

    /// The same, for a session that exists.
    pub(crate) async fn ledger_of(&self, key: &SessionKey) -> Result<LockedLedger> {
        self.lock_session(key, None, 0).await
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
