//! What a request looks like if nothing is compacted.

use rustc_hash::FxHashMap;
use throughline_core::{Codec, Edit, Entry, EntryKind, Format, Item, Reference, Repair};
use throughline_policy::{Section, ToolNames, kit::clip};

use super::{client::has_slid, hidden::restore_hidden_rounds, inputs::Inputs};
use crate::{
    feedback::model::needs_reasoning_back,
    session::{
        align::is_alike,
        ledger::{Ledger, SentView, Step},
        preamble,
    },
};

/// A valid list that could be sent.
#[derive(Default)]
pub(super) struct Draft {
    pub entries: Vec<Entry>,
    /// The tokens of each entry.
    pub sizes: Vec<usize>,
    /// How many entries the previous view already has.
    pub inherited: usize,
    pub repairs: Vec<Repair>,
    pub capped: usize,
    pub recalled: usize,
    /// The leaf of the compaction that it is or extends.
    pub compacted_at: Option<Reference>,
    /// Whether it goes on from the previous view, so that what was measured for that holds.
    pub extends: bool,
    /// Whether it starts anew with a checkpoint, so that it shares nothing with the previous view.
    pub stands_alone: bool,
    /// Empty unless it is itself a compaction.
    pub sections: Vec<Section>,
}

impl Draft {
    pub fn tokens(&self) -> usize {
        self.sizes.iter().sum()
    }

    pub fn leaves_out(&self) -> bool {
        self.compacted_at.is_some() || self.entries.iter().any(|entry| entry.kind == EntryKind::Stub)
    }
}

fn checkpoint_of<'a>(mut entries: impl Iterator<Item = &'a Entry>) -> Option<Reference> {
    entries.find(|entry| entry.kind == EntryKind::Checkpoint).map(|entry| entry.last)
}

/// The index of the first entry that no request up to the original `sent_through` has carried.
pub(super) fn first_after(entries: &[Entry], sent_through: Option<Reference>) -> usize {
    entries.iter().rposition(|entry| Some(entry.first) <= sent_through).map_or(0, |last| last + 1)
}

/// The entries of the previous view that this request still has.
fn sent(inputs: &Inputs) -> Vec<&Entry> {
    let steps = inputs.previous().map(|view| inputs.ledger.steps_of(view)).unwrap_or_default();
    let entries = steps.into_iter().map(|step| &step.entry);
    let history = entries.skip_while(|entry| preamble::stands_for(&inputs.request.transcript, &entry.message));
    history.filter(|entry| Some(entry.last) <= inputs.sent_through()).collect()
}

/// The client's list, or where we last sent something else in its place, that and what came since.
pub(super) fn extension(inputs: &Inputs, cap: Option<usize>) -> Draft {
    let client_list = &inputs.aligned.client_list;
    let sent = sent(inputs);
    let client_is_ahead = checkpoint_of(client_list.iter()) > checkpoint_of(sent.iter().copied()) || has_slid(inputs);
    // Without a trigger, input that fits comes back as it is, whatever an earlier budget made of it.
    let goes_on = inputs.request.settings.trigger.is_some() || inputs.request.resumes();
    let binding = |view: &&SentView| goes_on || view.details.compacted_at.is_none();
    // What we wrote for a model that had the recovery tools must not reach one that lacks them.
    let has_tools = inputs.request.settings.tools != ToolNames::NONE;
    let suits = |view: &&SentView| has_tools || view.details.lacks_advice || inputs.request.resumes();
    let standing_in =
        inputs.previous().filter(|view| !view.details.verbatim && !client_is_ahead).filter(binding).filter(suits);
    let mut entries = match standing_in {
        Some(_) => {
            let branch = inputs.ledger.branch(inputs.aligned.leaf).map(|step| &step.entry);
            let since = branch.filter(|new| Some(new.last) > inputs.sent_through());
            as_the_client_has_them(sent.iter().copied().chain(since), client_list)
        }
        None => client_list.clone(),
    };
    let start = |entry: &Entry| (entry.first, entry.kind == EntryKind::Checkpoint);
    let extends = sent.first().map(|first| start(first)) == entries.first().map(start);
    let was_sent = standing_in.is_some() || inputs.previous().is_some_and(|view| view.details.verbatim);
    let first_new = first_after(&entries, inputs.sent_through().filter(|_| was_sent));
    restore_hidden_rounds(inputs, &mut entries, first_new);
    let compacted_at = match inputs.previous() {
        Some(view) if extends => view.details.compacted_at,
        _ => checkpoint_of(entries.iter()),
    };
    let may_stay = !inputs.request.settings.always_repair && inputs.request.to.is_none() && standing_in.is_none();
    let changes = |entry: &Entry| {
        entry.kind == EntryKind::Hidden || cap.is_some_and(|cap| cap_results(&mut entry.clone(), cap, inputs))
    };
    if inputs.request.resumes() || (may_stay && !entries[first_new..].iter().any(changes)) {
        let (inherited, sizes) = measure(inputs, &entries);
        return Draft { entries, sizes, inherited, compacted_at, extends, ..Draft::default() };
    }
    Draft { compacted_at, extends, ..finish(inputs, entries, first_new, cap, None) }
}

/// The draft of a list that starts anew. With `must_alternate`, user messages that have come to stand together are
/// joined.
pub(super) fn finish_anew(inputs: &Inputs, entries: Vec<Entry>, cap: Option<usize>, must_alternate: bool) -> Draft {
    let mut draft = finish(inputs, entries, 0, cap, Some(0));
    if must_alternate {
        draft.entries = with_users_joined(draft.entries, &*inputs.codec);
    }
    let has_joined = draft.entries.len() < draft.sizes.len();
    if has_joined {
        (draft.inherited, draft.sizes) = measure(inputs, &draft.entries);
    }
    Draft { compacted_at: Some(inputs.aligned.leaf), stands_alone: true, ..draft }
}

/// Whether the provider wants signed reasoning back although the history before it has changed.
fn keeps_reasoning(inputs: &Inputs) -> bool {
    let is_known_to = inputs.request.transcript.model.as_deref().is_some_and(needs_reasoning_back);
    (inputs.request.settings.keep_reasoning || is_known_to)
        && matches!(inputs.request.format(), Format::Anthropic | Format::Chat)
}

/// Caps the results from `first_new` on, makes the list valid, and measures it.
fn finish(
    inputs: &Inputs,
    mut entries: Vec<Entry>,
    first_new: usize,
    cap: Option<usize>,
    edited_from: Option<usize>,
) -> Draft {
    let codec = &*inputs.codec;
    let capped: Vec<usize> = (first_new..entries.len())
        .filter(|&at| cap.is_some_and(|cap| cap_results(&mut entries[at], cap, inputs)))
        .collect();
    let had_all_in_view = entries[..first_new].iter().all(|entry| entry.kind < EntryKind::Stub);
    let first_changed = match capped.first() {
        // The tools stand before every message.
        Some(_) if inputs.request.settings.adds_tools && had_all_in_view => Some(0),
        first => first.copied(),
    };
    let edited_from = edited_from.or(first_changed).filter(|_| !keeps_reasoning(inputs));
    let adapted = codec.adapt(entries, inputs.request.format(), edited_from);
    let (inherited, sizes) = measure(inputs, &adapted.entries);
    Draft {
        entries: adapted.entries,
        sizes,
        inherited,
        repairs: adapted.repairs,
        capped: capped.len(),
        ..Draft::default()
    }
}

/// How many entries the previous view already has, and the size of each.
fn measure(inputs: &Inputs, entries: &[Entry]) -> (usize, Vec<usize>) {
    let counter = &*inputs.counter;
    inputs.ledger.count_originals(entries, counter);
    let ledger: &Ledger = &inputs.ledger;
    let sent = inputs.previous().map(|view| ledger.steps_of(view)).unwrap_or_default();
    let same = |(step, entry): &(&&Step, &Entry)| {
        let known = &step.entry;
        (known.kind, known.first, known.last) == (entry.kind, entry.first, entry.last)
            && (entry.kind == EntryKind::Original || is_alike(&known.message, &entry.message))
    };
    let inherited = sent.iter().zip(entries).take_while(same).count();
    let size = |(at, entry): (usize, &Entry)| match sent.get(at) {
        Some(step) if at < inherited && entry.kind != EntryKind::Original => step.size(counter),
        _ => ledger.size_of(entry, counter),
    };
    (inherited, entries.iter().enumerate().map(size).collect())
}

/// The tokens of the list as the client sent it.
pub(super) fn incoming_tokens(inputs: &Inputs) -> usize {
    let (_, sizes) = measure(inputs, &inputs.aligned.client_list);
    sizes.iter().sum()
}

/// Takes the client's present copy of each untouched original, since its cache markers move from request to request.
pub(super) fn as_the_client_has_them<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    client_list: &'a [Entry],
) -> Vec<Entry> {
    let is_original = |entry: &&Entry| entry.kind == EntryKind::Original;
    let present: FxHashMap<Reference, &Entry> =
        client_list.iter().filter(is_original).map(|entry| (entry.last, entry)).collect();
    entries
        .map(|entry| {
            Some(entry).filter(is_original).and_then(|_| present.get(&entry.last).copied()).unwrap_or(entry).clone()
        })
        .collect()
}

fn with_users_joined(entries: Vec<Entry>, codec: &dyn Codec) -> Vec<Entry> {
    let mut joined: Vec<Entry> = Vec::with_capacity(entries.len());
    for entry in entries {
        if let Some(last) = joined.last_mut()
            && let Some(message) = codec.join(&last.message, &entry.message)
        {
            *last = last.merged(&entry, message);
            // It spans the originals between the two, which it does not hold.
            last.kind = last.kind.max(EntryKind::Stub);
        } else {
            joined.push(entry);
        }
    }
    joined
}

/// Cuts each result that is longer than `cap` characters, and says whether there was one.
fn cap_results(entry: &mut Entry, cap: usize, inputs: &Inputs) -> bool {
    let cut = |(item, content): (usize, &Item)| {
        let Item::Result(result) = content else { return None };
        // Half of a list of tools is no list.
        if entry.message.effects().directives.iter().any(|directive| directive.item == Some(item)) {
            return None;
        }
        let (bytes, _) = (result.text.len() > cap).then(|| result.text.char_indices().nth(cap))??;
        Some(Edit::Replace { item, text: clip(&result.text, bytes, entry.last, &inputs.request.settings.tools)? })
    };
    // A stub is already as short as its policy wanted, and its own reference must stay in view.
    if entry.kind > EntryKind::Edited {
        return false;
    }
    let edits: Vec<Edit> = entry.message.items().iter().enumerate().filter_map(cut).collect();
    let Some(message) = (!edits.is_empty()).then(|| inputs.codec.edit(&entry.message, &edits)).flatten() else {
        return false;
    };
    entry.kind = EntryKind::Stub;
    entry.message = message;
    true
}
