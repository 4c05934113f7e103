//! Choosing excerpts: again and again, the piece that adds the most for its tokens, with all that it needs.

use std::{cmp::Reverse, collections::BinaryHeap};

use rustc_hash::FxHashMap;
use throughline_core::{Origin, TokenCounter};

use super::{
    board::Board,
    entries::Entries,
    needs::Needs,
    words::{self, Term},
    worth::Worth,
};

/// A label, such as `[#123 assistant]`.
const LABEL_TOKENS: usize = 5;
/// The search ends once this many pieces in a row were too large for what is left.
const MAX_MISFITS: usize = 64;
const MAX_BUNDLE: usize = 12;
const PAIR_BITS: usize = 1 << 22;

/// The words, and pairs of words, that are in view.
pub(super) struct Seen {
    terms: Vec<bool>,
    pairs: Vec<u64>,
}

impl Seen {
    pub fn of(text: &str) -> Self {
        let mut seen = Self { terms: vec![false; Term::SLOTS], pairs: vec![0; PAIR_BITS / 64] };
        let mut terms = Vec::new();
        for line in text.lines() {
            terms.clear();
            words::scan(line, &mut terms);
            seen.add(&terms);
        }
        seen
    }

    fn add(&mut self, terms: &[Term]) {
        for (term, pair) in pairs(terms) {
            self.terms[term.slot()] = true;
            self.pairs[pair / 64] |= 1 << (pair % 64);
        }
    }

    fn has_pair(&self, pair: usize) -> bool {
        self.pairs[pair / 64] >> (pair % 64) & 1 == 1
    }
}

/// Each term, and the bit for it with its neighbour.
fn pairs(terms: &[Term]) -> impl Iterator<Item = (Term, usize)> {
    (0..terms.len()).map(|at| {
        let first = at.saturating_sub(1);
        (terms[at], terms[first].then(terms[(first + 1).min(terms.len() - 1)]).bit(PAIR_BITS))
    })
}

pub(super) struct Chooser<'a> {
    board: &'a Board<'a>,
    entries: &'a Entries<'a>,
    counter: &'a dyn TokenCounter,
    worth: &'a Worth,
    needs: Needs<'a>,
    seen: Seen,
    /// For each piece that was looked at closely, its tokens and its revision.
    examined: FxHashMap<usize, (usize, Option<usize>)>,
    is_chosen: Vec<bool>,
    /// For each source, how many of its pieces are chosen.
    taken: Vec<u32>,
    /// The pieces that were chosen together, with their tokens, best first.
    pub bundles: Vec<(Vec<usize>, usize)>,
    pub tokens: usize,
}

impl<'a> Chooser<'a> {
    pub fn new(
        board: &'a Board<'a>,
        entries: &'a Entries<'a>,
        worth: &'a Worth,
        seen: Seen,
        counter: &'a dyn TokenCounter,
    ) -> Self {
        let (is_chosen, taken) = (vec![false; board.pieces()], vec![0; board.folded]);
        let (needs, examined) = (Needs::new(board), FxHashMap::default());
        Self { board, entries, counter, worth, needs, seen, examined, is_chosen, taken, bundles: Vec::new(), tokens: 0 }
    }

    /// Chooses among the pieces that are `wanted`, until all that is chosen takes `room` tokens.
    pub fn fill(&mut self, room: usize, wanted: impl Fn(usize) -> bool) {
        // A key is a piece's worth for each token when it was last looked at. Positive floats order as their bits do.
        let candidates =
            (0..self.board.pieces()).filter(|&id| wanted(id) && self.worth.of[id] > 0.0 && !self.is_chosen[id]);
        let mut queue: BinaryHeap<_> =
            candidates.map(|id| ((self.gain(id) / self.estimate(id)).to_bits(), id)).collect();
        let mut waiting: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        let (mut bundle, mut misfits) = (Vec::new(), 0);
        while let Some((key, id)) = queue.pop().filter(|_| misfits < MAX_MISFITS) {
            if self.is_chosen[id] || (f32::from_bits(key) < k!(FLOOR, 0.01) && !self.worth.is_typed[id]) {
                continue;
            }
            let rival = queue.peek().map_or(0, |&(key, _)| key);
            let mut density = self.bundle(id, &mut bundle);
            while density >= rival && self.examine(&bundle) {
                density = self.bundle(id, &mut bundle);
            }
            let entry = self.board.entry(self.board.owner(id));
            if density < rival.min(key) {
                queue.push((density, id));
                if bundle.len() > 1 || self.taken[entry] == 0 {
                    waiting.entry(entry).or_default().push(id);
                }
                continue;
            }
            while self.examine(&bundle) {
                self.bundle(id, &mut bundle);
            }
            if !self.take(&bundle, room) {
                misfits += 1;
                continue;
            }
            misfits = 0;
            // Its label and heading are now paid for, which makes its neighbours cheaper.
            let mut neighbours = waiting.remove(&entry).unwrap_or_default();
            neighbours.sort_unstable_by_key(|&id| Reverse(id));
            neighbours.dedup();
            queue.extend(neighbours.into_iter().map(|id| ((self.gain(id) / self.estimate(id)).to_bits(), id)));
        }
    }

    /// Gathers a piece and what it needs, and gives the key for them together.
    fn bundle(&self, id: usize, bundle: &mut Vec<usize>) -> u32 {
        bundle.clear();
        bundle.push(id);
        let mut at = 0;
        while let Some(&member) = bundle.get(at) {
            let revision =
                self.examined.get(&member).and_then(|(_, revision)| *revision).filter(|_| bundle.len() < MAX_BUNDLE);
            for needed in self.needs.context(member).into_iter().chain([revision]).flatten() {
                if !self.is_chosen[needed] && !bundle.contains(&needed) {
                    bundle.push(needed);
                }
            }
            at += 1;
        }
        // Context is shared by the neighbours that may follow, so the first of them bears only a part of it.
        let context = bundle[1..].iter().map(|&id| self.estimate(id)).sum::<f32>() + self.labels(bundle) as f32;
        let context_gain = bundle[1..].iter().map(|&id| self.gain(id)).sum::<f32>();
        let share = k!(CONTEXT, 0.6);
        let (gain, cost) = (self.gain(id), self.estimate(id));
        ((gain + share * context_gain) / (cost + share * context)).min(gain / cost).to_bits()
    }

    /// Counts and looks up what was only estimated, and says whether there was any.
    fn examine(&mut self, bundle: &[usize]) -> bool {
        let known = self.examined.len();
        for &id in bundle {
            let closely = || (self.counter.count(&self.entries.text(id)) + 1, self.needs.revision(id));
            self.examined.entry(id).or_insert_with(closely);
        }
        self.examined.len() > known
    }

    fn take(&mut self, bundle: &[usize], room: usize) -> bool {
        let tokens = bundle.iter().map(|id| self.examined[id].0).sum::<usize>() + self.labels(bundle);
        if self.tokens + tokens > room {
            return false;
        }
        for &id in bundle {
            self.is_chosen[id] = true;
            self.taken[self.board.owner(id)] += 1;
            self.seen.add(self.board.terms(id));
        }
        self.tokens += tokens;
        self.bundles.push((bundle.to_vec(), tokens));
        true
    }

    fn labels(&self, bundle: &[usize]) -> usize {
        let entry = |id: usize| self.board.entry(self.board.owner(id));
        let opens = |(at, &id): (usize, &usize)| {
            self.taken[entry(id)] == 0 && bundle[..at].iter().all(|&other| entry(other) != entry(id))
        };
        bundle.iter().enumerate().filter(|member| opens(*member)).count() * LABEL_TOKENS
    }

    fn estimate(&self, id: usize) -> f32 {
        let guess = || self.board.terms(id).len().max(self.board.text(id).len() / 6) + 1;
        self.examined.get(&id).map_or_else(guess, |(tokens, _)| *tokens) as f32 + k!(PIECE, 1.0)
    }

    /// What a piece adds to what is in view.
    fn gain(&self, id: usize) -> f32 {
        let (board, is_typed) = (self.board, self.worth.is_typed[id]);
        let is_traffic = !matches!(board.source(id).origin(), Origin::User | Origin::Assistant);
        let (mut news, mut values) = (0.0, 0);
        for (term, pair) in pairs(board.terms(id)) {
            let novelty = match (self.seen.has_pair(pair), self.seen.terms[term.slot()]) {
                (true, _) if is_typed => 0.1,
                (true, _) => k!(SEEN_PAIR, 0.05),
                (false, true) => k!(SEEN_TERM, 0.5),
                (false, false) => 1.0,
            };
            values += usize::from(term.is_value());
            let kind = match term.is_value() {
                true if values > 3 => k!(MORE_VALUES, 0.3),
                true => k!(VALUE, 1.5),
                false if is_traffic && !board.is_spoken(term) => k!(UNSPOKEN, 0.8),
                false => 1.0,
            };
            news += board.rarity(term) * novelty * kind;
        }
        let crowding = if is_traffic { 1.0 + k!(CROWD, 0.1) * self.taken[board.owner(id)] as f32 } else { 1.0 };
        self.worth.of[id] * (news + 0.001).powf(k!(NEWS_POW, 1.0)) / crowding
    }
}
