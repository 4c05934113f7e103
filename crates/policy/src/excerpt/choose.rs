//! Choosing excerpts: again and again, the piece that adds the most for its tokens, with all that it needs.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use throughline_core::TokenCounter;

use super::{board::Board, entries::Entries, needs::Needs, seen::Seen, words::Traits};

/// A label, such as `[#123 assistant]`.
const LABEL_TOKENS: usize = 5;
/// Context is shared by the neighbours that may follow, so the first of them bears only this part of it.
const CONTEXT_SHARE: f32 = 0.6;
/// Room is better left empty than spent on less than this for each token.
const LEAST_DENSITY: f32 = 0.01;
/// A fresh key that is at least this share of the next one is taken, which saves most second looks.
const NEAR_ENOUGH: f32 = 0.8;
/// A piece that needs more than this many others is left out.
const MAX_BUNDLE: usize = 48;
const REMARK_BYTES: usize = 2_000;
/// The search ends once this many pieces in a row were too large for what is left.
const MAX_MISFITS: usize = 32;
/// The fewest candidates that are looked at. More room admits more.
const MIN_CANDIDATES: usize = 2_000;

/// Pieces that were chosen together.
pub(super) struct Bundle {
    pub pieces: Vec<usize>,
    pub tokens: usize,
}

/// What makes a piece cheaper once it is paid for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Context {
    Piece(usize),
    Label(usize),
}

#[derive(Clone, Copy)]
struct Examined {
    tokens: usize,
    revision: Option<usize>,
}

pub(super) struct Chooser<'a> {
    board: &'a Board<'a>,
    entries: &'a Entries<'a>,
    counter: &'a dyn TokenCounter,
    worth: &'a [f32],
    needs: Needs<'a>,
    seen: Seen,
    /// Only what is about to be chosen is counted and looked up.
    examined: FxHashMap<usize, Examined>,
    is_chosen: Vec<bool>,
    /// For each source, whether it has a label.
    is_labelled: Vec<bool>,
    tokens: usize,
    /// What is chosen, best first.
    pub bundles: Vec<Bundle>,
}

impl<'a> Chooser<'a> {
    pub fn new(
        board: &'a Board<'a>,
        entries: &'a Entries<'a>,
        worth: &'a [f32],
        seen: Seen,
        counter: &'a dyn TokenCounter,
    ) -> Self {
        let (is_chosen, is_labelled) = (vec![false; board.pieces()], vec![false; board.folded]);
        let (needs, examined) = (Needs::new(board), FxHashMap::default());
        Self {
            board,
            entries,
            counter,
            worth,
            needs,
            seen,
            examined,
            is_chosen,
            is_labelled,
            tokens: 0,
            bundles: Vec::new(),
        }
    }

    /// Chooses among the pieces that are `wanted`, until all that is chosen takes `room` tokens.
    pub fn fill(&mut self, room: usize, wanted: impl Fn(usize) -> bool) {
        let mut candidates: Vec<_> =
            (0..self.worth.len()).filter(|&id| self.worth[id] > 0.0 && !self.is_chosen[id] && wanted(id)).collect();
        let most = MIN_CANDIDATES + room / 7;
        if candidates.len() > most {
            candidates.select_nth_unstable_by(most, |&a, &b| self.worth[b].total_cmp(&self.worth[a]).then(b.cmp(&a)));
            candidates.truncate(most);
        }
        // A key is a piece's gain for each token when it was last looked at. Gains only fall, so a piece whose fresh key
        // still comes near the next one is as good as the best.
        let mut queue: BinaryHeap<_> = candidates.into_iter().map(|id| (self.key(&[id], 0), id)).collect();
        let mut waiting: FxHashMap<Context, Vec<usize>> = FxHashMap::default();
        let (mut bundle, mut misfits) = (Vec::new(), 0);
        while misfits < MAX_MISFITS
            && let Some((old_key, id)) = queue.pop()
        {
            let is_junk = old_key < LEAST_DENSITY.to_bits() && !self.is_remark(id);
            if self.is_chosen[id] || is_junk {
                continue;
            }
            let rival = queue.peek().map_or(0, |&(key, _)| (f32::from_bits(key) * NEAR_ENOUGH).to_bits());
            let (key, labels) = loop {
                self.gather(id, &mut bundle);
                let labels = self.labels(&bundle);
                let key = self.key(&bundle, labels.len());
                if key < rival || bundle.len() > MAX_BUNDLE || !self.examine(&bundle) {
                    break (key, labels);
                }
            };
            let context =
                bundle.iter().map(|&id| Context::Piece(id)).chain(labels.iter().map(|&entry| Context::Label(entry)));
            if bundle.len() > MAX_BUNDLE {
                continue;
            } else if key < rival {
                queue.push((key, id));
                context.skip(1).for_each(|context| waiting.entry(context).or_default().push(id));
            } else if self.take(&bundle, labels.len(), room) {
                misfits = 0;
                let mut cheaper: Vec<_> = context.filter_map(|context| waiting.remove(&context)).flatten().collect();
                cheaper.sort_unstable();
                cheaper.dedup();
                queue.extend(cheaper.into_iter().filter(|&id| !self.is_chosen[id]).map(|id| (self.key(&[id], 0), id)));
            } else {
                misfits += 1;
            }
        }
    }

    /// Whether the user typed it in a short message, which stays even if it says nothing new.
    fn is_remark(&self, id: usize) -> bool {
        self.board.piece(id).traits.has(Traits::TYPED) && self.board.source(id).passage.bytes < REMARK_BYTES
    }

    /// A piece, and then what it needs that is not chosen yet.
    fn gather(&self, id: usize, bundle: &mut Vec<usize>) {
        bundle.clear();
        bundle.push(id);
        let mut at = 0;
        while let Some(&member) = bundle.get(at).filter(|_| bundle.len() <= MAX_BUNDLE) {
            let revision = self.examined.get(&member).and_then(|examined| examined.revision);
            for needed in self.needs.context(member).into_iter().chain([revision]).flatten() {
                if !self.is_chosen[needed] && !bundle.contains(&needed) {
                    bundle.push(needed);
                }
            }
            at += 1;
        }
    }

    /// The entries that these pieces would open.
    fn labels(&self, bundle: &[usize]) -> Vec<usize> {
        let entries = bundle.iter().map(|&id| self.board.entry(self.board.owner(id)));
        let mut labels: Vec<_> = entries.filter(|&entry| !self.is_labelled[entry]).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    /// A bundle's gain for each token, as bits: positive floats order as their bits do.
    fn key(&self, bundle: &[usize], labels: usize) -> u32 {
        let (gain, cost) = (self.gain(bundle[0]), self.cost(bundle[0]));
        let context_gain = bundle[1..].iter().map(|&id| self.gain(id)).sum::<f32>();
        let context_cost = bundle[1..].iter().map(|&id| self.cost(id)).sum::<f32>() + (labels * LABEL_TOKENS) as f32;
        ((gain + CONTEXT_SHARE * context_gain) / (cost + CONTEXT_SHARE * context_cost)).min(gain / cost).to_bits()
    }

    /// Counts and looks up what was only guessed, and says whether there was any.
    fn examine(&mut self, bundle: &[usize]) -> bool {
        let known = self.examined.len();
        for &id in bundle {
            let tokens = || self.counter.count(&self.entries.text(id)) + 1;
            self.examined.entry(id).or_insert_with(|| Examined { tokens: tokens(), revision: self.needs.revision(id) });
        }
        self.examined.len() > known
    }

    fn take(&mut self, bundle: &[usize], labels: usize, room: usize) -> bool {
        let tokens = bundle.iter().map(|id| self.examined[id].tokens).sum::<usize>() + labels * LABEL_TOKENS;
        if self.tokens + tokens > room {
            return false;
        }
        for &id in bundle {
            self.is_chosen[id] = true;
            self.is_labelled[self.board.owner(id)] = true;
            self.seen.add(self.board.terms(id));
        }
        self.tokens += tokens;
        self.bundles.push(Bundle { pieces: bundle.to_vec(), tokens });
        true
    }

    /// A piece's tokens, and one for the mark of a gap.
    fn cost(&self, id: usize) -> f32 {
        self.examined.get(&id).map_or_else(|| self.board.piece(id).guess(), |examined| examined.tokens as f32) + 1.0
    }

    /// What a piece adds to what is in view: its worth, by its length and rare words, as far as those are new.
    fn gain(&self, id: usize) -> f32 {
        let (board, terms) = (self.board, self.board.terms(id));
        let (news, all) = self.seen.news(terms, |term| board.rarity(term) * if term.is_value() { 1.5 } else { 1.0 });
        let novelty = news / all;
        // The user's rules may be worded alike and still be two rules.
        let novelty = if self.is_remark(id) { novelty.sqrt() } else { novelty * novelty.sqrt() };
        self.worth[id] * (terms.len() as f32 * all).sqrt() * novelty
    }
}
