//! Choosing excerpts: again and again, the piece that adds the most for its tokens, with all that it needs.

mod needs;
mod seen;

use std::{cmp::Ordering, collections::BinaryHeap};

use rustc_hash::FxHashMap;
use throughline_core::TokenCounter;

use self::needs::Dependencies;
pub(crate) use self::seen::SeenWords;
use super::{
    candidates::Candidates,
    read::{LONG_MESSAGE_BYTES, Traits, words::Term},
    render::entries::Entries,
    score::WEIGHTS,
};

/// A label, such as `[#123 assistant]`.
const LABEL_TOKENS: usize = 5;
/// The gain for each token of an ordinary line that is new, which a field is given too.
const FIELD_DENSITY: f32 = 0.4;
/// A fresh key that is at least this share of the next one is taken, which saves most second looks.
const NEAR_ENOUGH: f32 = 0.8;
/// A piece that needs more than this many others is left out.
const MAX_BUNDLE: usize = 48;
/// The search ends once this many pieces in a row were too large for what is left.
const MAX_MISFITS: usize = 32;
/// The fewest candidates that are looked at. More room admits more.
const MIN_CANDIDATES: usize = 2_000;

/// Pieces that were chosen together.
pub(crate) struct Bundle {
    pub pieces: Vec<usize>,
    pub tokens: usize,
}

/// A gain for each token.
#[derive(Clone, Copy, PartialEq)]
struct Density(f32);

impl Eq for Density {}

impl Ord for Density {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Density {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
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

pub(crate) struct Chooser<'a> {
    candidates: &'a Candidates<'a>,
    entries: &'a Entries<'a>,
    counter: &'a dyn TokenCounter,
    worth: &'a [f32],
    needs: Dependencies<'a>,
    seen: SeenWords,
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
        candidates: &'a Candidates<'a>,
        entries: &'a Entries<'a>,
        worth: &'a [f32],
        seen: SeenWords,
        counter: &'a dyn TokenCounter,
    ) -> Self {
        let is_chosen = vec![false; candidates.pieces()];
        let is_labelled = vec![false; candidates.folded];
        let needs = Dependencies::new(candidates);
        let examined = FxHashMap::default();
        Self {
            candidates,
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
        if self.tokens >= room {
            return;
        }
        let mut ids: Vec<_> =
            (0..self.worth.len()).filter(|&id| self.worth[id] > 0.0 && !self.is_chosen[id] && wanted(id)).collect();
        let most = MIN_CANDIDATES + room / 4;
        if ids.len() > most {
            ids.select_nth_unstable_by(most, |&a, &b| self.worth[b].total_cmp(&self.worth[a]).then(b.cmp(&a)));
            ids.truncate(most);
        }
        // A key is a piece's gain for each token when it was last looked at. Gains only fall, so a piece whose fresh key
        // still comes near the next one is as good as the best.
        let mut queue: BinaryHeap<_> = ids.into_iter().map(|id| (self.key(&[id], 0), id)).collect();
        let mut waiting: FxHashMap<Context, Vec<usize>> = FxHashMap::default();
        let mut bundle = Vec::new();
        let mut misfits = 0;
        while misfits < MAX_MISFITS
            && let Some((old_key, id)) = queue.pop()
        {
            let is_junk = old_key < Density(WEIGHTS.novelty.least_density) && !self.is_remark(id);
            if self.is_chosen[id] || is_junk {
                continue;
            }
            let rival = Density(queue.peek().map_or(0.0, |(next, _)| next.0 * NEAR_ENOUGH));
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
        self.candidates.piece(id).traits.has(Traits::TYPED)
            && self.candidates.source(id).passage.bytes < LONG_MESSAGE_BYTES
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
        let entries = bundle.iter().map(|&id| self.candidates.entry(self.candidates.owner(id)));
        let mut labels: Vec<_> = entries.filter(|&entry| !self.is_labelled[entry]).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    /// A bundle's gain for each token.
    fn key(&self, bundle: &[usize], labels: usize) -> Density {
        let gain = self.gain(bundle[0]);
        let cost = self.cost(bundle[0]);
        let context_gain = bundle[1..].iter().map(|&id| self.gain(id)).sum::<f32>();
        let context_cost = bundle[1..].iter().map(|&id| self.cost(id)).sum::<f32>() + (labels * LABEL_TOKENS) as f32;
        let share = WEIGHTS.novelty.context_share;
        let with_context = (gain + share * context_gain) / (cost + share * context_cost);
        Density(with_context.min(gain / cost))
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
            self.is_labelled[self.candidates.owner(id)] = true;
            self.seen.add(self.candidates.terms(id));
        }
        self.tokens += tokens;
        self.bundles.push(Bundle { pieces: bundle.to_vec(), tokens });
        true
    }

    /// A piece's tokens, and one for the mark of a gap.
    fn cost(&self, id: usize) -> f32 {
        self.examined.get(&id).map_or_else(|| self.candidates.piece(id).guess(), |examined| examined.tokens as f32)
            + 1.0
    }

    /// What a piece adds to what is in view: its worth, by its length and rare words, as far as those are new.
    fn gain(&self, id: usize) -> f32 {
        let candidates = self.candidates;
        let terms = self.candidates.terms(id);
        // A field says something new of its record, however common its words are.
        if candidates.piece(id).field.is_some() {
            return self.worth[id] * self.cost(id) * FIELD_DENSITY;
        }
        let weight =
            |term: Term| candidates.rarity(term) * if term.is_value() { WEIGHTS.novelty.value_word } else { 1.0 };
        let (news, all) = self.seen.news(terms, weight);
        let novelty = news / all;
        // The user's rules may be worded alike and still be two rules.
        let novelty = if self.is_remark(id) { novelty.sqrt() } else { novelty * novelty.sqrt() };
        self.worth[id] * (terms.len() as f32 * all).sqrt() * novelty
    }
}
