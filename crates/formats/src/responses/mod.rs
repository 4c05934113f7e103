//! OpenAI's Responses.

mod messages;
mod reasoning;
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
        Types, class,
    },
};

const FORMAT: Format = Format::Responses;

const TYPES: Types = &[
    (
        Conversation,
        &[
            "message", "agent_message", "input_text", "output_text", "refusal", "input_image", "input_file",
            "input_audio", "input_video_reference", "computer_screenshot", "current_time_reminder",
            "compaction_trigger", "text",
        ],
    ),
    (
        InForce,
        &[
            "additional_tools", "configuration_update", "tool_search_output", "mcp_list_tools", "reasoning_deadline",
            "compaction",
        ],
    ),
    (
        HalfOfPair,
        &[
            "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "computer_call",
            "computer_call_output", "local_shell_call", "local_shell_call_output", "shell_call", "shell_call_output",
            "apply_patch_call", "apply_patch_call_output", "clock_call", "clock_call_output", "multi_agent_call",
            "multi_agent_call_output", "video_metadata_call", "video_metadata_call_output", "video_read_call",
            "video_read_call_output", "tool_search_call", "mcp_approval_request", "mcp_approval_response",
        ],
    ),
    (
        Providers,
        &[
            "reasoning", "item_reference", "web_search_call", "file_search_call", "code_interpreter_call",
            "image_generation_call", "mcp_call", "program", "program_output", "encrypted_content", "reasoning_text",
            "summary_text",
        ],
    ),
];

pub(crate) struct Responses;

impl Api for Responses {
    fn format(&self) -> Format {
        FORMAT
    }

    fn types(&self) -> Types {
        TYPES
    }

    fn claims_message(&self, message: &Object<'_>) -> bool {
        let kind = message.kind();
        let is_item = !message.has("role") && message.has("type");
        is_item || (!matches!(&*kind, "message" | "text") && class(FORMAT, &kind).is_some())
    }

    fn claims_block(&self, block: &Object<'_>) -> bool {
        matches!(&*block.kind(), "input_text" | "output_text" | "input_image" | "input_file")
    }

    fn claims_request(&self, request: &Object<'_>, messages: &[&str]) -> bool {
        let is_item = |message: Object<'_>| message.kind() == "message" && message.text("content").is_some();
        !request.has("messages") && messages.iter().filter_map(|raw| Object::parse(raw)).any(is_item)
    }
}
