//! What must be in view for a piece not to mislead: its heading, the call of a result, the proposal that a short reply
//! answers, and whatever later took it back.

use throughline_core::Origin;

use crate::excerpt::{
    candidates::{Candidates, Source},
    read::{Traits, action::Purpose, words::Term},
};

/// The question that a short reply answers is among this many last pieces.
const PROPOSAL_PIECES: usize = 8;
/// The reply to an objection is among this many next passages.
const TURN_SOURCES: usize = 8;
/// A revision is looked for by this many of a piece's rarest words, among this many of the newest statements for each.
const KEY_TERMS: usize = 5;
const MAX_COMPARED: usize = 24;
/// Statements on one matter share words of at least this rarity in all.
const LEAST_SHARED: f32 = 0.3;
const NONE: u32 = u32::MAX;

pub(crate) struct Dependencies<'a> {
    candidates: &'a Candidates<'a>,
    /// For each term, the newest link of the chain of statements that hold it.
    newest: Vec<u32>,
    /// A statement, and the link to the one before it.
    links: Vec<(u32, u32)>,
}

impl<'a> Dependencies<'a> {
    pub fn new(candidates: &'a Candidates<'a>) -> Self {
        let mut needs = Self { candidates, newest: vec![NONE; Term::SLOTS], links: Vec::new() };
        let is_news = |source: &&Source<'_>| !matches!(source.purpose, Some(Purpose::Recall | Purpose::Plan));
        for source in candidates.sources[..candidates.folded].iter().filter(is_news) {
            let statements = source
                .ids
                .clone()
                .zip(source.pieces())
                .filter(|(_, piece)| piece.field.is_none() && is_statement(source.origin(), piece.traits));
            for (id, piece) in statements {
                source.passage.pieces.terms(piece).iter().for_each(|term| needs.link(*term, id as u32));
            }
        }
        needs
    }

    fn link(&mut self, term: Term, statement: u32) {
        let newest = &mut self.newest[term.slot()];
        if self.links.get(*newest as usize).is_none_or(|link| link.0 != statement) {
            self.links.push((statement, *newest));
            *newest = self.links.len() as u32 - 1;
        }
    }

    /// The pieces that give this one its context.
    pub fn context(&self, id: usize) -> [Option<usize>; 2] {
        let candidates = self.candidates;
        let owner = self.candidates.owner(id);
        let source = &candidates.sources[owner];
        let parent =
            candidates.piece(id).parent.map(|at| at as usize).filter(|&at| !candidates.is_boilerplate(source, at));
        let parent = parent.map(|at| source.ids.start + at);
        let entry = &candidates.sources[candidates.entry(owner)];
        match entry.origin() {
            Origin::Call => [parent, Some(entry.ids.start)],
            Origin::User if source.passage.answers => [parent, candidates.sources[owner - 1].ids.clone().next_back()],
            Origin::User if source.passage.pieces.is_terse() => self.proposal(id),
            Origin::Assistant if !candidates.piece(id).traits.has(Traits::REVISION) => [parent, self.concession(owner)],
            _ => [parent, None],
        }
    }

    /// The start of the next reply, where the user objected to this one and the model gave in.
    fn concession(&self, said: usize) -> Option<usize> {
        let later = self.candidates.sources[said + 1..self.candidates.folded].iter().take(TURN_SOURCES);
        let mut dialogue = later.filter(|source| source.origin() != Origin::Injected).peekable();
        dialogue.next_if(|source| source.origin() == Origin::User)?;
        let reply = dialogue.find(|source| source.origin() == Origin::Assistant)?;
        reply.pieces().first()?.traits.has(Traits::REVISION).then_some(reply.ids.start)
    }

    /// The question just before a short reply, and the option that the reply picks.
    fn proposal(&self, reply: usize) -> [Option<usize>; 2] {
        let candidates = self.candidates;
        let before = candidates.sources[..candidates.owner(reply)]
            .iter()
            .rev()
            .find(|source| source.origin() != Origin::Injected);
        let Some(said) = before.filter(|source| source.origin() == Origin::Assistant) else { return [None; 2] };
        let newest_first = || said.ids.clone().rev();
        let question =
            newest_first().take(PROPOSAL_PIECES).find(|&id| candidates.piece(id).traits.has(Traits::QUESTION));
        let choice = first_word(candidates.text(reply)).filter(|word| word.len() == 1);
        let is_picked = |text: &str, choice: &str| {
            let option = text.trim_start_matches(|sign: char| !sign.is_alphanumeric());
            let option = option.strip_prefix("Option ").unwrap_or(option);
            first_word(option)
                .is_some_and(|word| word.eq_ignore_ascii_case(choice) && !option[1..].starts_with(char::is_whitespace))
        };
        let option = choice.and_then(|choice| newest_first().find(|&id| is_picked(candidates.text(id), choice)));
        [question.or_else(|| newest_first().next().filter(|_| option.is_none())), option]
    }

    /// The newest later statement that corrects this piece or says the same with another value; else an earlier one that
    /// it could be mistaken for.
    pub fn revision(&self, id: usize) -> Option<usize> {
        let candidates = self.candidates;
        let traits = candidates.piece(id).traits;
        let is_claim = match candidates.source(id).origin() {
            Origin::User => traits.has(Traits::TYPED),
            Origin::Assistant => traits.has(Traits::PROSE | Traits::VALUE),
            origin => is_statement(origin, traits),
        };
        if !is_claim || candidates.piece(id).field.is_some() {
            return None;
        }
        let mut terms = candidates.terms(id).to_vec();
        terms.sort_unstable_by(|a, b| candidates.rarity(*b).total_cmp(&candidates.rarity(*a)).then(a.cmp(b)));
        terms.dedup();
        let holders = |term: &Term| {
            let link = |at: u32| self.links.get(at as usize);
            let chain = std::iter::successors(link(self.newest[term.slot()]), move |newer| link(newer.1));
            chain
                .map(|link| link.0 as usize)
                .take(MAX_COMPARED)
                .filter(|other| !candidates.source(id).ids.contains(other))
        };
        // A word that stands nowhere else leads to no other statement.
        let shared = terms.iter().filter(|term| holders(term).next().is_some());
        let mut others: Vec<_> = shared.take(KEY_TERMS).flat_map(holders).collect();
        others.sort_unstable();
        // A statement is compared if it shares the rarest word, or two of the others.
        let rarest = terms.iter().find(|term| !term.is_value());
        let runs = others.chunk_by(|a, b| a == b).rev();
        let mut likely = runs.filter(|run| {
            run.len() > 1
                || candidates.piece(run[0]).traits.has(Traits::REVISION)
                || rarest.is_some_and(|term| candidates.terms(run[0]).contains(term))
        });
        likely.find(|run| self.revises(run[0], id, &terms)).map(|run| run[0])
    }

    /// Whether the two share enough of their rarer words. A word of correction, or another value, lowers the bar.
    fn revises(&self, statement: usize, id: usize, terms: &[Term]) -> bool {
        let candidates = self.candidates;
        let is_users = candidates.source(id).origin() == Origin::User;
        if is_users && candidates.source(statement).origin() != Origin::User {
            return false;
        }
        let theirs = candidates.terms(statement);
        let weight = |term: &Term| if term.is_value() { 0.0 } else { candidates.rarity(*term) };
        let shared: f32 = terms.iter().filter(|term| theirs.contains(term)).map(weight).sum();
        let own: f32 = terms.iter().map(weight).sum();
        let other: f32 = theirs.iter().map(weight).sum();
        let mut values = terms.iter().filter(|term| term.is_value());
        let has_new_value =
            values.clone().next().is_some() && theirs.iter().any(|term| term.is_value() && !terms.contains(term));
        let is_look_alike = has_new_value && shared >= (0.7 * own.max(other)).max(LEAST_SHARED);
        if statement < id {
            let this = candidates.piece(id);
            let that = candidates.piece(statement);
            return is_look_alike && this.template != that.template && !this.traits.has(Traits::REVISION);
        }
        let corrects = candidates.piece(statement).traits.has(Traits::REVISION);
        if corrects && has_new_value && values.any(|value| candidates.rarity(*value) > 0.4 && theirs.contains(value)) {
            return true;
        }
        let needed = match (corrects, has_new_value) {
            (true, true) => 0.3 * own.min(other),
            (true, false) => 0.45 * own.min(other),
            // The user's later word on the same matter always counts.
            (false, _) if is_users && candidates.piece(statement).wording != candidates.piece(id).wording => {
                0.5 * own.min(other)
            }
            (false, _) => return is_look_alike,
        };
        shared >= needed.max(LEAST_SHARED)
    }
}

fn first_word(text: &str) -> Option<&str> {
    text.split(|sign: char| !sign.is_alphanumeric()).next()
}

/// Whether it is a sentence that could take back an earlier one.
fn is_statement(origin: Origin, traits: Traits) -> bool {
    match origin {
        Origin::User => traits.has(Traits::TYPED) && !traits.has(Traits::QUESTION),
        Origin::Assistant => traits.has(Traits::VALUE | Traits::REVISION) && !traits.has(Traits::FENCED),
        _ => traits.has(Traits::VALUE) && traits.has(Traits::PROSE) && !traits.has(Traits::CODE | Traits::ROUTINE),
    }
}
