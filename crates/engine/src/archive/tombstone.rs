//! What is kept of a forgotten session, so that its messages are not archived again from the agent's log.
//!
//! The agent's own log still has what was erased, but it is not archived again: not by a hook, a plugin or `ingest`,
//! and not through a fork of that session. What is said afterwards is archived as usual. Where the log has times,
//! `forget` also covers the last messages before it, which no hook had archived yet.
//!
//! For this the archive keeps a *tombstone*, under a hash of the session's name. It holds times, and a 64-bit hash for
//! each message: of the agent's id for it, or else of the whole history up to there. A conversation leaves none unless
//! an agent named it or its log was ingested.

use std::{collections::BTreeSet, ops::Range};

use serde::{Deserialize, Serialize};
use throughline_core::{
    ArchiveId, ErrorKind, Fingerprint, Message, RecordScope, Result, Session, SessionKey, Transcript,
};

use crate::{Address, Engine, archive::records, runtime, session::ledger::Ledger};

/// A hash of a whole history up to some message. To test a guess at that message, one must know all before it.
type Chain = blake3::Hash;

/// Recognises the messages of one life of a session. It holds none of their words.
#[derive(Clone, Serialize, Deserialize)]
struct Tombstone {
    archive: ArchiveId,
    /// A short hash for each message: of the host's id of it, or else of its chain.
    marks: BTreeSet<u64>,
    /// When the erased messages were written: those that were archived, and those that no hook had come to yet.
    times: Vec<Range<u64>>,
}

/// How many messages are erased at the start of a log's current branch, and of each rewound one.
struct Erased {
    current: usize,
    abandoned: Vec<usize>,
}

fn extended(chain: Chain, message: &Message) -> Chain {
    let add = |chain: Chain, item: &Fingerprint| blake3::keyed_hash(chain.as_bytes(), &Fingerprint::to_hash(&[*item]));
    message.fingerprints().iter().fold(chain, add)
}

/// `start`, and then the chain after each message.
fn chains_from(start: Chain, messages: &[Message]) -> Vec<Chain> {
    let mut chains = vec![start];
    for (at, message) in messages.iter().enumerate() {
        chains.push(extended(chains[at], message));
    }
    chains
}

fn mark(hash: Chain) -> u64 {
    hash.as_bytes()[..8].iter().fold(0, |mark, byte| mark << 8 | u64::from(*byte))
}

impl Tombstone {
    fn of(ledger: &Ledger, until: u64) -> Self {
        let times = ledger.tree.steps().iter().filter_map(|step| step.entry.message.provenance().time);
        let times = vec![0..times.max().unwrap_or(0), ledger.session.updated..until];
        let mut tombstone = Self { archive: ledger.session.archive, marks: BTreeSet::new(), times };
        let mut chains: Vec<Chain> = Vec::new();
        for step in ledger.tree.steps() {
            let before = step.parent.map_or(tombstone.seed(), |parent| chains[parent]);
            chains.push(tombstone.add(before, &step.entry.message));
        }
        // An agent may hold our last output in place of the originals, and then what came since.
        if let Some(last) = ledger.view_before(ledger.session.leaf) {
            let view = &ledger.views[last.view];
            let since = ledger.branch(ledger.session.leaf).filter(|step| step.entry.last > view.leaf);
            let mut chain = tombstone.seed();
            for step in ledger.steps_of(view).into_iter().chain(since) {
                chain = tombstone.add(chain, &step.entry.message);
            }
        }
        tombstone
    }

    /// Marks a message that follows `before`, and gives the chain after it.
    fn add(&mut self, before: Chain, message: &Message) -> Chain {
        let chain = extended(before, message);
        self.marks.insert(self.mark_of_id(message).unwrap_or(mark(chain)));
        chain
    }

    fn seed(&self) -> Chain {
        blake3::hash(&self.archive.0)
    }

    fn mark_of_id(&self, message: &Message) -> Option<u64> {
        let id = message.provenance().host_id.as_ref()?;
        Some(mark(blake3::keyed_hash(self.seed().as_bytes(), id.as_bytes())))
    }

    /// The same for another session's log, in which an early time proves nothing.
    fn without_times(self) -> Self {
        Self { times: Vec::new(), ..self }
    }

    /// How many messages there are up to the last that is erased. They follow `chain`.
    fn count(&self, mut chain: Chain, messages: &[Message]) -> usize {
        let mut count = 0;
        for (at, message) in messages.iter().enumerate() {
            chain = extended(chain, message);
            let is_of_then = |time| self.times.iter().any(|range| range.contains(&time));
            if self.marks.contains(&mark(chain))
                || self.mark_of_id(message).is_some_and(|id| self.marks.contains(&id))
                || message.provenance().time.is_some_and(is_of_then)
            {
                count = at + 1;
            }
        }
        count
    }
}

/// Other sessions' tombstones and then a session's own, each life once.
fn merged(others: Vec<Tombstone>, own: &[Tombstone]) -> Vec<Tombstone> {
    let mut all: Vec<Tombstone> = Vec::new();
    for tombstone in others.into_iter().map(Tombstone::without_times).chain(own.iter().cloned()) {
        match all.iter_mut().find(|known| known.archive == tombstone.archive) {
            Some(known) => *known = tombstone,
            None => all.push(tombstone),
        }
    }
    all
}

/// Finds the erased part of a log. The tombstones are in the order of their lives.
fn erased(tombstones: &[Tombstone], log: &Transcript) -> Erased {
    let mut erased = Erased { current: 0, abandoned: vec![0; log.abandoned.len()] };
    // A life began with the log, or where an earlier one ended.
    let mut starts = vec![0];
    for tombstone in tombstones {
        let counts = starts.iter().map(|&start| (start, tombstone.count(tombstone.seed(), &log.messages[start..])));
        let (start, count) = counts.max_by_key(|&(_, count)| count).unwrap_or_default();
        starts.push(start + count);
        erased.current = erased.current.max(start + count);

        let current = chains_from(tombstone.seed(), &log.messages[start..]);
        let mut abandoned: Vec<Vec<Chain>> = vec![Vec::new(); log.abandoned.len()];
        // A branch comes before the one that it leaves.
        for (at, branch) in log.abandoned.iter().enumerate().rev() {
            let fork = match branch.leaves.and_then(|left| abandoned.get(left)) {
                Some(left) => left.get(branch.after),
                None => current.get(branch.after.saturating_sub(start)),
            };
            let fork = fork.copied().unwrap_or(tombstone.seed());
            erased.abandoned[at] = tombstone.count(fork, &branch.messages).max(erased.abandoned[at]);
            abandoned[at] = chains_from(fork, &branch.messages);
        }
    }
    erased
}

impl Erased {
    fn total(&self) -> usize {
        self.current + self.abandoned.iter().sum::<usize>()
    }

    fn take_from(&self, log: &Transcript) -> Transcript {
        let mut rest = log.clone();
        rest.messages.drain(..self.current);
        for (branch, &count) in rest.abandoned.iter_mut().zip(&self.abandoned) {
            branch.messages.drain(..count);
            let erased_before = branch.leaves.and_then(|left| self.abandoned.get(left)).unwrap_or(&self.current);
            branch.after = branch.after.saturating_sub(*erased_before);
        }
        // Branches name each other by index, so none can go alone.
        if rest.abandoned.iter().all(|branch| branch.messages.is_empty()) {
            rest.abandoned.clear();
        }
        // The host's summaries of the erased part quote it.
        rest.host_summaries.retain(|summary| summary.after > self.current);
        rest.host_summaries.iter_mut().for_each(|summary| summary.after -= self.current);
        if rest.messages.is_empty() {
            rest.preamble = Default::default();
        }
        rest.notes.push(format!("{} of its messages were forgotten, and are not archived again", self.total()));
        rest
    }
}

impl Engine {
    /// Whether a session of this id was forgotten, under any host. Its log must then be ingested whole, not in parts.
    pub async fn was_forgotten(&self, address: &Address) -> Result<bool> {
        let Some(id) = &address.id else { return Ok(false) };
        let records = self.store.records(&RecordScope::Global, &records::tombstones_of_id(&address.caller, id)).await?;
        Ok(records.iter().filter_map(records::value::<Vec<Tombstone>>).any(|tombstones| !tombstones.is_empty()))
    }

    /// Lets the log of a forgotten session be archived again. It does not touch a session that has the name now.
    pub async fn allow_ingest(&self, address: &Address) -> Result<()> {
        let Some(id) = &address.id else { return Ok(()) };
        let name = records::tombstones_of_id(&address.caller, id);
        for record in self.store.records(&RecordScope::Global, &name).await? {
            if address.host.as_ref().is_none_or(|host| record.key == format!("{name}{host}")) {
                self.store.put_record(&RecordScope::Global, &records::record(record.key, &[(); 0])).await?;
            }
        }
        Ok(())
    }

    /// The history without what was forgotten in its session, or `None` if that is nothing. It is for a host that
    /// hands over its messages and not a log: [`ingest`](Self::ingest) does this for a log by itself.
    pub async fn skip_forgotten(&self, address: &Address, history: &Transcript) -> Result<Option<Transcript>> {
        let destination = self.destination(address, history).await?;
        let ledger = self.lock_session(&destination.key, destination.parent.as_ref(), runtime::now()).await?;
        self.without_forgotten(&ledger, address.parent.as_deref(), history).await
    }

    /// It takes effect when the store forgets the session.
    pub(super) async fn leave_tombstone(&self, session: &Session, until: u64) -> Result<()> {
        let names = self.names_of_logs(session).await?;
        if names.is_empty() {
            return Ok(());
        }
        let tombstone = match self.ledger_of(&session.key).await {
            // It has changed, so the store will not forget it this time.
            Ok(ledger) if ledger.session != *session => return Ok(()),
            Ok(ledger) => Tombstone::of(&ledger, until),
            // A damaged session can be forgotten too.
            Err(error) if error.kind() == ErrorKind::Storage => {
                Tombstone { archive: session.archive, marks: BTreeSet::new(), times: Vec::from([0..until; 1]) }
            }
            Err(error) => return Err(error),
        };
        for name in names {
            let mut tombstones = self.stored_tombstones(&name).await?;
            tombstones.retain(|earlier| earlier.archive != session.archive);
            tombstones.push(tombstone.clone());
            self.store_tombstones(&name, &tombstones).await?;
        }
        Ok(())
    }

    /// The names under which a log could bring a session back. A service's conversations have no log, and so leave
    /// nothing behind.
    async fn names_of_logs(&self, session: &Session) -> Result<Vec<SessionKey>> {
        let key = &session.key;
        let scope = RecordScope::Session(session.archive);
        let joined = self.store.records(&scope, records::JOINED_LOGS).await?;
        let mut names: Vec<SessionKey> = joined.iter().filter_map(records::value).collect();
        let is_named_by_host = *key != Address::from(key).key(None, &key.id) && !session.is_unnamed;
        if is_named_by_host || !self.store.records(&scope, records::BOOKMARKS).await?.is_empty() {
            names.push(key.clone());
        }
        Ok(names)
    }

    /// The log without what was forgotten of the ledger's session or of `parent`. `None` if that is nothing.
    pub(super) async fn without_forgotten(
        &self,
        ledger: &Ledger,
        parent: Option<&str>,
        log: &Transcript,
    ) -> Result<Option<Transcript>> {
        let key = &ledger.session.key;
        let address = Address::from(key);
        let own = self.tombstones(key).await?;
        // A fork's log repeats its parent's messages, and a session may have begun before a log named its host.
        let mut earlier = Vec::new();
        for other in parent.map(|id| address.key(Some(&key.host), id)).into_iter().chain([address.key(None, &key.id)]) {
            earlier.extend(self.tombstones(&other).await?);
        }
        let all = merged(earlier, &own);
        if all.is_empty() {
            return Ok(None);
        }

        let is_own_log = log.session.as_ref() == Some(&key.id);
        let in_force: Vec<_> = all.iter().cloned().map(|it| if is_own_log { it } else { it.without_times() }).collect();
        let in_log = erased(&in_force, log);
        let branch = ledger.branch(ledger.session.leaf).map(|step| step.entry.message.clone());
        let in_session = erased(&in_force, &Transcript::new(log.format, branch.collect()));
        // Somebody has sent it all again on purpose. Without its start, the log would be archived beside that.
        let is_back = in_log.current > 0 && in_session.current >= in_log.current;
        if in_log.total() == 0 || is_back {
            return Ok(None);
        }
        if all.len() > own.len() {
            // For the forks of this one.
            self.store_tombstones(key, &all).await?;
        }
        Ok(Some(in_log.take_from(log)))
    }

    /// Those of lives that the store has really forgotten.
    async fn tombstones(&self, key: &SessionKey) -> Result<Vec<Tombstone>> {
        let mut tombstones = self.stored_tombstones(key).await?;
        if !tombstones.is_empty() {
            let archives: Vec<_> = tombstones.iter().map(|tombstone| tombstone.archive).collect();
            let forgotten = self.store.forgotten(&archives).await?;
            tombstones.retain(|tombstone| forgotten.contains(&tombstone.archive));
        }
        Ok(tombstones)
    }

    async fn stored_tombstones(&self, key: &SessionKey) -> Result<Vec<Tombstone>> {
        Ok(self.recorded(&RecordScope::Global, &records::tombstones(key)).await?.unwrap_or_default())
    }

    async fn store_tombstones(&self, key: &SessionKey, tombstones: &[Tombstone]) -> Result<()> {
        self.store.put_record(&RecordScope::Global, &records::record(records::tombstones(key), &tombstones)).await
    }
}
