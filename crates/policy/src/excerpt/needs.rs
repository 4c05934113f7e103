//! What must be in view for a piece not to mislead: its heading, the call of a result, the proposal that a short reply
//! answers, and whatever later took it back.

use throughline_core::Origin;

use super::{
    action::Purpose,
    board::Board,
    words::{Term, Traits},
};

/// A reply of at most this many words says nothing alone.
const SHORT_REPLY_TERMS: usize = 4;
/// How many statements are compared for each word, newest first.
const MAX_COMPARED: usize = 32;
const NONE: u32 = u32::MAX;

pub(super) struct Needs<'a> {
    board: &'a Board<'a>,
    /// For each term, the newest link of the chain of statements that hold it.
    newest: Vec<u32>,
    /// A statement, and the link to the one before it.
    links: Vec<(u32, u32)>,
}

impl<'a> Needs<'a> {
    pub fn new(board: &'a Board<'a>) -> Self {
        let mut needs = Self { board, newest: vec![NONE; Term::SLOTS], links: Vec::new() };
        let is_news =
            |purpose| !matches!(purpose, Some(Purpose::Look | Purpose::Recall | Purpose::Plan | Purpose::Write));
        let sources =
            board.sources[..board.folded].iter().filter(|source| is_news(source.purpose) || source.passage.bytes < 400);
        for id in sources.flat_map(|source| source.ids()).filter(|&id| is_statement(board, id)) {
            for term in board.terms(id) {
                let newest = &mut needs.newest[term.slot()];
                if needs.links.get(*newest as usize).is_none_or(|link| link.0 != id as u32) {
                    needs.links.push((id as u32, *newest));
                    *newest = needs.links.len() as u32 - 1;
                }
            }
        }
        needs
    }

    /// The pieces that give this one its context.
    pub fn context(&self, id: usize) -> [Option<usize>; 2] {
        let (board, owner) = (self.board, self.board.owner(id));
        let source = &board.sources[owner];
        let parent = board.piece(id).parent.map(|parent| source.first + parent as usize);
        match source.origin() {
            Origin::Call | Origin::Tool => {
                let entry = &board.sources[board.entry(owner)];
                [parent, Some(entry.first).filter(|&headline| entry.origin() == Origin::Call && headline != id)]
            }
            Origin::User if source.passage.pieces.all_terms().len() <= SHORT_REPLY_TERMS => self.proposal(id),
            _ => [parent, None],
        }
    }

    /// The question just before a short reply, and the option that the reply picks.
    fn proposal(&self, reply: usize) -> [Option<usize>; 2] {
        let board = self.board;
        let before =
            board.sources[..board.owner(reply)].iter().rev().find(|source| source.origin() != Origin::Injected);
        let Some(said) = before.filter(|source| source.origin() == Origin::Assistant) else { return [None; 2] };
        let question = said.ids().rev().take(8).find(|&id| board.piece(id).traits.has(Traits::QUESTION));
        let is_choice = board
            .text(reply)
            .split(|letter: char| !letter.is_alphanumeric())
            .next()
            .is_some_and(|word| word.len() == 1);
        let is_picked = |id: &usize| {
            board.terms(*id).iter().take(2).any(|term| Some(term) == board.terms(reply).first())
                && board.piece(*id).traits.has(Traits::ITEM | Traits::HEADING)
                || board.terms(*id).first() == board.terms(reply).first()
        };
        let option = said.ids().rev().find(is_picked).filter(|_| is_choice);
        [question.or(said.ids().next_back().filter(|_| option.is_none())), option]
    }

    /// The newest later statement that corrects this piece, or says the same with another value.
    pub fn revision(&self, id: usize) -> Option<usize> {
        let board = self.board;
        let traits = board.piece(id).traits;
        let is_dialogue = matches!(board.source(id).origin(), Origin::User | Origin::Assistant);
        if !traits.has(Traits::PROSE) || !(is_dialogue || traits.has(Traits::VALUE)) {
            return None;
        }
        let mut terms = board.terms(id).to_vec();
        terms.sort_unstable_by(|a, b| board.rarity(*b).total_cmp(&board.rarity(*a)).then(a.slot().cmp(&b.slot())));
        terms.dedup();
        let later = |term: &Term| {
            let chain = std::iter::successors(self.links.get(self.newest[term.slot()] as usize), |link| {
                self.links.get(link.1 as usize)
            });
            chain.map(|link| link.0 as usize).take_while(|&other| other > id).take(MAX_COMPARED)
        };
        let mut others: Vec<_> =
            terms.iter().take(6).flat_map(later).filter(|&other| board.owner(other) != board.owner(id)).collect();
        others.sort_unstable();
        others.dedup();
        others.into_iter().rev().find(|&other| self.revises(other, id, &terms))
    }

    fn revises(&self, later: usize, earlier: usize, terms: &[Term]) -> bool {
        let board = self.board;
        // Only people and the model take back what the user said.
        if board.source(earlier).origin() == Origin::User && board.source(later).origin() != Origin::User {
            return false;
        }
        let theirs = board.terms(later);
        let weight = |terms: &mut dyn Iterator<Item = &Term>| {
            terms.filter(|term| !term.is_value()).map(|term| board.rarity(*term)).sum::<f32>()
        };
        let shared = weight(&mut terms.iter().filter(|term| theirs.contains(term)));
        let (own, other) = (weight(&mut terms.iter()), weight(&mut theirs.iter()));
        let has_other_value = terms.iter().any(|term| term.is_value())
            && theirs.iter().any(|term| term.is_value() && !terms.contains(term));
        if board.piece(later).traits.has(Traits::REVISION) {
            let names_value =
                terms.iter().any(|term| term.is_value() && board.rarity(*term) > 0.5 && theirs.contains(term));
            let needed = if has_other_value { 0.3 } else { 0.45 };
            (names_value && has_other_value) || (shared >= 0.5 && shared >= needed * own.min(other))
        } else {
            has_other_value && shared >= 0.5 && shared >= 0.75 * own.max(other)
        }
    }
}

/// A sentence that could take back an earlier one.
fn is_statement(board: &Board<'_>, id: usize) -> bool {
    let traits = board.piece(id).traits;
    let is_dialogue = matches!(board.source(id).origin(), Origin::User | Origin::Assistant);
    let says = traits.has(Traits::VALUE) || (is_dialogue && traits.has(Traits::REVISION));
    says && traits.has(Traits::PROSE) && !traits.has(Traits::CODE | Traits::ROUTINE)
}
