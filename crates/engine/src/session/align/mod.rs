//! Finds what an incoming list shares with the archive, and appends only the rest.
//!
//! Clients merge messages, so lists are compared item by item: each text, image, call and result. An item's fingerprint
//! ignores the order of keys, cache markers, reasoning, space around text, whether a text is a string or a block, and
//! the format.
//!
//! 1. Messages with different ids from their host are different.
//! 2. The longest start of the list that matches a branch or a view is known. In a tie, the newest view wins. After a
//!    view, the match goes on along the branch, so a retry of an older request adds nothing.
//! 3. If the client trimmed the start of its list in a named session, the list is placed by its overlap with the
//!    current branch or a recent view. That takes at least two messages, since one never matches by its content alone.
//!    The overlap may begin within a merged message.
//! 4. The rest is appended where the match ends. After a rewind or an edit, that starts a branch at the first message
//!    that differs, and what follows an edit is archived again there. A list that merely stops early changes nothing,
//!    unless a log says that it was rewound.
//! 5. Our own checkpoints, stubs and recalled passages are known from the store, not by their looks, and are never
//!    archived. A stub that follows an edit stands for its original. A checkpoint that this store never made is
//!    ordinary text, and gets a note.
//!
//! Its limits:
//!
//! - A client that drops messages from the middle of its list has edited it. One that trims all but its last known
//!   message starts a new root. Nothing is lost in either case, but later checkpoints cover only the new branch.
//! - The archive keeps the first copy of a message. Reasoning or unknown fields that only a later copy has are not
//!   archived, and can be gone after the next compaction.
//! - A repair or a tiny budget can leave a system or developer message at the very start of an output. When that output
//!   comes back, the message reads as instructions. If only one message follows it, that one is archived again.
//! - A list that `export` or `convert` repaired is not a view. If you send it to the same session, it branches at its
//!   first repair.

mod cursor;
mod marks;
mod matching;
mod overlap;
mod placement;
mod proof;
mod resume;

use cursor::{Incoming, Position, identified_items};
pub(crate) use marks::{marks_to_find, marks_to_keep, name_of};
use matching::Match;
use placement::Placement;
pub(crate) use resume::holds_providers_summary;
use serde::{Deserialize, Serialize};
use throughline_core::{Codec, Edit, Entry, EntryKind, Item, Message, Origin, Reference};

use crate::{
    Matching,
    session::ledger::{Ledger, Step},
};

/// A prompt reaches the proxy within this time of being logged.
const SAME_PROMPT_SECONDS: u64 = 60;

/// An incoming list, placed in the archive.
pub(crate) struct Aligned {
    /// Each incoming message, with the originals that it stands for.
    pub client_list: Vec<Entry>,
    /// The original that the list ends on.
    pub leaf: Reference,
    /// Whether it brought a checkpoint that this session never made.
    pub foreign_checkpoint: bool,
    /// Set where it goes on from the current branch although it starts anew.
    pub resumed: Option<Resumed>,
    /// The newest original that has slid out of its window.
    pub slid_out: Option<Reference>,
    /// Whether it changed an early message and kept the later ones, which are therefore archived again.
    pub rewrites: bool,
}

/// How a list that starts anew stands for the history, and up to which original. Views store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Resumed {
    /// The client has put its own summary in that history's place.
    #[serde(rename = "client_compacted")]
    Summarized(Reference),
    /// It has what its log had, in the form of a request.
    #[serde(rename = "from_log")]
    FromLog(Reference),
}

impl Resumed {
    pub fn through(self) -> Reference {
        let (Self::Summarized(through) | Self::FromLog(through)) = self;
        through
    }
}

/// What is known of a list's place before it is compared.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// It follows this original.
    After(Reference),
    /// It follows this original and was rewound past, so the current branch has nothing to do with it.
    Beside(Reference),
    /// It is a whole log, which marks its host's compactions itself.
    Log,
    /// It is a request, which the client may have compacted.
    Request,
    /// It is a request whose instructions have changed, and hold a provider's own summary.
    AfterProvidersSummary,
}

/// If the list continues this session and does not merely start like it: how many of its items are known, and whether
/// they reach the end of the current branch.
pub(crate) fn continuation(ledger: &Ledger, messages: &[Message], matching: Matching) -> Option<(usize, bool)> {
    let incoming = Incoming::new(ledger, messages, matching);
    let matched = matching::longest(ledger, &incoming);
    let reaches_leaf = matched.covers() == Some(ledger.session.leaf);
    let is_summarized = || {
        incoming.is_loose()
            && holds_newest_reply(ledger, messages)
            && resume::summarizing(ledger, &incoming, &matched).is_some()
    };
    (reaches_leaf || matched.is_telling() || is_summarized()).then_some((matched.end.unit, reaches_leaf))
}

/// Whether a list has the newest reply of the session's current branch, wherever that stands.
pub(crate) fn holds_newest_reply(ledger: &Ledger, messages: &[Message]) -> bool {
    resume::end_of_kept(ledger, messages).is_some()
}

/// Aligns a list and appends what is new.
pub(crate) fn align(
    ledger: &mut Ledger,
    codec: &dyn Codec,
    messages: &[Message],
    start: Start,
    matching: Matching,
) -> Aligned {
    let incoming = Incoming::new(ledger, messages, matching);
    let (matched, after) = match start {
        Start::After(after) | Start::Beside(after) => (matching::following(ledger, &incoming, after), after),
        _ => (matching::longest(ledger, &incoming), Reference::default()),
    };
    let leaves_branch = !matches!(start, Start::Beside(_))
        && ledger.replies().next().is_some_and(|reply| !matched.reaches(ledger, reply.last));
    if incoming.is_loose()
        && let Some(kept) = resume::kept_of_branch(ledger, &incoming, &matched, start, leaves_branch)
    {
        return resume::align(ledger, codec, messages, &kept);
    }
    if let Start::Log = start
        && let Some(opening) = opening_that_only_the_log_has(ledger, &incoming, &matched)
    {
        let mut client_list = align(ledger, codec, &messages[..opening], start, matching).client_list;
        let rest = align(ledger, codec, &messages[opening..], start, matching);
        client_list.extend(rest.client_list);
        return Aligned { client_list, ..rest };
    }
    let reached = matched.covers().unwrap_or(after);
    if incoming.is_loose()
        && matches!(start, Start::Log | Start::After(_))
        && !incoming.is_end(matched.end)
        && reached != ledger.session.leaf
        && let Some(placement) = Placement::of_log(ledger, messages, after)
        && placement.holders.len() > incoming.message_at(matched.end)
    {
        return merge_log(ledger, codec, messages, after, &placement);
    }

    let mut aligned = Aligned::after(reached);
    aligned.client_list = client_list(&incoming, &matched, after);
    aligned.rewrites = leaves_branch && holds_newest_reply(ledger, &messages[incoming.message_at(matched.end)..]);
    aligned.slid_out = matched.slid_out(ledger, &incoming);
    let end = matched.end;
    if !incoming.is_between_messages(end)
        && let Some(begun) = aligned.client_list.pop()
    {
        let rest = remainder(&incoming, end, codec).map(|rest| aligned.take(ledger, codec, &rest));
        aligned.client_list.push(rest.map_or(begun.clone(), |rest| begun.merged(&rest, begun.message.clone())));
    }
    aligned.take_rest(ledger, codec, messages);
    aligned
}

/// Archives what only a log has: beside the branch where the branch went on without it, and else at its end.
fn merge_log(ledger: &mut Ledger, codec: &dyn Codec, log: &[Message], after: Reference, placed: &Placement) -> Aligned {
    // What the host alone added to its last request stays on the branch.
    let later = ledger.branch(ledger.session.leaf).map(|step| &step.entry).filter(|entry| entry.last > placed.through);
    let added = later.take_while(|entry| !placement::is_spoken(&entry.message));
    let end = added.last().map_or(placed.through, |entry| entry.last);

    let mut aligned = Aligned::after(after);
    let mut before = after;
    for (message, holders) in log.iter().zip(&placed.holders) {
        // A request has its leading messages among its instructions.
        let is_instruction = before == Reference::default() && message.can_lead();
        match holders.last() {
            Some(&Some(holder)) => {
                before = holder;
                aligned.leaf = holder;
            }
            _ if is_instruction || message.fingerprints().is_empty() => {}
            _ => drop(aligned.take(ledger, codec, message)),
        }
        aligned.client_list.push(Entry::new(EntryKind::Edited, before, message.clone()));
    }
    aligned.leaf = end;
    aligned.take_rest(ledger, codec, log);
    aligned
}

/// How many messages a host wrote before the first prompt. Its requests may have them among their instructions.
pub(crate) fn opening_of(log: &[Message]) -> usize {
    log.iter().take_while(|message| message.origin() == Origin::Injected).count()
}

/// The length of a log's opening, if more of the log is known without it.
fn opening_that_only_the_log_has(ledger: &Ledger, log: &Incoming<'_>, matched: &Match<'_>) -> Option<usize> {
    let opening = opening_of(log.messages);
    if opening == 0 || log.message_at(matched.end) > opening {
        return None;
    }
    let rest = Incoming::new(ledger, &log.messages[opening..], Matching::Strict);
    matching::longest(ledger, &rest).covers().map(|_| opening)
}

/// Whether a log that starts with its first prompt is of a conversation that this session has from its requests.
pub(crate) fn is_log_of(ledger: &Ledger, log: &[Message]) -> bool {
    let matched = matching::longest(ledger, &Incoming::new(ledger, log, Matching::Strict));
    let Some((first, prompt)) = matched.steps.first().zip(log.first()) else { return false };
    let times = first.entry.message.provenance().time.zip(prompt.provenance().time);
    let began_together = times.is_some_and(|(arrived, logged)| arrived.abs_diff(logged) <= SAME_PROMPT_SECONDS);
    let shares_call = matched.steps.iter().flat_map(|step| step.entry.message.calls()).any(|call| !call.lacks_id());
    let holds_all = matched.is_telling() && matched.covers() == Some(ledger.session.leaf);
    began_together || shares_call || holds_all
}

/// The entries of the messages that the match covers, wholly or in part.
fn client_list(incoming: &Incoming<'_>, matched: &Match<'_>, start: Reference) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::with_capacity(incoming.messages.len());
    let mut at = Position::default();
    let as_sent = |step: &Step, message: &Message| {
        let mut entry = step.entry.clone();
        entry.message = message.clone();
        if is_alike(&step.entry.message, message) { entry } else { step.entry.rewritten(message.clone()) }
    };
    let mut skipped = matched.skipped;
    for step in &matched.steps {
        let from = at;
        at = incoming.past_rest(from, &step.entry.message, std::mem::take(&mut skipped)).unwrap_or(from);
        let next = incoming.message_at(from);
        if at == from {
            let unclaimed = incoming.messages.get(entries.len()..next).and_then(<[Message]>::first);
            entries.extend(unclaimed.map(|message| as_sent(step, message)));
            continue;
        }
        for (index, message) in incoming.messages.iter().enumerate().take(incoming.messages_begun(at)).skip(next) {
            while entries.len() < index {
                // Reasoning or a blank that the archive lacks: it has no identity, so it forks nothing.
                let before = entries.last().map_or(start, |entry| entry.last);
                entries.push(Entry::new(EntryKind::Edited, before, incoming.messages[entries.len()].clone()));
            }
            match entries.get_mut(index) {
                Some(begun) => *begun = begun.merged(&step.entry, message.clone()),
                None => entries.push(as_sent(step, message)),
            }
        }
    }
    entries
}

/// Whether two messages differ at most in what no model sees: key order, cache markers, string against block form.
pub(crate) fn is_alike(a: &Message, b: &Message) -> bool {
    let same_item = |(a, b): (&Item, &Item)| match (a, b) {
        (Item::Call(a), Item::Call(b)) => a == b || (a.id == b.id && a.arguments_object() == b.arguments_object()),
        _ => a == b,
    };
    // Blank arguments read as `{}`, but a provider refuses them.
    let shape = |message: &Message| (message.format(), message.role(), message.items().len(), message.is_sound());
    a == b
        || (shape(a) == shape(b)
            && a.fingerprints() == b.fingerprints()
            && a.items().iter().zip(b.items()).all(same_item))
}

/// What is left of the message within which the match ends.
fn remainder(incoming: &Incoming<'_>, at: Position, codec: &dyn Codec) -> Option<Message> {
    let (next, rest_of_text) = incoming.next_item(at);
    let mut edits: Vec<Edit> = (0..next).map(|item| Edit::Remove { item }).collect();
    edits.extend(rest_of_text.map(|text| Edit::Replace { item: next, text: text.to_owned() }));
    codec.edit(&incoming.messages[incoming.message_at(at)], &edits)
}

impl Aligned {
    fn after(leaf: Reference) -> Self {
        Self {
            client_list: Vec::new(),
            leaf,
            foreign_checkpoint: false,
            resumed: None,
            slid_out: None,
            rewrites: false,
        }
    }

    /// Archives the messages that have no entry yet.
    fn take_rest(&mut self, ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message]) {
        for message in &messages[self.client_list.len()..] {
            let entry = self.take(ledger, codec, message);
            self.client_list.push(entry);
        }
    }

    /// Archives a message that follows the match, without any part that we wrote ourselves.
    fn take(&mut self, ledger: &mut Ledger, codec: &dyn Codec, message: &Message) -> Entry {
        let (kind, originals) = match message.fingerprints().iter().find_map(|item| ledger.author_of(item)) {
            Some(ours) => (ours.kind.max(EntryKind::Edited), originals_behind(ledger, codec, message, ours)),
            None => {
                self.foreign_checkpoint |=
                    message.texts().any(|(text, _)| throughline_policy::kit::is_checkpoint(text));
                (EntryKind::Original, vec![message.clone()])
            }
        };
        let mut first = None;
        for original in originals {
            self.leaf = known_after(ledger, self.leaf, &original).unwrap_or_else(|| ledger.append(self.leaf, original));
            first.get_or_insert(self.leaf);
        }
        Entry::spanning(kind, first.unwrap_or(self.leaf), self.leaf, message.clone())
    }
}

/// The same message in the same place. The match stops short of it where it has no fingerprint, as bare reasoning has
/// none, or where it follows words of ours that had to be undone.
fn known_after(ledger: &Ledger, after: Reference, message: &Message) -> Option<Reference> {
    let json = |message: &Message| serde_json::from_str::<serde_json::Value>(message.raw()).ok();
    let is_same = |known: &Message| {
        known.provenance().host_id == message.provenance().host_id
            && known.speaker() == message.speaker()
            && is_alike(known, message)
            && (!message.fingerprints().is_empty() || json(known) == json(message))
    };
    let children = ledger.tree.candidates(ledger.index_of(after), Some(message));
    children
        .rev()
        .map(|at| &ledger.tree.steps()[at].entry)
        .find(|child| is_same(&child.message))
        .map(|child| child.last)
}

/// The true messages behind one that holds words of ours, as when a client edits something before a stub.
fn originals_behind(ledger: &Ledger, codec: &dyn Codec, message: &Message, ours: &Entry) -> Vec<Message> {
    if matches!(ours.kind, EntryKind::Stub | EntryKind::Recall) && ours.message.fingerprints() == message.fingerprints()
    {
        let shown = |source: &&Message| {
            source.results().all(|result| message.results().any(|stub| stub.call_id == result.call_id))
        };
        return ledger.sources(ours).into_iter().filter(shown).cloned().collect();
    }
    let undo = |((item, content), print): ((usize, &Item), _)| {
        let author = ledger.author_of(print)?;
        let whole = match content {
            Item::Result(stub) if author.kind == EntryKind::Stub => {
                let mut results = ledger.sources(author).into_iter().flat_map(Message::results);
                results.find(|result| result.call_id == stub.call_id)
            }
            _ if author.kind == EntryKind::Stub => return None,
            _ => None,
        };
        Some(whole.map_or(Edit::Remove { item }, |result| Edit::Replace { item, text: result.text.clone() }))
    };
    let edits: Vec<Edit> = identified_items(message).zip(message.fingerprints()).filter_map(undo).collect();
    codec.edit(message, &edits).into_iter().collect()
}
