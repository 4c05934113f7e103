//! Puts a whole transcript into a ledger.

use throughline_core::{Abandoned, Codec, Entry, Reference, Transcript};

use crate::{
    Address, Matching,
    archive::records,
    session::{
        align::{Aligned, Start, align, holds_providers_summary, marks_to_keep},
        ledger::{Ledger, NewView, ViewDetails},
        preamble,
    },
};

pub(crate) const FOREIGN_CHECKPOINT: &str =
    "the history holds a checkpoint that this session's archive never made; it is kept as ordinary text";

/// Archives what is new, rewound branches and instructions included. With `after`, the messages follow that original.
pub(crate) fn intake(
    ledger: &mut Ledger,
    codec: &dyn Codec,
    transcript: &Transcript,
    address: &Address,
    after: Option<Reference>,
) -> Aligned {
    let newest = ledger.session.newest;
    let version = preamble::key(&transcript.preamble).filter(|key| ledger.session.preamble.as_ref() != Some(key));
    let has_new_summary = version.is_some() && transcript.preamble.instructions.iter().any(holds_providers_summary);
    let start = match after {
        Some(after) => Start::After(after),
        None if transcript.host.is_some() => Start::Log,
        None if has_new_summary => Start::AfterProvidersSummary,
        None => Start::Request,
    };
    let matching = address.matching_for(transcript);
    let mut aligned = align(ledger, codec, &transcript.messages, start, matching);
    if let Some(resumed) = aligned.resumed {
        // The list matches no branch, so its next version is known by this view.
        let details = ViewDetails::of_resumed(resumed, &aligned.client_list, ledger.session.updated);
        let Aligned { client_list: entries, leaf, .. } = &aligned;
        ledger.add_view(NewView {
            parent: None,
            inherited: 0,
            entries,
            leaf: *leaf,
            format: transcript.format,
            details,
        });
    }
    let is_named = address.names(transcript).1.is_some();
    if !is_named || transcript.host.is_some() {
        aligned.slid_out = None;
    }
    // A named list that must be whole has lost what it stops short of. Any other prefix alone changes nothing.
    if is_named && matches!(matching, Matching::Strict | Matching::Sliding) && !transcript.messages.is_empty() {
        ledger.session.leaf = aligned.leaf;
    }
    if ledger.session.newest > newest || ledger.session.revision == 0 && !transcript.messages.is_empty() {
        ledger.session.leaf = aligned.leaf;
        if after.is_none() {
            let known = aligned.client_list.iter().take_while(|entry| entry.last <= newest).count();
            ledger.add_marks(marks_to_keep(&transcript.messages, known));
        }
    }
    add_abandoned(ledger, codec, &transcript.abandoned, after.unwrap_or_default(), &aligned, matching);
    if let Some(key) = version {
        ledger.add_record(preamble::record(&key, &transcript.preamble));
        ledger.session.preamble = Some(key);
    }
    if let (host, Some(id)) = address.names(transcript)
        && id != ledger.session.key.id
        && after.is_none()
    {
        // Once this session is forgotten, the log would go under its own name.
        ledger.add_record(records::record(format!("{}{id}", records::JOINED_LOGS), &address.key(host, id)));
    }
    let session = &mut ledger.session;
    session.is_unnamed |= session.revision == 0 && !is_named;
    let folder = transcript.folder.clone().or_else(|| address.project.clone());
    session.project = if is_named {
        // The first folder stays: an agent that changes into a subfolder still works on the same project.
        session.project.take().or(folder)
    } else {
        // Conversations that start alike share this session, and none may get the pins of another's project.
        folder
    };
    session.branch = transcript.branch.clone().or(session.branch.take());
    aligned
}

/// Archives a log's rewound branches. Its current one follows the original `start`.
fn add_abandoned(
    ledger: &mut Ledger,
    codec: &dyn Codec,
    branches: &[Abandoned],
    start: Reference,
    current: &Aligned,
    matching: Matching,
) {
    // A branch that leaves another comes before that one in the list, and must be archived after it.
    let (outer, inner): (Vec<_>, Vec<_>) = (0..branches.len()).partition(|&at| branches[at].leaves.is_none());
    let mut forks = vec![start; branches.len()];
    let mut archived: Vec<Vec<Entry>> = vec![Vec::new(); branches.len()];
    for at in outer.into_iter().chain(inner.into_iter().rev()) {
        let Abandoned { after, leaves, messages, .. } = &branches[at];
        let first = leaves.and_then(|left| forks.get(left)).copied().unwrap_or(start);
        let entries = leaves.and_then(|left| archived.get(left)).unwrap_or(&current.client_list);
        let fork = after.checked_sub(1).and_then(|last| entries.get(last)).map_or(first, |entry| entry.last);
        // Unless the session's own branch is the log's, it may hold these messages in another form.
        let place = if ledger.session.leaf == current.leaf { Start::Beside(fork) } else { Start::After(fork) };
        let entries = align(ledger, codec, messages, place, matching).client_list;
        // A log that says it was rewound moves the branch, though it brings nothing new.
        if entries.iter().any(|entry| entry.last == ledger.session.leaf && entry.last > fork) {
            ledger.session.leaf = current.leaf;
        }
        forks[at] = fork;
        archived[at] = entries;
    }
}
