//! Choosing excerpts: again and again, the piece that adds the most for its tokens, with all that it needs.

mod needs;
mod revisions;
mod seen;

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use throughline_core::TokenCounter;

use self::revisions::Revisions;
pub(crate) use self::seen::SeenWords;
use super::{
    read::{Traits, words::Term},
    render,
    timeline::Timeline,
    tuning,
};

/// A label, such as `[#123 assistant]`.
const LABEL_TOKENS: usize = 5;

/// Pieces that were chosen together.
pub(crate) struct Bundle {
    pub pieces: Vec<usize>,
    pub tokens: usize,
}

/// What is looked up only for a piece that is about to be chosen.
#[derive(Clone, Copy)]
struct Examined {
    tokens: usize,
    revision: Option<usize>,
}

pub(crate) struct Chooser<'a> {
    timeline: &'a Timeline<'a>,
    counter: &'a dyn TokenCounter,
    worth: &'a [f32],
    revisions: Revisions<'a>,
    seen: SeenWords,
    examined: FxHashMap<usize, Examined>,
    is_chosen: Vec<bool>,
    /// For each source, whether it has a label.
    is_labelled: Vec<bool>,
    /// The tokens that are still free.
    pub left: usize,
    /// What is chosen, best first.
    pub bundles: Vec<Bundle>,
}

impl<'a> Chooser<'a> {
    pub fn new(
        timeline: &'a Timeline<'a>,
        worth: &'a [f32],
        seen: SeenWords,
        counter: &'a dyn TokenCounter,
        room: usize,
    ) -> Self {
        Self {
            timeline,
            counter,
            worth,
            revisions: Revisions::new(timeline),
            seen,
            examined: FxHashMap::default(),
            is_chosen: vec![false; timeline.pieces()],
            is_labelled: vec![false; timeline.folded],
            left: room,
            bundles: Vec::new(),
        }
    }

    /// Takes these pieces with all that they need, or none of them if that is over `room` tokens.
    pub fn take_all(&mut self, ids: impl IntoIterator<Item = usize>, room: usize) -> bool {
        let ids: Vec<_> = ids.into_iter().filter(|&id| self.worth[id] > 0.0 && !self.is_chosen[id]).collect();
        if ids.len() > room {
            return false;
        }
        let mut bundle = self.with_needs(ids.clone(), room);
        while self.examine(&bundle) {
            bundle = self.with_needs(ids.clone(), room);
        }
        self.take(bundle, room)
    }

    /// Whether all the words of these pieces are in view.
    pub fn has_seen(&self, mut ids: impl Iterator<Item = usize>) -> bool {
        ids.all(|id| self.seen.news(self.timeline.terms(id)).next().is_none())
    }

    /// Spends up to `room` tokens on the pieces that are `wanted`, while one adds at least `least` for each token.
    pub fn fill(&mut self, room: usize, least: f32, wanted: impl Fn(usize) -> bool) {
        let reserved = self.left.saturating_sub(room);
        let is_candidate = |id: &usize| self.worth[*id] > 0.0 && !self.is_chosen[*id] && wanted(*id);
        let mut ids: Vec<_> = (0..self.worth.len()).filter(is_candidate).collect();
        let most = tuning::LEAST_CANDIDATES + self.left / 4;
        if ids.len() > most {
            ids.select_nth_unstable_by(most, |&a, &b| self.worth[b].total_cmp(&self.worth[a]).then(b.cmp(&a)));
            ids.truncate(most);
        }
        // A key is a piece's gain for each token when it was last looked at. Gains only fall, so a piece whose fresh key
        // is still the highest is the best. The bits of such numbers are in their order.
        let mut queue: BinaryHeap<_> = ids.into_iter().map(|id| (self.density(&[id]).to_bits(), id)).collect();
        // The pieces that get cheaper once something else of their entry is taken.
        let mut waiting = FxHashMap::<usize, Vec<usize>>::default();
        let mut misfits = 0;
        while misfits < tuning::MAX_MISFITS
            && let Some((key, id)) = queue.pop()
            && f32::from_bits(key) >= least
        {
            if self.is_chosen[id] {
                continue;
            }
            let next = queue.peek().map_or(0.0, |(key, _)| f32::from_bits(*key));
            let rival = least.max(next);
            let (bundle, density) = loop {
                let bundle = self.with_needs(vec![id], tuning::MAX_NEEDED);
                let density = self.density_in_context(&bundle);
                if density < rival || bundle.len() > tuning::MAX_NEEDED || !self.examine(&bundle) {
                    break (bundle, density);
                }
            };
            let entry = self.entry_of(id);
            if bundle.len() > tuning::MAX_NEEDED {
                continue;
            } else if density < rival {
                queue.push((density.to_bits(), id));
                waiting.entry(entry).or_default().push(id);
            } else if self.take(bundle, self.left - reserved) {
                misfits = 0;
                let cheaper = waiting.remove(&entry).unwrap_or_default();
                queue.extend(cheaper.into_iter().map(|id| (self.density(&[id]).to_bits(), id)));
            } else {
                misfits += 1;
            }
        }
    }

    /// The pieces, and then what they need that is not chosen yet. It gives up beyond `most` pieces.
    fn with_needs(&self, mut bundle: Vec<usize>, most: usize) -> Vec<usize> {
        let mut at = 0;
        while at < bundle.len() && bundle.len() <= most {
            let revision = self.examined.get(&bundle[at]).and_then(|examined| examined.revision);
            for needed in needs::context(self.timeline, bundle[at]).into_iter().chain([revision]).flatten() {
                if !self.is_chosen[needed] && !bundle.contains(&needed) {
                    bundle.push(needed);
                }
            }
            at += 1;
        }
        bundle
    }

    fn entry_of(&self, id: usize) -> usize {
        self.timeline.entry(self.timeline.owner(id))
    }

    /// What the labels cost that these pieces would add.
    fn label_tokens(&self, bundle: &[usize]) -> usize {
        let mut entries: Vec<_> =
            bundle.iter().map(|&id| self.entry_of(id)).filter(|&at| !self.is_labelled[at]).collect();
        entries.sort_unstable();
        entries.dedup();
        entries.len() * LABEL_TOKENS
    }

    /// Counts and looks up what was only guessed, and says whether there was any.
    fn examine(&mut self, bundle: &[usize]) -> bool {
        let known = self.examined.len();
        for &id in bundle {
            let tokens = || self.counter.count(&render::shortest_text(self.timeline, id)) + 1;
            self.examined.entry(id).or_insert_with(|| Examined { tokens: tokens(), revision: self.revisions.of(id) });
        }
        self.examined.len() > known
    }

    fn take(&mut self, bundle: Vec<usize>, room: usize) -> bool {
        let tokens = bundle.iter().map(|id| self.examined[id].tokens).sum::<usize>() + self.label_tokens(&bundle);
        if tokens > room.min(self.left) {
            return false;
        }
        for &id in &bundle {
            let entry = self.entry_of(id);
            self.is_chosen[id] = true;
            self.is_labelled[entry] = true;
            self.seen.add(self.timeline.terms(id));
        }
        self.left -= tokens;
        self.bundles.push(Bundle { pieces: bundle, tokens });
        true
    }

    /// What the first piece gains for each token. Its context may serve its neighbours too, so it bears only a part.
    fn density_in_context(&self, bundle: &[usize]) -> f32 {
        let (own, context) = bundle.split_at(1);
        let share = tuning::CONTEXT_SHARE;
        let gain = self.gain(own) + share * self.gain(context);
        let cost = self.cost(own) + share * (self.cost(context) + self.label_tokens(bundle) as f32);
        self.density(own).min(gain / cost)
    }

    fn density(&self, pieces: &[usize]) -> f32 {
        self.gain(pieces) / self.cost(pieces)
    }

    /// Their tokens, and one each for the mark of a gap.
    fn cost(&self, pieces: &[usize]) -> f32 {
        let tokens = |id| self.examined.get(id).map_or_else(|| self.timeline.piece(*id).guess(), |it| it.tokens as f32);
        pieces.iter().map(|id| tokens(id) + 1.0).sum()
    }

    fn gain(&self, pieces: &[usize]) -> f32 {
        pieces.iter().map(|&id| self.worth[id] * self.news(id)).sum()
    }

    /// What a piece adds to what is in view: its length and rare words, as far as those are new.
    fn news(&self, id: usize) -> f32 {
        let piece = self.timeline.piece(id);
        let terms = self.timeline.terms(id);
        // A field says something new of its record, however common its words are.
        if piece.field.is_some() {
            return self.cost(&[id]);
        }
        let weight = |term: &Term| self.timeline.rarity(*term);
        let all = terms.iter().map(weight).sum::<f32>() + f32::EPSILON;
        let novelty = self.seen.news(terms).map(weight).fold(0.0, |sum, weight| sum + weight) / all;
        // The user's rules may be worded alike and still be two rules.
        let novelty = if piece.traits.has(Traits::TYPED) { novelty.sqrt() } else { novelty * novelty.sqrt() };
        (terms.len() as f32 * all).sqrt() * novelty
    }
}
