//! Far back in a very long history, what tools were given and printed has faded too much to be chosen. Leaving it out
//! bounds a compaction's time and memory. A search still finds it.

use crate::Brief;

/// The horizon is this many tokens back, or this many budgets if that is further.
const TOKENS: usize = 1_000_000;
const BUDGETS: usize = 20;

/// How many messages lie beyond it.
pub(super) fn messages_beyond(brief: &Brief<'_>) -> usize {
    // A focus can make anything worth choosing.
    if brief.focus.is_some() {
        return 0;
    }
    let reach = brief.budget.saturating_mul(BUDGETS).max(TOKENS);
    let mut tokens_after = 0;
    let last_beyond = brief.history.iter().rposition(|original| {
        let is_beyond = tokens_after > reach;
        tokens_after += original.tokens;
        is_beyond
    });
    last_beyond.map_or(0, |last| last + 1)
}
