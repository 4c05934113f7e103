//! Finds where a list whose start was trimmed lies within a known one.

use std::cell::LazyCell;

use throughline_core::{Fingerprint, Message};

use super::{
    cursor::{Incoming, Position},
    matching::{Match, can_end},
};
use crate::session::ledger::Step;

/// The longest run within `path` that the list starts with; of equal ones, the latest. It may begin within a step,
/// since a client trims its own messages before it merges them.
pub(super) fn overlap<'a>(path: &[&'a Step], incoming: &Incoming<'_>) -> Option<Match<'a>> {
    let prints = |step: &'a Step| step.entry.message.fingerprints();
    let has_id = |message: &Message| message.provenance().host_id.is_some();
    // Equal items say nothing where ids can differ, but then the first id leaves only one start to try.
    let ids_can_differ =
        incoming.messages.first().is_some_and(has_id) && path.iter().any(|step| has_id(&step.entry.message));
    let can_leap = !ids_can_differ && incoming.is_loose();
    let items = LazyCell::new(|| Items::of(path, incoming));
    let mut best = None;
    for (start, &first) in path.iter().enumerate() {
        for skipped in 0..prints(first).len() {
            let Some(mut at) = incoming.past_rest(Position::default(), &first.entry.message, skipped) else { continue };
            let certain =
                skipped == 0 && (first.is_derived || (has_id(&first.entry.message) && has_id(&incoming.messages[0])));
            let mut last = start;
            if can_leap && let Some((step, unit)) = items.last_equal_step(start, skipped) {
                last = step;
                at = Position { unit, offset: 0 };
            }
            loop {
                let is_run = certain || (last > start && incoming.messages_begun(at) > 1);
                if is_run && can_end(path[last], at) {
                    best = best.max(Some((at, start, skipped, last)));
                }
                last += 1;
                let Some(end) = path.get(last).and_then(|step| incoming.past(at, &step.entry.message)) else { break };
                at = end;
            }
        }
    }
    best.map(|(end, start, skipped, last)| Match { steps: path[start..=last].to_vec(), skipped, end, is_trimmed: true })
}

/// A path as a row of items. In a history that repeats itself every start matches, and walking each would be quadratic.
struct Items {
    /// The index of each step's first item, then the number of items.
    starts: Vec<usize>,
    /// From each item on, how many equal the start of the incoming list.
    equal: Vec<usize>,
}

impl Items {
    fn of(path: &[&Step], incoming: &Incoming<'_>) -> Self {
        // `None` parts the two rows, so that no run reaches from one into the other.
        let mut row: Vec<Option<Fingerprint>> = incoming.prints().map(Some).chain([None]).collect();
        let offset = row.len();
        let mut starts = vec![0];
        for step in path {
            row.extend(step.entry.message.fingerprints().iter().copied().map(Some));
            starts.push(row.len() - offset);
        }
        Self { starts, equal: common_prefixes(&row).split_off(offset) }
    }

    /// The last step with items up to whose end all equal the list's, and how many items that makes.
    fn last_equal_step(&self, start: usize, skipped: usize) -> Option<(usize, usize)> {
        let first = self.starts[start] + skipped;
        let end = self.starts[self.starts.partition_point(|&item| item <= first + self.equal[first]) - 1];
        (end > first).then(|| (self.starts.partition_point(|&item| item < end) - 1, end - first))
    }
}

/// For each place but the first, how many values from there equal the row's start (the Z-algorithm).
fn common_prefixes<T: PartialEq>(row: &[T]) -> Vec<usize> {
    let mut lengths = vec![0; row.len()];
    let mut window = 0..0;
    for at in 1..row.len() {
        let known = if at < window.end { lengths[at - window.start].min(window.end - at) } else { 0 };
        lengths[at] = known + row[known..].iter().zip(&row[at + known..]).take_while(|(a, b)| a == b).count();
        if at + lengths[at] > window.end {
            window = at..at + lengths[at];
        }
    }
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_prefixes_agree_with_comparing_each_place() {
        for bits in 0..1_u32 << 10 {
            let row: Vec<_> = (0..10).map(|bit| bits >> bit & 1).collect();
            let compared = (1..10).map(|at| row.iter().zip(&row[at..]).take_while(|(a, b)| a == b).count());
            assert_eq!(common_prefixes(&row)[1..], compared.collect::<Vec<_>>());
        }
    }
}
