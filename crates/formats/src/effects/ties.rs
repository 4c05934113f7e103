//! The exchanges that a provider runs itself: its own tools, programs, and approvals.

use throughline_core::{
    Format, Item,
    internal::{Tie, TiePart},
};

use crate::json::Object;

/// `json` is the item's block, or for Responses the item itself.
pub(super) fn of(format: Format, at: usize, item: &Item, json: &Object<'_>) -> Vec<Tie> {
    let caller = json.object("caller");
    let made_by = caller.name("tool_id").or_else(|| caller.name("caller_id")).map(|id| (id, TiePart::Follows));
    let own = match (item, format) {
        (Item::Opaque(opaque), Format::Anthropic) => of_block(&opaque.kind, json),
        (Item::Opaque(opaque), Format::Responses) => of_item(&opaque.kind, json),
        _ => None,
    };
    made_by.into_iter().chain(own).map(|(id, part)| Tie { item: at, id, part }).collect()
}

fn of_block(kind: &str, block: &Object<'_>) -> Option<(String, TiePart)> {
    if kind.ends_with("_tool_use") {
        Some((block.name("id")?, TiePart::Opens))
    } else if kind.ends_with("_tool_result") {
        Some((block.name("tool_use_id")?, TiePart::Closes))
    } else {
        None
    }
}

fn of_item(kind: &str, item: &Object<'_>) -> Option<(String, TiePart)> {
    match kind {
        "mcp_approval_request" => Some((item.name("id")?, TiePart::Opens)),
        "mcp_approval_response" => Some((item.name("approval_request_id")?, TiePart::Follows)),
        "mcp_call" => Some((item.name("approval_request_id")?, TiePart::Closes)),
        // A search that the provider runs has no call id. Its output answers the nearest one.
        "tool_search_call" => Some((item.word("call_id").into(), TiePart::Opens)),
        "tool_search_output" => Some((item.word("call_id").into(), TiePart::Closes)),
        _ if kind.ends_with("_output") => Some((item.name("call_id")?, TiePart::Closes)),
        _ => Some((item.name("call_id")?, TiePart::Opens)),
    }
}
