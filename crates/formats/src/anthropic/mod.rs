//! Anthropic's Messages.

pub(crate) mod citations;
mod messages;
mod replies;
mod requests;
mod stream;
mod validity;

use throughline_core::Format;

use crate::{
    api::Api,
    json::Object,
    wire::types::{
        Class::{Conversation, HalfOfPair, InForce, Providers},
        Types,
    },
};

const FORMAT: Format = Format::Anthropic;

const TYPES: Types = &[
    (Conversation, &["text", "image", "document", "search_result", "container_upload", "browser_state"]),
    (
        InForce,
        &[
            "tool_addition", "tool_removal", "tool_reference", "tool_search_tool_result", "mcp_tool_listing",
            "compaction",
        ],
    ),
    (
        HalfOfPair,
        &[
            "tool_use",
            "tool_result",
            "server_tool_use",
            "web_search_tool_result",
            "web_fetch_tool_result",
            "advisor_tool_result",
            "code_execution_tool_result",
            "bash_code_execution_tool_result",
            "text_editor_code_execution_tool_result",
            "mcp_tool_use",
            "mcp_tool_result",
        ],
    ),
    (Providers, &["thinking", "redacted_thinking", "fallback"]),
];

pub(crate) struct Anthropic;

impl Api for Anthropic {
    fn format(&self) -> Format {
        FORMAT
    }

    fn types(&self) -> Types {
        TYPES
    }

    fn claims_message(&self, message: &Object<'_>) -> bool {
        message.word("role") == "system" && (message.has("output_config") || message.has("clear_at"))
    }

    fn claims_block(&self, block: &Object<'_>) -> bool {
        match &*block.kind() {
            // Mistral has a block of this type in Chat, but with a list in it.
            "thinking" => block.text("thinking").is_some(),
            "image" | "document" | "redacted_thinking" | "compaction" | "tool_addition" | "tool_removal" => true,
            kind => kind.ends_with("tool_use") || kind.ends_with("tool_result"),
        }
    }

    fn claims_request(&self, request: &Object<'_>, _: &[&str]) -> bool {
        request.objects("tools").iter().any(|tool| tool.has("input_schema"))
            || ["system", "anthropic_version", "stop_sequences"].iter().any(|key| request.has(key))
            || request.object("thread").has("type")
    }
}
