//! Signs that a provider ran tools of its own, such as a web search. Gateways carry one API's signs into another.

use serde_json::Value;

/// The calls of the Responses API that the client runs. The provider runs every other.
const CLIENTS_CALLS: &[&str] = &[
    "function_call", "custom_tool_call", "tool_call", "computer_call", "local_shell_call", "shell_call",
    "apply_patch_call", "tool_search_call",
];
/// Fields that count such runs, or hold what they found.
const FIELDS: &[&str] = &[
    "server_tool_use", "server_tool_use_details", "num_server_side_tools_used", "num_sources_used",
    "num_search_queries", "search_results", "executed_tools", "url_citation", "groundingMetadata",
    "urlContextMetadata", "toolUsePromptTokenCount", "executableCode", "codeExecutionResult",
];
/// These hold the client's own schemas and arguments, whose fields can have any name.
const CLIENTS_FIELDS: &[&str] = &["tools", "tool_choice", "text", "metadata", "input", "args"];

/// Whether a block or an item of this type is such a sign.
pub(crate) fn is_providers_tool(kind: &str) -> bool {
    kind.ends_with("_tool_use")
        || kind.ends_with("_tool_result")
        || (kind.ends_with("_call") && !CLIENTS_CALLS.contains(&kind))
        || kind == "mcp_list_tools"
        || FIELDS.contains(&kind)
}

/// Whether a reply, an event or a usage has such a sign anywhere.
pub(super) fn has_sign(json: &Value) -> bool {
    match json {
        Value::Array(values) => values.iter().any(has_sign),
        Value::Object(fields) => fields.iter().any(|(name, value)| match name.as_str() {
            "type" => value.as_str().is_some_and(is_providers_tool),
            name if FIELDS.contains(&name) => is_filled(value),
            name => !CLIENTS_FIELDS.contains(&name) && has_sign(value),
        }),
        _ => false,
    }
}

/// Many replies have these fields empty, or full of zeros.
fn is_filled(json: &Value) -> bool {
    match json {
        Value::Array(values) => !values.is_empty(),
        Value::Object(fields) => fields.values().any(is_filled),
        _ => !json.is_null() && *json != 0,
    }
}
