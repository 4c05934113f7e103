//! Drops results that answer nothing, and gives calls ids that the format accepts.

use std::collections::{HashMap, HashSet};

use throughline_core::{EntryKind, Exchange, Item, Pairing, Place, RepairKind};

use super::{
    Adapter, Piece,
    names::{ByName, call_at, needs_no_id},
};
use crate::{api::IdScope, wire::edit};

/// A new id leaves room for a number.
const STEM_CHARS: usize = 32;

fn id_at(pieces: &[Piece], place: Place) -> &str {
    match &pieces[place.message].message().items()[place.item] {
        Item::Call(call) => &call.id,
        Item::Result(result) => &result.call_id,
        _ => "",
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn stem(id: &str) -> String {
    let id = if id.is_empty() { "call" } else { id };
    id.chars().take(STEM_CHARS).map(|character| if is_plain(character) { character } else { '_' }).collect()
}

/// Gives a call that was renamed while still open the result that arrives under its old id.
fn adopt_orphans(pieces: &[Piece], pairing: &mut Pairing) {
    if pairing.orphans.is_empty() {
        return;
    }
    let mut open: HashMap<&str, Vec<&mut Exchange>> = HashMap::new();
    for exchange in pairing.exchanges.iter_mut().rev() {
        if exchange.result.is_none()
            && pieces[exchange.call.message].entry.kind != EntryKind::Original
            && let Some((stem, number)) = id_at(pieces, exchange.call).rsplit_once('_')
            && number.parse::<u32>().is_ok()
        {
            open.entry(stem).or_default().push(exchange);
        }
    }
    pairing.orphans.retain(|&orphan| {
        let calls = open.get_mut(&*stem(id_at(pieces, orphan)));
        let exchange = calls.and_then(|calls| calls.pop_if(|exchange| exchange.call < orphan));
        exchange.map(|exchange| exchange.result = Some(orphan)).is_none()
    });
}

impl Adapter {
    pub(super) fn settle_ids(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let mut pairing = Pairing::of(&pieces);
        adopt_orphans(&pieces, &mut pairing);
        let renames = self.renames(&pieces, &pairing);
        if renames.is_empty() && pairing.orphans.is_empty() {
            return pieces;
        }
        let orphans: HashSet<Place> = pairing.orphans.into_iter().collect();
        // Giving an id to a call that needed none is part of its conversion.
        let was_faulty = |place: &Place| call_at(&pieces, *place).is_some() && !needs_no_id(&pieces, *place);
        let renamed =
            renames.iter().flat_map(|(&message, ids)| ids.iter().map(move |&(item, _)| Place { message, item }));
        let faulty: HashSet<usize> = renamed.filter(was_faulty).map(|place| place.message).collect();
        let settle = |(message, mut piece): (usize, Piece)| {
            if let Some(renamed) = renames.get(&message).and_then(|ids| edit::with_ids(piece.message(), ids)) {
                if faulty.contains(&message) {
                    self.repair(RepairKind::CallId, &piece, "renamed a call whose id was repeated or malformed");
                }
                piece = piece.rewritten(renamed);
            }
            let is_orphan = |item| orphans.contains(&Place { message, item });
            if !(0..piece.message().items().len()).any(is_orphan) {
                return Some(piece);
            }
            self.repair(RepairKind::OrphanResult, &piece, "left out a result that answers no call");
            edit::without(piece.message(), |item, _| is_orphan(item)).map(|rest| piece.rewritten(rest))
        };
        pieces.into_iter().enumerate().filter_map(settle).collect()
    }

    /// The new ids in each message. A name depends only on the calls before it, so a longer list keeps it.
    fn renames(&self, pieces: &[Piece], pairing: &Pairing) -> HashMap<usize, Vec<(usize, String)>> {
        let mut results: Vec<_> = pairing.exchanges.iter().filter_map(|pair| Some(pair.result?.message)).collect();
        results.sort_unstable();
        // Ids must differ among the calls that have the same scope.
        let scope = |at: usize| match self.rules.id_scope {
            IdScope::List => (IdScope::List, 0),
            IdScope::Message if !pieces[at].converted => (IdScope::Message, at),
            // A converted reply's messages are yet to be joined.
            IdScope::Message | IdScope::Waiting => (IdScope::Waiting, results.partition_point(|&result| result < at)),
        };
        let by_name = ByName::of(pieces, pairing, &results);
        let mut renames: HashMap<_, Vec<_>> = HashMap::new();
        let mut scopes = HashMap::new();
        let mut made = HashSet::new();
        let mut numbers = HashMap::new();
        for &Exchange { call, result, .. } in &pairing.exchanges {
            if self.rules.pairs_by_name && by_name.settled.contains(&call) {
                continue;
            }
            let old = id_at(pieces, call);
            let scope = scope(call.message);
            let repeated = scopes.insert(old, scope) == Some(scope) || made.contains(old);
            let mut new = None;
            if repeated || by_name.ambiguous.contains(&call) || !self.accepts(old, pieces[call.message].converted) {
                let stem = stem(old);
                let number = numbers.entry(stem.clone()).or_insert(1_usize);
                let next = || {
                    *number += 1;
                    format!("{stem}_{number}")
                };
                new = std::iter::repeat_with(next).find(|id| !scopes.contains_key(id.as_str()));
                made.extend(new.clone());
            }
            let id = new.as_deref().unwrap_or(old);
            let late = pairing.late.iter().filter(|late| late.call == call).filter_map(|late| late.result);
            for place in [call].into_iter().chain(result).chain(late).filter(|&place| id_at(pieces, place) != id) {
                renames.entry(place.message).or_default().push((place.item, id.to_owned()));
            }
        }
        renames
    }

    fn accepts(&self, id: &str, converted: bool) -> bool {
        let is_spelled_well = !self.rules.has_plain_ids || id.chars().all(is_plain);
        let is_short_enough = !converted || id.len() <= self.rules.longest_id;
        !id.is_empty() && is_spelled_well && is_short_enough
    }
}
