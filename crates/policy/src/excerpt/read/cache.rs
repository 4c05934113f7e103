//! What was read of a history is remembered until its next compaction.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use throughline_core::{Call, Item, Message, Original, Place, lock};

use super::{Passage, read};
use crate::{Brief, Cues, excerpt::tuning, kit::Outline};

/// The passages of one message.
pub(crate) type Passages = Arc<[Passage]>;

/// The passages of the branch that was last planned.
#[derive(Debug, Default)]
pub(crate) struct PassageCache(Mutex<Cached>);

#[derive(Debug, Default)]
struct Cached {
    cues: Cues,
    messages: Vec<(Message, Passages)>,
    /// How many of them were beyond the horizon.
    thinned: usize,
    memory: usize,
}

impl PassageCache {
    pub(crate) fn memory(&self) -> usize {
        lock(&self.0).memory
    }

    /// The passages of each message. Only those after the part that is unchanged are read, and those that have
    /// crossed the horizon.
    pub(crate) fn of(&self, outline: &Outline<'_>) -> Vec<Passages> {
        let Brief { history, cues, .. } = outline.brief;
        // The lock is not held while rayon runs, since a waiting thread of its pool may take up another plan.
        let cached = std::mem::take(&mut *lock(&self.0));
        let mut messages = if cached.cues == *cues { cached.messages } else { Vec::new() };
        let unchanged = messages.iter().zip(history).take_while(|((known, _), new)| reads_alike(known, &new.message));
        messages.truncate(unchanged.count());

        let exchanges = outline.pairing.exchanges.iter().filter_map(|pair| Some((pair.result?, pair.call)));
        let calls: FxHashMap<_, _> = exchanges.map(|(result, call)| ((result.message, result.item), call)).collect();
        let thinned = messages_beyond_horizon(&outline.brief);
        let read_at = |index: usize| {
            let call_of = |item: usize| call_at(history, *calls.get(&(index, item))?);
            let mut passages = read(&history[index].message, call_of, cues);
            if index < thinned {
                passages.iter_mut().for_each(Passage::thin);
            }
            (history[index].message.clone(), Passages::from(passages))
        };
        let crossed = messages.par_iter_mut().enumerate().take(thinned.max(cached.thinned));
        crossed.skip(thinned.min(cached.thinned)).for_each(|(index, known)| *known = read_at(index));
        messages.par_extend((messages.len()..history.len()).into_par_iter().map(read_at));

        let passages = messages.iter().map(|(_, passages)| Arc::clone(passages)).collect();
        let memory = messages.iter().flat_map(|(_, passages)| passages.iter()).map(Passage::memory).sum();
        *lock(&self.0) = Cached { cues: cues.clone(), messages, thinned, memory };
        passages
    }
}

fn reads_alike(one: &Message, other: &Message) -> bool {
    one == other && one.provenance().injected == other.provenance().injected && one.items().len() == other.items().len()
}

fn call_at(history: &[Original], place: Place) -> Option<&Call> {
    match history[place.message].message.items().get(place.item)? {
        Item::Call(call) => Some(call),
        _ => None,
    }
}

/// Far back in a very long history, what tools were given and printed has faded too much to be chosen. Leaving it out
/// bounds a compaction's time and memory. A search still finds it.
fn messages_beyond_horizon(brief: &Brief<'_>) -> usize {
    // A focus can make anything worth choosing.
    if brief.focus.is_some() {
        return 0;
    }
    let reach = brief.budget.saturating_mul(tuning::HORIZON_BUDGETS).max(tuning::HORIZON_TOKENS);
    let mut tokens_after = 0;
    let last_beyond = brief.history.iter().rposition(|original| {
        let is_beyond = tokens_after > reach;
        tokens_after += original.tokens;
        is_beyond
    });
    last_beyond.map_or(0, |last| last + 1)
}
