//! Puts a whole transcript into a ledger.

use throughline_core::{Codec, Reference, Transcript};

use crate::{
    Address,
    align::{Aligned, align, marks_to_keep},
    ledger::Ledger,
    preamble,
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
    let aligned = align(ledger, codec, &transcript.messages, after);
    // A prefix alone changes nothing.
    if ledger.session.newest > newest || ledger.session.revision == 0 && !transcript.messages.is_empty() {
        ledger.session.leaf = aligned.leaf;
        if after.is_none() {
            let known = aligned.mirror.iter().take_while(|entry| entry.last <= newest).count();
            ledger.add_marks(marks_to_keep(&transcript.messages, known));
        }
    }
    for abandoned in &transcript.abandoned {
        let before = abandoned.after.checked_sub(1).and_then(|last| aligned.mirror.get(last));
        let fork = before.map_or(after.unwrap_or_default(), |entry| entry.last);
        let left = align(ledger, codec, &abandoned.messages, Some(fork));
        // A log that says it was rewound moves the branch, though it brings nothing new.
        if left.mirror.iter().any(|entry| entry.last == ledger.session.leaf && entry.last > fork) {
            ledger.session.leaf = aligned.leaf;
        }
    }
    let version = preamble::key(&transcript.preamble);
    if let Some(key) = version.filter(|key| ledger.session.preamble.as_ref() != Some(key)) {
        ledger.add_record(preamble::record(&key, &transcript.preamble));
        ledger.session.preamble = Some(key);
    }
    let session = &mut ledger.session;
    // The first folder stays: an agent that changes into a subfolder still works on the same project.
    session.project = session.project.take().or_else(|| transcript.folder.clone()).or_else(|| address.project.clone());
    session.branch = transcript.branch.clone().or(session.branch.take());
    aligned
}
