//! The exchanges that a provider runs itself: its own tools, programs, and approvals.

use throughline_core::{
    Format, Item,
    effects::{Tie, TiePart},
};

use crate::{api, json::Object};

/// `json` is the item's block, or the message where that is a single item.
pub(super) fn of(format: Format, at: usize, item: &Item, json: &Object<'_>) -> Vec<Tie> {
    let caller = json.object("caller");
    let made_by = caller.name("tool_id").or_else(|| caller.name("caller_id")).map(|id| (id, TiePart::Follows));
    let own = if let Item::Opaque(opaque) = item { api::of(format).tie(opaque, json) } else { None };
    made_by.into_iter().chain(own).map(|(id, part)| Tie { item: at, id, part }).collect()
}
