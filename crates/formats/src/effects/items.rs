//! What the items and blocks that are no text put in force.

use throughline_core::{
    Item, Opaque, Role, digest,
    effects::{Directive, DirectiveKind},
};
use throughline_hosts::wordings;

use super::tools;
use crate::{
    json::Object,
    wire::{
        Layout,
        types::{Class, class},
    },
};

/// `json` is the item's block, or with `is_whole` the message itself.
pub(super) fn directive(
    layout: &Layout<'_>,
    at: usize,
    item: &Item,
    json: &Object<'_>,
    is_whole: bool,
) -> Option<Directive> {
    let (kind, subjects) = match item {
        Item::Result(_) => (DirectiveKind::LoadedTools, tools::loaded_by(json)),
        Item::Opaque(opaque) => of_opaque(layout, opaque, json, is_whole)?,
        Item::Image(_) if layout.role == Role::System => (DirectiveKind::Turn, vec![digest(json.json())]),
        _ => return None,
    };
    let loads_nothing = kind == DirectiveKind::LoadedTools && subjects.is_empty();
    (!loads_nothing).then(|| Directive::new(kind, Some(at), subjects))
}

fn of_opaque(
    layout: &Layout<'_>,
    opaque: &Opaque,
    json: &Object<'_>,
    is_whole: bool,
) -> Option<(DirectiveKind, Vec<String>)> {
    // Where we cannot tell what an item settles, only an equal one replaces it.
    let itself = || vec![digest(json.json())];
    let named = |subject: String| Some((DirectiveKind::Setting, vec![subject]));
    match (class(layout.format, &opaque.kind), &*opaque.kind) {
        // One without content stands for a compaction that failed.
        (_, "compaction") if !json.has("content") && !json.has("encrypted_content") => None,
        (_, "compaction") => Some((DirectiveKind::ProviderSummary, vec!["summary".into()])),
        (_, "tool_search_output" | "tool_search_tool_result") => {
            Some((DirectiveKind::LoadedTools, tools::loaded_by(json)))
        }
        (_, "current_time_reminder" | "compaction_trigger") => Some((DirectiveKind::Passing, Vec::new())),
        // The task is encrypted, so it cannot be excerpted.
        (_, "agent_message") if wordings::all(|it| it.new_tasks).any(|mark| opaque.text.contains(mark)) => {
            named("task".into())
        }
        (_, "mcp_list_tools") => named(format!("tools of {}", json.word("server_label"))),
        (_, "mcp_tool_listing") => named(format!("tools of {}", json.word("mcp_server_name"))),
        (_, "reasoning_deadline") => named("reasoning deadline".into()),
        (Some(Class::InForce), _) => {
            let subjects = tools::changed_by(json);
            Some((DirectiveKind::Setting, if subjects.is_empty() { itself() } else { subjects }))
        }
        _ if layout.role == Role::System => Some((DirectiveKind::Setting, itself())),
        (None, _) if is_whole => Some((DirectiveKind::Unknown, itself())),
        _ => None,
    }
}
