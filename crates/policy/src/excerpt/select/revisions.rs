//! What later took a statement back or overtook it. The statement is never shown without that.

use rustc_hash::FxHashMap;
use throughline_core::Origin;

use crate::excerpt::{
    read::{Traits, action::Purpose, words::Term},
    timeline::Timeline,
    tuning,
};

pub(super) struct Revisions<'a> {
    timeline: &'a Timeline<'a>,
    /// For each rare term, the statements that hold it, oldest first.
    statements: FxHashMap<Term, Vec<u32>>,
    /// For each tool or program, its results that are not old, oldest first.
    results: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Revisions<'a> {
    pub fn new(timeline: &'a Timeline<'a>) -> Self {
        let mut revisions = Self { timeline, statements: FxHashMap::default(), results: FxHashMap::default() };
        for (at, source) in timeline.folded().filter(|(_, source)| source.purpose() != Some(Purpose::Repeat)) {
            if let Some(action) = source.action.filter(|_| source.origin() == Origin::Tool && !source.ids.is_empty()) {
                revisions.results.entry(action.program()).or_default().push(at);
            }
            for id in source.ids.clone().filter(|&id| is_statement(timeline, id)) {
                for term in timeline.terms(id).iter().filter(|term| timeline.rarity(**term) >= tuning::RARE / 2.0) {
                    let holders = revisions.statements.entry(*term).or_default();
                    if holders.last() != Some(&(id as u32)) {
                        holders.push(id as u32);
                    }
                }
            }
        }
        revisions
    }

    /// The piece that must be in view with this one.
    pub fn of(&self, id: usize) -> Option<usize> {
        self.later_reading(id).or_else(|| self.correction(id))
    }

    /// For a failure, what the same call gave when it was last made, or what its program last said of the same thing.
    fn later_reading(&self, id: usize) -> Option<usize> {
        let timeline = self.timeline;
        let source = timeline.source(id);
        if !timeline.piece(id).traits.has(Traits::FAILURE) || source.origin() == Origin::User {
            return None;
        }
        // The agent speaks of the result before its words.
        let result =
            (0..=timeline.owner(id)).rev().take(2).find(|&at| timeline.sources[at].origin() == Origin::Tool)?;
        let call = &timeline.sources[timeline.entry(result)];
        let action = call.action.filter(|action| matches!(action.purpose, Purpose::Run | Purpose::Other))?;
        if let Some(again) = call.repeated_by {
            return self.verdict_of(timeline.sources[again].partner?);
        }

        let is_subject =
            |term: &&Term| timeline.rarity(**term) >= tuning::RARE / 2.0 && source.terms().any(|own| own == **term);
        let subject = call.headline_terms().iter().skip(1).rfind(is_subject)?;
        let later = self.results.get(action.program())?.iter().rev().take_while(|&&at| at > result);
        later.take(tuning::MAX_COMPARED).find_map(|&at| {
            if timeline.sources[timeline.entry(at)].headline_terms().contains(subject) {
                return self.verdict_of(at);
            }
            timeline.sources[at].ids.clone().find(|&line| timeline.terms(line).contains(subject))
        })
    }

    /// `None` where that piece is no candidate, or in view anyway.
    fn verdict_of(&self, result: usize) -> Option<usize> {
        let source = &self.timeline.sources[result];
        let id = source.ids.start + source.passage.pieces.verdict(source.failed())?;
        (result < self.timeline.folded && source.ids.contains(&id)).then_some(id)
    }

    /// A later statement that corrects this piece or says the same with another value, or an earlier one that it could
    /// be mistaken for. Of several, the closest in its words, and then the newest.
    fn correction(&self, id: usize) -> Option<usize> {
        let timeline = self.timeline;
        let is_said = timeline.source(id).origin() == Origin::Assistant && timeline.piece(id).traits.has(Traits::PROSE);
        if !is_said && !is_statement(timeline, id) {
            return None;
        }
        let mut terms = timeline.terms(id).to_vec();
        terms.sort_unstable_by(|a, b| timeline.rarity(*b).total_cmp(&timeline.rarity(*a)).then(a.cmp(b)));
        terms.dedup();
        let own = &timeline.source(id).ids;
        let holders = |term: &Term| {
            let newest = self.statements.get(term).into_iter().flatten().rev().take(tuning::MAX_COMPARED);
            newest.map(|&other| other as usize).filter(|other| !own.contains(other))
        };
        // A word that stands nowhere else leads to no other statement.
        let shared = terms.iter().filter(|term| holders(term).next().is_some());
        let mut others: Vec<_> = shared.take(tuning::TERSE_WORDS).flat_map(holders).collect();
        others.sort_unstable();
        others.dedup();
        let revisions =
            others.into_iter().filter_map(|other| Some((other, self.shared_if_revised(other, id, &terms)?)));
        revisions.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(other, _)| other)
    }

    /// How much the two share of their rarer words, if that is enough. A word of correction, or the user's say, lowers the bar.
    fn shared_if_revised(&self, statement: usize, id: usize, terms: &[Term]) -> Option<f32> {
        let timeline = self.timeline;
        let is_users = timeline.source(id).origin() == Origin::User;
        let this = timeline.piece(id);
        let that = timeline.piece(statement);
        if (is_users && timeline.source(statement).origin() != Origin::User) || this.wording == that.wording {
            return None;
        }
        let theirs = timeline.terms(statement);
        let weight = |term: &Term| if term.is_value() { 0.0 } else { timeline.rarity(*term) };
        let shared: f32 = terms.iter().filter(|term| theirs.contains(term)).map(weight).sum();
        let own: f32 = terms.iter().map(weight).sum();
        let other: f32 = theirs.iter().map(weight).sum();
        let has_new_value = terms.iter().any(|term| term.is_value())
            && theirs.iter().any(|term| term.is_value() && !terms.contains(term));
        let is_look_alike = has_new_value && shared >= tuning::LOOK_ALIKE * own.max(other);
        let is_revision = match statement > id {
            true if that.traits.has(Traits::REVISION) || is_users => shared >= tuning::SAME_MATTER * own.min(other),
            true => is_look_alike,
            false => is_look_alike && this.template != that.template && !this.traits.has(Traits::REVISION),
        };
        (is_revision && shared >= tuning::RARE).then_some(shared)
    }
}

/// Whether a piece is a sentence that could take back an earlier one.
fn is_statement(timeline: &Timeline<'_>, id: usize) -> bool {
    let piece = timeline.piece(id);
    let has = |traits| piece.traits.has(traits);
    match timeline.source(id).origin() {
        Origin::User => has(Traits::TYPED) && !has(Traits::QUESTION),
        Origin::Assistant => has(Traits::VALUE | Traits::REVISION) && !has(Traits::FENCED),
        Origin::Call => false,
        _ => has(Traits::VALUE) && has(Traits::PROSE) && !has(Traits::CODE | Traits::ROUTINE) && piece.field.is_none(),
    }
}
