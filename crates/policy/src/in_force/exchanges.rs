//! The items that are valid only together, however far apart they stand.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use throughline_core::{Exchange, Item, Original, Pairing, Place, Ties, effects::DirectiveKind};

#[derive(Default)]
pub(super) struct Partners {
    /// For an item, those that must be sent with it.
    needs: FxHashMap<Place, Vec<Place>>,
    /// The calls whose last result has yet to come, although the conversation went on.
    running: BTreeSet<Place>,
    /// The results that can stand in a later round than their calls.
    late: Vec<Place>,
}

impl Partners {
    pub fn of(history: &[Original]) -> Self {
        let mut partners = Self::default();
        if !history.iter().any(may_need_partners) {
            return partners;
        }
        let item = |place: Place| &history[place.message].message.items()[place.item];
        let is_running = |result: Place| matches!(item(result), Item::Result(result) if result.is_running);
        let pairing = Pairing::of(history);
        for &Exchange { call, result, .. } in &pairing.exchanges {
            let is_async = matches!(item(call), Item::Call(call) if call.is_async);
            if result.map_or(is_async, is_running) {
                partners.running.insert(call);
            }
            let Some(result) = result else { continue };
            partners.bind(call, result);
            partners.late.extend(is_async.then_some(result));
        }
        for (call, result) in pairing.late.iter().filter_map(|late| Some((late.call, late.result?))) {
            partners.needs.entry(result).or_default().push(call);
            partners.late.push(result);
            if !is_running(result) {
                // The call must not come back without its end.
                partners.needs.entry(call).or_default().push(result);
                partners.running.remove(&call);
            }
        }
        for (start, part) in Ties::of(history).links.iter().filter_map(|link| Some((link.call, link.result?))) {
            partners.bind(start, part);
        }
        partners
    }

    fn bind(&mut self, one: Place, other: Place) {
        self.needs.entry(one).or_default().push(other);
        self.needs.entry(other).or_default().push(one);
    }

    pub fn running(&self) -> impl Iterator<Item = Place> {
        self.running.iter().copied()
    }

    pub fn late(&self) -> impl Iterator<Item = Place> {
        self.late.iter().copied()
    }

    /// These items, what they need, what that needs, and so on.
    pub fn with_all_needed(&self, items: impl Iterator<Item = Place>) -> BTreeSet<Place> {
        let mut all = BTreeSet::new();
        let mut waiting: Vec<Place> = items.collect();
        while let Some(item) = waiting.pop() {
            if all.insert(item) {
                waiting.extend(self.needs.get(&item).into_iter().flatten());
            }
        }
        all
    }
}

/// In most histories whole rounds are all that is needed, and pairing them here would only cost time.
fn may_need_partners(Original { message, .. }: &Original) -> bool {
    let loads_tools = message.effects().directives.iter().any(|it| it.kind == DirectiveKind::LoadedTools);
    loads_tools || message.calls().any(|call| call.is_async) || message.results().any(|result| result.is_running)
}
