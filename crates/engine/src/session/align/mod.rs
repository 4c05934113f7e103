//! Finds what an incoming list shares with the archive, and appends only the rest.

mod cursor;
mod marks;
mod matching;
mod merge;
mod overlap;
mod resume;

use cursor::{Incoming, Position, identified_items};
pub(crate) use marks::{marks_to_find, marks_to_keep, name_of};
use matching::Match;
use merge::Merge;
pub(crate) use resume::holds_providers_summary;
use throughline_core::{Codec, Edit, Entry, EntryKind, Item, Message, Reference};

use crate::session::ledger::{Ledger, Step};

/// An incoming list, placed in the archive.
pub(crate) struct Aligned {
    /// Each incoming message, with the originals that it stands for.
    pub client_list: Vec<Entry>,
    /// The original that the list ends on.
    pub leaf: Reference,
    /// Whether it brought a checkpoint that this session never made.
    pub foreign_checkpoint: bool,
    /// Set where the client has just put its own summary in place of the history up to this original.
    pub client_compacted: Option<Reference>,
    /// Whether it changed an early message and kept the later ones, which are therefore archived again.
    pub rewrites: bool,
}

/// What is known of a list's place before it is compared.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// It follows this original.
    After(Reference),
    /// It is a whole log, which marks its host's compactions itself.
    Log,
    /// It is a request, which the client may have compacted.
    Request,
    /// It is a request whose instructions have changed, and hold a provider's own summary.
    AfterProvidersSummary,
}

/// If the list continues this session and does not merely start like it: how many of its items are known, and whether
/// they reach the end of the current branch.
pub(crate) fn continuation(ledger: &Ledger, messages: &[Message]) -> Option<(usize, bool)> {
    let incoming = Incoming::new(messages);
    let matched = matching::longest(ledger, &incoming);
    let reaches_leaf = matched.covers() == Some(ledger.session.leaf);
    let is_summarized =
        || holds_newest_reply(ledger, messages) && resume::summarizing(ledger, &incoming, &matched).is_some();
    (reaches_leaf || matched.is_telling() || is_summarized()).then_some((matched.end.unit, reaches_leaf))
}

/// Whether a list has the newest reply of the session's current branch, wherever that stands.
pub(crate) fn holds_newest_reply(ledger: &Ledger, messages: &[Message]) -> bool {
    resume::end_of_kept(ledger, messages).is_some()
}

/// Aligns a list and appends what is new.
pub(crate) fn align(ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message], start: Start) -> Aligned {
    let incoming = Incoming::new(messages);
    let (matched, after) = match start {
        Start::After(after) => (matching::following(ledger, &incoming, after), after),
        _ => (matching::longest(ledger, &incoming), Reference::default()),
    };
    let leaves_branch = ledger.replies().next().is_some_and(|reply| !matched.reaches(ledger, reply.last));
    let summarizing = match start {
        Start::AfterProvidersSummary if leaves_branch && !matched.is_telling() => {
            Some(resume::end_of_kept(ledger, messages).unwrap_or(0))
        }
        Start::Request | Start::AfterProvidersSummary if leaves_branch => {
            resume::summarizing(ledger, &incoming, &matched)
        }
        _ => None,
    };
    if let Some(summarizing) = summarizing {
        return resume::align(ledger, codec, messages, summarizing);
    }
    let reached = matched.covers().unwrap_or(after);
    if matches!(start, Start::Log | Start::After(_))
        && !incoming.is_end(matched.end)
        && reached != ledger.session.leaf
        && let Some(merge) = Merge::of(ledger, messages, after)
        && merge.messages() > incoming.message_at(matched.end)
    {
        return merge.apply(ledger, codec, messages, after);
    }

    let mut aligned = Aligned::after(reached);
    aligned.client_list = client_list(&incoming, &matched, after);
    aligned.rewrites = leaves_branch && holds_newest_reply(ledger, &messages[incoming.message_at(matched.end)..]);
    let end = matched.end;
    if !incoming.is_between_messages(end)
        && let Some(begun) = aligned.client_list.pop()
    {
        let rest = remainder(&incoming, end, codec).map(|rest| aligned.take(ledger, codec, &rest));
        aligned.client_list.push(rest.map_or(begun.clone(), |rest| begun.merged(&rest, begun.message.clone())));
    }
    for message in &messages[aligned.client_list.len()..] {
        let entry = aligned.take(ledger, codec, message);
        aligned.client_list.push(entry);
    }
    aligned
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
        Self { client_list: Vec::new(), leaf, foreign_checkpoint: false, client_compacted: None, rewrites: false }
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
            && is_alike(known, message)
            && (!message.fingerprints().is_empty() || json(known) == json(message))
    };
    let children = ledger.tree.children(ledger.index_of(after)).iter().map(|&at| &ledger.tree.steps()[at].entry);
    children.rev().find(|child| is_same(&child.message)).map(|child| child.last)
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
