use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    ops::RangeInclusive,
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;
use throughline_core::{
    ArchiveId, Commit, Maintenance, Mark, Node, Pin, PinScope, Record, RecordScope, Reference, Result, Session,
    SessionKey, Store, View, ViewId, lock,
};

use crate::rules;

/// An archive that lasts as long as the value, for tests and for work that should leave nothing behind.
#[derive(Default)]
pub struct MemoryStore(Mutex<State>);

#[derive(Default)]
struct State {
    names: HashMap<SessionKey, ArchiveId>,
    archives: HashMap<ArchiveId, Archive>,
    records: HashMap<RecordScope, BTreeMap<String, String>>,
    pins: BTreeMap<u64, (String, Pin)>,
    forgotten: HashSet<ArchiveId>,
    last_pin: u64,
    commits: u64,
}

struct Archive {
    session: Session,
    last_commit: u64,
    nodes: Vec<Node>,
    views: Vec<View>,
    marks: HashSet<Mark>,
}

impl Archive {
    fn empty(session: Session) -> Self {
        Self { session, last_commit: 0, nodes: Vec::new(), views: Vec::new(), marks: HashSet::new() }
    }

    fn staleness(&self) -> Reverse<(u64, u64)> {
        Reverse((self.session.updated, self.last_commit))
    }
}

impl State {
    fn named(&self, key: &SessionKey) -> Option<&Archive> {
        self.archives.get(self.names.get(key)?)
    }

    fn holds(&self, session: &Session, revision: u64) -> bool {
        let stored = self.named(&session.key).map(|archive| (archive.session.archive, archive.session.revision));
        stored == Some((session.archive, revision))
    }

    fn of_caller(&self, caller: &str) -> impl Iterator<Item = &Archive> {
        self.archives.values().filter(move |archive| archive.session.key.caller == caller)
    }

    fn put(&mut self, scope: &RecordScope, record: &Record) {
        self.records.entry(scope.clone()).or_default().insert(record.key.clone(), record.value.clone());
    }

    fn remove_pin(&mut self, caller: &str, id: u64) -> bool {
        self.pins.get(&id).is_some_and(|(owner, _)| owner == caller) && self.pins.remove(&id).is_some()
    }

    fn disinherit_descendants(&mut self, forgotten: &HashSet<ArchiveId>) {
        let mut reached = forgotten.clone();
        let mut parents: Vec<ArchiveId> = forgotten.iter().copied().collect();
        while let Some(parent) = parents.pop() {
            for (&id, child) in &mut self.archives {
                if child.session.parent.as_ref().is_some_and(|link| link.archive == parent) && reached.insert(id) {
                    rules::disinherit(&mut child.session, |archive| forgotten.contains(&archive));
                    child.views.clear();
                    self.records.remove(&RecordScope::Session(id));
                    parents.push(id);
                }
            }
        }
    }
}

impl MemoryStore {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

fn within<T: Clone, K: Ord>(sorted: &[T], range: &RangeInclusive<K>, key: impl Fn(&T) -> K) -> Vec<T> {
    let start = sorted.partition_point(|item| key(item) < *range.start());
    sorted[start..].iter().take_while(|item| key(item) <= *range.end()).cloned().collect()
}

#[async_trait]
impl Store for MemoryStore {
    async fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        Ok(self.state().named(key).map(|archive| archive.session.clone()))
    }

    async fn sessions(&self, caller: &str, id: Option<&str>) -> Result<Vec<Session>> {
        let state = self.state();
        let mut found: Vec<_> =
            state.of_caller(caller).filter(|archive| id.is_none_or(|id| archive.session.key.id == id)).collect();
        found.sort_by_key(|archive| archive.staleness());
        Ok(found.into_iter().map(|archive| archive.session.clone()).collect())
    }

    async fn marked(&self, caller: &str, marks: &[Mark], limit: usize) -> Result<Vec<(usize, Session)>> {
        let state = self.state();
        let first_mark = |archive: &Archive| marks.iter().position(|mark| archive.marks.contains(mark));
        let mut found: Vec<_> =
            state.of_caller(caller).filter_map(|archive| Some((first_mark(archive)?, archive))).collect();
        found.sort_by_key(|(index, archive)| (*index, archive.staleness()));
        Ok(found.into_iter().take(limit).map(|(index, archive)| (index, archive.session.clone())).collect())
    }

    async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
        let read = |archive: &Archive| within(&archive.nodes, &range, |node| node.reference);
        Ok(self.state().archives.get(&archive).map(read).unwrap_or_default())
    }

    async fn links(&self, archive: ArchiveId) -> Result<Vec<(Reference, Reference)>> {
        let read = |archive: &Archive| archive.nodes.iter().map(|node| (node.reference, node.parent)).collect();
        Ok(self.state().archives.get(&archive).map(read).unwrap_or_default())
    }

    async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
        let read = |archive: &Archive| within(&archive.views, &range, |view| view.id);
        Ok(self.state().archives.get(&archive).map(read).unwrap_or_default())
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        let state = &mut *self.state();
        let session = &commit.session;
        let follows = match session.revision {
            0 => false,
            1 => !state.names.contains_key(&session.key) && !state.archives.contains_key(&session.archive),
            revision => state.holds(session, revision - 1),
        };
        if !follows {
            return Err(rules::conflict());
        }
        let stored = state.archives.get(&session.archive);
        let newest = stored.and_then(|archive| Some(archive.nodes.last()?.reference)).unwrap_or_default();
        let newest_view = stored.and_then(|archive| Some(archive.views.last()?.id)).unwrap_or_default();
        rules::check_numbers(commit, newest, newest_view)?;

        state.commits += 1;
        state.names.insert(session.key.clone(), session.archive);
        let archive = state.archives.entry(session.archive).or_insert_with(|| Archive::empty(session.clone()));
        archive.session.clone_from(session);
        archive.last_commit = state.commits;
        archive.nodes.extend_from_slice(&commit.nodes);
        archive.views.extend_from_slice(&commit.views);
        archive.marks.extend(&commit.marks);
        commit.records.iter().for_each(|record| state.put(&RecordScope::Session(session.archive), record));
        Ok(())
    }

    async fn records(&self, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>> {
        let state = self.state();
        let from_prefix = state.records.get(scope).into_iter().flat_map(|records| records.range(prefix.to_owned()..));
        Ok(from_prefix
            .take_while(|(key, _)| key.starts_with(prefix))
            .map(|(key, value)| Record::new(key, value))
            .collect())
    }

    async fn put_record(&self, scope: &RecordScope, record: &Record) -> Result<()> {
        let mut state = self.state();
        if !matches!(scope, RecordScope::Session(archive) if !state.archives.contains_key(archive)) {
            state.put(scope, record);
        }
        Ok(())
    }

    async fn pins(&self, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>> {
        let holds = |pin: &Pin| !matches!(pin.scope, PinScope::Session(archive) if !archives.contains(&archive));
        let state = self.state();
        Ok(state
            .pins
            .values()
            .filter(|(owner, pin)| owner == caller && holds(pin))
            .map(|(_, pin)| pin.clone())
            .collect())
    }

    async fn add_pin(&self, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64> {
        let mut state = self.state();
        if let PinScope::Session(archive) = pin.scope
            && state.archives.get(&archive).is_none_or(|archive| archive.session.key.caller != caller)
        {
            return Err(rules::no_session_to_pin());
        }
        if let Some(id) = replaces
            && !state.remove_pin(caller, id)
        {
            return Err(rules::no_such_pin(id));
        }
        state.last_pin += 1;
        let id = state.last_pin;
        let mut pin = pin.clone();
        pin.id = id;
        state.pins.insert(id, (caller.to_owned(), pin));
        Ok(id)
    }

    async fn remove_pin(&self, caller: &str, id: u64) -> Result<bool> {
        Ok(self.state().remove_pin(caller, id))
    }

    async fn forget(&self, sessions: &[Session]) -> Result<Vec<SessionKey>> {
        let mut state = self.state();
        let mut keys = Vec::new();
        let mut forgotten = HashSet::new();
        for session in sessions {
            if state.holds(session, session.revision) {
                state.names.remove(&session.key);
                state.archives.remove(&session.archive);
                state.records.remove(&RecordScope::Session(session.archive));
                keys.push(session.key.clone());
                forgotten.insert(session.archive);
            }
        }
        state.pins.retain(|_, (_, pin)| !matches!(pin.scope, PinScope::Session(id) if forgotten.contains(&id)));
        state.disinherit_descendants(&forgotten);
        state.forgotten.extend(forgotten);
        Ok(keys)
    }

    async fn callers(&self) -> Result<Vec<String>> {
        let state = self.state();
        let with_pins = state.pins.values().map(|(caller, _)| caller);
        let callers: HashSet<&String> = state.names.keys().map(|key| &key.caller).chain(with_pins).collect();
        Ok(callers.into_iter().cloned().collect())
    }

    async fn forget_caller(&self, caller: &str) -> Result<()> {
        let mut state = self.state();
        state.pins.retain(|_, (owner, pin)| owner != caller || matches!(pin.scope, PinScope::Session(_)));
        state.records.remove(&RecordScope::Caller(caller.to_owned()));
        Ok(())
    }

    async fn forgotten(&self, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
        let state = self.state();
        Ok(archives.iter().copied().filter(|archive| state.forgotten.contains(archive)).collect())
    }

    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    async fn verify(&self) -> Result<Maintenance> {
        self.maintain().await
    }

    /// Nothing here has left memory, so every original counts as verified.
    async fn maintain(&self) -> Result<Maintenance> {
        let mut maintenance = Maintenance::default();
        maintenance.verified = self.state().archives.values().map(|archive| archive.nodes.len() as u64).sum();
        Ok(maintenance)
    }
}
