//! The newest messages that no excerpt can stand for, and the room that they need.

use throughline_core::{Original, Reference, Role};
use throughline_policy::Brief;

/// Lets what came after the note stay whole, or else what came after the newest reply, which the model has not read.
/// The brief's budget grows for that, up to `ceiling`.
pub(super) fn make_room(brief: &mut Brief<'_>, note_reaches: Option<Reference>, ceiling: usize) {
    let history = brief.history;
    let after_note = note_reaches.map(|last| history.partition_point(|original| original.reference <= last));
    let unread = history.iter().rposition(|original| original.message.role() == Role::Assistant).map(|reply| reply + 1);
    for from in [after_note, unread].into_iter().flatten().filter(|&from| from < history.len()) {
        let tokens = tokens_with_calls(history, from);
        // The rest keeps most of the usual room if it can, and a quarter of all the room in any case.
        let least = tokens + tokens / 3;
        if least <= ceiling {
            brief.budget = (tokens + brief.budget / 5 * 4).max(least).clamp(brief.budget, ceiling);
            brief.whole_from = Some(from);
            return;
        }
    }
}

/// The size of the messages from an index on, and of the reply before them, whose calls they may answer.
fn tokens_with_calls(history: &[Original], from: usize) -> usize {
    let reply = history[..from].iter().rev().take_while(|original| original.message.role() == Role::Assistant);
    reply.chain(&history[from..]).map(|original| original.tokens).sum()
}
