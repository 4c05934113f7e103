//! A log can hold messages that the session has in another form: as a proxy saw them, or as a fork's parent logged them.
//! Reminders and system turns then stand between them, so the two lists share no prefix.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Codec, Entry, EntryKind, Fingerprint, Item, Message, Origin, Reference, Text};

use super::{Aligned, cursor::identified_items};
use crate::session::ledger::{Ledger, is_identified_reply};

/// A shorter text could stand within another by chance.
const SHORTEST_QUOTE: usize = 32;
/// Starts what a log's reader puts in the place of a part that it cannot read.
const OUR_NOTICE: &str = "[throughline: ";

/// How the first messages of a log relate to the current branch.
pub(super) struct Merge {
    /// The original that holds each message, up to the last one that the branch has.
    places: Vec<Option<Reference>>,
    /// The original that the rest of the log follows.
    end: Reference,
}

/// The part of the current branch that a log can match. Places are indexes into `entries`.
struct Branch<'a> {
    entries: Vec<&'a Entry>,
    by_id: FxHashMap<&'a str, usize>,
    by_print: FxHashMap<Fingerprint, Vec<usize>>,
    /// The results of each call, with their lengths.
    results: FxHashMap<&'a str, Vec<(usize, usize)>>,
    /// The items that a message of the log has matched. Two equal messages are two.
    taken: FxHashSet<(usize, Fingerprint)>,
}

fn host_id(message: &Message) -> Option<&str> {
    message.provenance().host_id.as_deref()
}

/// Whether the conversation itself went on with this message, and not only its host.
fn is_spoken(message: &Message) -> bool {
    is_identified_reply(message) || message.origin() == Origin::User
}

impl<'a> Branch<'a> {
    /// What follows the original `after`. `None` if that is on another branch.
    fn after(ledger: &'a Ledger, after: Reference) -> Option<Self> {
        let mut entries: Vec<&Entry> = ledger.branch(ledger.session.leaf).map(|step| &step.entry).collect();
        if after != Reference::default() {
            let last_known = entries.iter().position(|entry| entry.last == after)?;
            entries.drain(..=last_known);
        }
        let mut branch = Self {
            entries: entries.clone(),
            by_id: FxHashMap::default(),
            by_print: FxHashMap::default(),
            results: FxHashMap::default(),
            taken: FxHashSet::default(),
        };
        for (at, Entry { message, .. }) in entries.into_iter().enumerate() {
            branch.by_id.extend(host_id(message).map(|id| (id, at)));
            for print in message.fingerprints() {
                branch.by_print.entry(*print).or_default().push(at);
            }
            for result in message.results() {
                branch.results.entry(&result.call_id).or_default().push((at, result.text.trim().len()));
            }
        }
        Some(branch)
    }

    /// Whether the branch has this message's id with other words. A result may differ: one copy is then a preview.
    fn was_edited(&self, message: &Message) -> bool {
        let known = host_id(message).and_then(|id| self.by_id.get(id));
        message.results().next().is_none()
            && !message.fingerprints().is_empty()
            && known.is_some_and(|&at| self.entries[at].message.fingerprints() != message.fingerprints())
    }

    fn can_be(&self, at: usize, message: &Message) -> bool {
        let ids = host_id(&self.entries[at].message).zip(host_id(message));
        ids.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The place of a message that cannot be mistaken for another, by its id or by a call.
    fn anchor(&self, message: &Message, from: usize) -> Option<usize> {
        if let Some(&at) = host_id(message).and_then(|id| self.by_id.get(id)) {
            return (at >= from).then_some(at);
        }
        let mut items = identified_items(message).zip(message.fingerprints());
        let (_, call) = items.find(|((_, item), _)| matches!(item, Item::Call(_)))?;
        self.by_print.get(call)?.iter().copied().find(|&at| at >= from && self.can_be(at, message))
    }

    /// The place of a message's last item, if the branch has all of its items from `first` to `last`.
    fn take(&mut self, message: &Message, first: usize, last: usize) -> Option<usize> {
        let mut found = Vec::new();
        for ((_, item), &print) in identified_items(message).zip(message.fingerprints()) {
            let is_free = |at: usize| at >= first && self.can_be(at, message) && !self.taken.contains(&(at, print));
            let at = match item {
                // A host adds reminders to a result that it sends, and logs parallel ones in the order of their end.
                Item::Result(result) => {
                    let copies = self.results.get(result.call_id.as_str())?;
                    copies.iter().find(|&&(at, length)| is_free(at) && length >= result.text.trim().len())?.0
                }
                _ => self.by_print.get(&print)?.iter().copied().find(|&at| is_free(at) && at <= last)?,
            };
            found.push((at, print));
        }
        self.taken.extend(&found);
        found.last().map(|&(at, _)| at)
    }

    /// The place of a message from `first` to `last` that holds this one's words within its own. Hosts wrap what
    /// another agent said, their own summary, and a prompt that waited in a queue.
    fn quoting(&self, message: &Message, first: usize, last: usize) -> Option<usize> {
        let [Item::Text(Text { text, .. })] = message.items() else { return None };
        let words = text.split(OUR_NOTICE).next().map(str::trim).filter(|words| words.len() >= SHORTEST_QUOTE)?;
        let quotes = |known: &Message| host_id(known).is_none() && known.results().next().is_none();
        let mut window = self.entries.iter().enumerate().take(last.saturating_add(1)).skip(first);
        window.find(|(_, known)| quotes(&known.message) && known.message.readable().contains(words)).map(|(at, _)| at)
    }

    /// The place of the first reply after `at`, or else the end.
    fn next_reply(&self, at: Option<usize>) -> usize {
        let first = at.map_or(0, |at| at + 1);
        (first..self.entries.len()).find(|&at| is_identified_reply(&self.entries[at].message)).unwrap_or(usize::MAX)
    }
}

impl Merge {
    /// For a log's messages that follow the original `after`. `None` if the branch has none of them.
    pub fn of(ledger: &Ledger, messages: &[Message], after: Reference) -> Option<Self> {
        let mut branch = Branch::after(ledger, after)?;
        if messages.iter().any(|message| branch.was_edited(message)) {
            return None;
        }
        let mut anchors = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let from = anchors.last().map_or(0, |&(_, at)| at);
            anchors.extend(branch.anchor(message, from).map(|at| (index, at)));
        }

        let mut places: Vec<Option<usize>> = Vec::new();
        let mut anchors = anchors.into_iter().peekable();
        let mut first = 0;
        let mut reached = None;
        for (index, message) in messages.iter().enumerate() {
            // Past the last anchor no reply may be passed over: equal words further on were said again after a rewind.
            let is_anchored = anchors.peek().is_some();
            let last = anchors.peek().map_or_else(|| branch.next_reply(reached), |&(_, at)| at);
            let mut place = branch.take(message, first, last);
            if is_anchored || !is_spoken(message) {
                place = place.or_else(|| branch.quoting(message, first, last));
            }
            if place.is_none() && !is_anchored && is_spoken(message) {
                break;
            }
            if let Some((_, at)) = anchors.next_if(|&(anchored, _)| anchored == index) {
                first = at;
            }
            reached = reached.max(place);
            places.push(place);
        }
        places.truncate(places.iter().rposition(Option::is_some)? + 1);

        // What the host alone added to its last request stays on the branch.
        let reached = reached?;
        let added = branch.entries[reached + 1..].iter().take_while(|entry| !is_spoken(&entry.message)).count();
        let reference = |at: usize| branch.entries[at].last;
        Some(Self { places: places.into_iter().map(|at| at.map(reference)).collect(), end: reference(reached + added) })
    }

    /// How many of the log's first messages it accounts for.
    pub fn messages(&self) -> usize {
        self.places.len()
    }

    /// Archives what only the log has: beside the branch where the branch went on without it, and else at its end.
    pub fn apply(self, ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message], after: Reference) -> Aligned {
        let mut aligned = Aligned::after(after);
        let mut before = after;
        for (message, place) in messages.iter().zip(&self.places) {
            // A request has its leading messages among its instructions.
            let is_instruction = before == Reference::default() && message.can_lead();
            match place {
                Some(place) => {
                    before = *place;
                    aligned.leaf = before;
                }
                None if is_instruction || message.fingerprints().is_empty() => {}
                None => drop(aligned.take(ledger, codec, message)),
            }
            aligned.client_list.push(Entry::new(EntryKind::Edited, before, message.clone()));
        }
        aligned.leaf = self.end;
        aligned.take_rest(ledger, codec, messages);
        aligned
    }
}
