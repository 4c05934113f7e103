//! Places a list along the current branch where the two share no prefix, since they show one conversation in two forms.
//!
//! A request has reminders and system turns that its log lacks, and a fork's log has copies of its parent's messages.
//! So *anchors* are found first: messages that cannot be mistaken for others. The rest is sought between them.
//!
//! - A call or a host's id fixes a place. A result is known by its call, and a text by its words between the places
//!   around it.
//! - After the last such place, the first prompt or reply that differs starts a branch, as a rewind does.
//! - What only the log has is archived, at the branch's end or else beside it, where a search finds it. So is a whole
//!   result of which the branch has only a preview.
//!
//! A session that hooks archived can also go on through the proxy. Its request is placed in the same way, and there a
//! reply's words fix a place too, if they come in their turn. The reminders and system turns that the log lacked are
//! archived after the last of those.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Entry, Fingerprint, Item, Message, Origin, Reference, Text};

use super::cursor::identified_items;
use crate::session::ledger::{Ledger, is_identified_reply};

/// A shorter text could stand within another by chance.
const SHORTEST_QUOTE: usize = 32;
/// Starts what a log's reader puts in the place of a part that it cannot read.
const OUR_NOTICE: &str = "[throughline: ";

/// The original that holds each identified item of a message.
pub(super) type Holders = Vec<Option<Reference>>;

/// How the first messages of a list relate to the current branch.
pub(super) struct Placement {
    /// One for each message, up to the last that the branch has.
    pub holders: Vec<Holders>,
    /// The original that those messages end on.
    pub through: Reference,
    pub last_anchor: Option<Anchor>,
}

#[derive(Clone, Copy)]
pub(super) struct Anchor {
    /// Its index in the list.
    pub message: usize,
    pub original: Reference,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Each of its messages is known whole or not at all.
    Log,
    /// Its host may have added to any message.
    Request,
}

/// The part of the current branch that a list can match, oldest first.
#[derive(Default)]
struct Branch<'a> {
    entries: Vec<&'a Entry>,
    by_id: FxHashMap<&'a str, &'a Entry>,
    by_print: FxHashMap<Fingerprint, Vec<&'a Entry>>,
    by_call: FxHashMap<&'a str, Vec<&'a Entry>>,
    /// The items that a message of the list has matched. Two equal messages are two.
    taken: FxHashSet<(Reference, Fingerprint)>,
}

fn host_id(message: &Message) -> Option<&str> {
    message.provenance().host_id.as_deref()
}

/// Whether the conversation itself went on with this message, and not only its host.
pub(super) fn is_spoken(message: &Message) -> bool {
    is_identified_reply(message) || message.origin() == Origin::User
}

fn items(message: &Message) -> impl Iterator<Item = (&Item, Fingerprint)> {
    identified_items(message).map(|(_, item)| item).zip(message.fingerprints().iter().copied())
}

fn starting_at<'b, 'a>(entries: &'b [&'a Entry], first: Reference) -> &'b [&'a Entry] {
    &entries[entries.partition_point(|entry| entry.last < first)..]
}

impl Placement {
    /// For a log's messages that follow the original `after`. `None` if the branch has none of them.
    pub fn of_log(ledger: &Ledger, messages: &[Message], after: Reference) -> Option<Self> {
        if after != Reference::default() && !ledger.branch(ledger.session.leaf).any(|step| step.entry.last == after) {
            return None;
        }
        let branch = Branch::after(ledger, after);
        if messages.iter().any(|message| branch.was_edited(message)) { None } else { branch.place(messages, Form::Log) }
    }

    /// For a request. `None` unless the branch has some of it from a log.
    pub fn of_request(ledger: &Ledger, messages: &[Message]) -> Option<Self> {
        let is_logged = |message: &Message| host_id(message).is_some();
        if messages.iter().any(is_logged) || !ledger.replies().any(|reply| is_logged(&reply.message)) {
            return None;
        }
        Branch::after(ledger, Reference::default()).place(messages, Form::Request)
    }

    /// For what a client has kept around its summary of the whole branch, in any order.
    pub fn anywhere(ledger: &Ledger, messages: &[Message]) -> Self {
        let branch = Branch::after(ledger, Reference::default());
        let through = ledger.session.leaf;
        let holders = |message| items(message).map(|(item, print)| branch.newest_copy(item, print, through)).collect();
        Self { holders: messages.iter().map(holders).collect(), through, last_anchor: None }
    }
}

impl<'a> Branch<'a> {
    fn after(ledger: &'a Ledger, after: Reference) -> Self {
        let mut branch = Self::default();
        for entry in ledger.branch(ledger.session.leaf).map(|step| &step.entry).filter(|entry| entry.last > after) {
            branch.entries.push(entry);
            branch.by_id.extend(host_id(&entry.message).map(|id| (id, entry)));
            for print in entry.message.fingerprints() {
                branch.by_print.entry(*print).or_default().push(entry);
            }
            for result in entry.message.results() {
                branch.by_call.entry(&result.call_id).or_default().push(entry);
            }
        }
        branch
    }

    fn place(mut self, messages: &[Message], form: Form) -> Option<Placement> {
        let anchors = self.anchors(messages, form);
        let last_anchor = anchors.last().copied();
        let mut anchors = anchors.into_iter().peekable();
        let mut placed: Vec<Holders> = Vec::new();
        let mut first = Reference::default();
        let mut through = Reference::default();
        for (index, message) in messages.iter().enumerate() {
            // Past the last anchor no reply may be passed over: equal words further on were said again after a rewind.
            let is_anchored = anchors.peek().is_some();
            let last = anchors.peek().map_or_else(|| self.next_reply(through), |anchor| anchor.original);
            let mut holders = self.take(message, first, last, form);
            if form == Form::Log && holders.is_empty() && (is_anchored || !is_spoken(message)) {
                holders.extend(self.quoting(message, first, last).map(Some));
            }
            if let Some(end) = last_anchor.filter(|end| form == Form::Request && index <= end.message) {
                // A reminder that an earlier request brought was archived after the log's messages, out of its place.
                for (holder, (item, print)) in holders.iter_mut().zip(items(message)) {
                    *holder = holder.or_else(|| self.newest_copy(item, print, end.original));
                }
            }
            let newest = holders.iter().flatten().max().copied();
            if newest.is_none() && !is_anchored && is_spoken(message) {
                break;
            }
            if let Some(anchor) = anchors.next_if(|anchor| anchor.message == index) {
                first = anchor.original;
            }
            through = through.max(newest.unwrap_or_default());
            placed.push(holders);
        }
        placed.truncate(placed.iter().rposition(|holders| holders.iter().any(Option::is_some))? + 1);
        Some(Placement { holders: placed, through, last_anchor })
    }

    fn anchors(&self, messages: &[Message], form: Form) -> Vec<Anchor> {
        let mut anchors: Vec<Anchor> = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let previous = anchors.last().map(|anchor| anchor.original).unwrap_or_default();
            let found = match form {
                Form::Log => self.by_id_or_call(message, previous),
                Form::Request => self.reply_in_turn(message, previous),
            };
            if let Some(original) = found {
                // A call shows that an earlier guess from words alone went too far.
                anchors.truncate(anchors.partition_point(|anchor| anchor.original <= original));
                anchors.push(Anchor { message: index, original });
            }
        }
        anchors
    }

    fn by_id_or_call(&self, message: &Message, first: Reference) -> Option<Reference> {
        if let Some(known) = host_id(message).and_then(|id| self.by_id.get(id)) {
            return (known.last >= first).then_some(known.last);
        }
        let (_, call) = items(message).find(|(item, _)| matches!(item, Item::Call(_)))?;
        starting_at(self.by_print.get(&call)?, first)
            .iter()
            .find(|known| can_be(known, message))
            .map(|known| known.last)
    }

    /// Where a reply ends. A call is known anywhere, but words only in their turn, or as the first reply after a summary.
    fn reply_in_turn(&self, message: &Message, previous: Reference) -> Option<Reference> {
        let mut found = None;
        for (item, print) in items(message).filter(|_| is_identified_reply(message)) {
            let copies = self.by_print.get(&print).map_or(&[][..], Vec::as_slice);
            let is_at = |at: Reference| starting_at(copies, at).first().is_some_and(|copy| copy.last == at);
            let reached = found.unwrap_or(previous);
            if found.is_some_and(is_at) {
                continue;
            } else if is_at(self.next_reply(reached)) {
                found = Some(self.next_reply(reached));
            } else if matches!(item, Item::Call(_)) || reached == Reference::default() {
                found = copies.last().map(|copy| copy.last).or(found);
            }
        }
        found
    }

    /// Finds a message's items from `first` to `last`. A log's message gets no holders unless all are there.
    fn take(&mut self, message: &Message, first: Reference, last: Reference, form: Form) -> Holders {
        let find = |(item, print): (&Item, Fingerprint)| {
            let is_free = |known: &&Entry| can_be(known, message) && !self.taken.contains(&(known.last, print));
            let holder = self.copies(item, print, first, form).find(is_free)?.last;
            // A host logs parallel results in the order of their end.
            (holder <= last || matches!(item, Item::Result(_))).then_some(holder)
        };
        let holders: Holders = items(message).map(find).collect();
        if form == Form::Log && holders.contains(&None) {
            return Vec::new();
        }
        let found = holders.iter().zip(message.fingerprints()).filter_map(|(holder, print)| Some(((*holder)?, *print)));
        self.taken.extend(found);
        holders
    }

    /// The originals from `first` on that hold an item. A result is known by its call, since a host adds reminders to it.
    fn copies(
        &self,
        item: &Item,
        print: Fingerprint,
        first: Reference,
        form: Form,
    ) -> impl DoubleEndedIterator<Item = &'a Entry> {
        let copies = match item {
            Item::Result(result) => self.by_call.get(result.call_id.as_str()),
            _ => self.by_print.get(&print),
        };
        let holds = move |known: &&Entry| match (item, form) {
            // A shorter copy is a preview, and the whole result is archived beside it.
            (Item::Result(result), Form::Log) => known
                .message
                .results()
                .any(|copy| copy.call_id == result.call_id && copy.text.trim().len() >= result.text.trim().len()),
            _ => host_id(&known.message).is_some() || known.message.fingerprints().contains(&print),
        };
        starting_at(copies.map_or(&[][..], Vec::as_slice), first).iter().copied().filter(holds)
    }

    fn newest_copy(&self, item: &Item, print: Fingerprint, last: Reference) -> Option<Reference> {
        self.copies(item, print, Reference::default(), Form::Request).map(|copy| copy.last).rfind(|&at| at <= last)
    }

    /// Whether the branch has this message's id with other words. A result may differ: one copy is then a preview.
    fn was_edited(&self, message: &Message) -> bool {
        let known = host_id(message).and_then(|id| self.by_id.get(id));
        message.results().next().is_none()
            && !message.fingerprints().is_empty()
            && known.is_some_and(|known| known.message.fingerprints() != message.fingerprints())
    }

    /// An original from `first` to `last` that holds this message's words within its own. Hosts wrap what another agent
    /// said, their own summary, and a prompt that waited in a queue.
    fn quoting(&self, message: &Message, first: Reference, last: Reference) -> Option<Reference> {
        let [Item::Text(Text { text, .. })] = message.items() else { return None };
        let words = text.split(OUR_NOTICE).next().map(str::trim).filter(|words| words.len() >= SHORTEST_QUOTE)?;
        let quotes = |known: &Message| host_id(known).is_none() && known.results().next().is_none();
        let mut window = starting_at(&self.entries, first).iter().take_while(|known| known.last <= last);
        window.find(|known| quotes(&known.message) && known.message.readable().contains(words)).map(|known| known.last)
    }

    /// The first reply after an original, or else a reference beyond all.
    fn next_reply(&self, after: Reference) -> Reference {
        let mut later = starting_at(&self.entries, Reference(after.0 + 1)).iter();
        later.find(|entry| is_identified_reply(&entry.message)).map_or(Reference(u64::MAX), |reply| reply.last)
    }
}

/// Messages with different ids from their host are different.
fn can_be(known: &Entry, message: &Message) -> bool {
    host_id(&known.message).zip(host_id(message)).is_none_or(|(ours, theirs)| ours == theirs)
}
