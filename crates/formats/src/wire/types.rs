//! Every type of item and block in the `openai` and `anthropic` SDKs, and what it is to a compaction.

use throughline_core::Format;

/// What an item or block is to a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// What was said or shown. It can be folded.
    Conversation,
    /// It holds from there on, so its newest version is carried whole.
    InForce,
    /// It is valid only with its other half.
    HalfOfPair,
    /// The provider wrote it and reads it again. It stays as it came, or goes with its round.
    Providers,
}

use Class::{Conversation, HalfOfPair, InForce, Providers};

/// `None` for a type that the SDKs did not have.
pub(crate) fn class(format: Format, kind: &str) -> Option<Class> {
    let rows = match format {
        Format::Chat => CHAT,
        Format::Responses => RESPONSES,
        Format::Anthropic => ANTHROPIC,
        _ => &[],
    };
    rows.iter().find(|(_, kinds)| kinds.contains(&kind)).map(|(class, _)| *class)
}

type Rows = &'static [(Class, &'static [&'static str])];

const CHAT: Rows =
    &[(Conversation, &["text", "image_url", "input_audio", "file", "refusal"]), (HalfOfPair, &["function", "custom"])];

const RESPONSES: Rows = &[
    (
        Conversation,
        &[
            "message", "agent_message", "input_text", "output_text", "refusal", "input_image", "input_file",
            "input_audio", "input_video_reference", "computer_screenshot", "current_time_reminder",
            "compaction_trigger",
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

const ANTHROPIC: Rows = &[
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs THROUGHLINE_TEST_SDK_PYTHON, a Python with tests/proxy/requirements.txt"]
    fn every_type_of_the_pinned_sdks_is_classified() {
        let python = std::env::var_os("THROUGHLINE_TEST_SDK_PYTHON").expect("THROUGHLINE_TEST_SDK_PYTHON is set");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/proxy/sdk_types.py");
        let output = std::process::Command::new(python).arg(script).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

        let listed: Vec<(Format, String)> = serde_json::from_slice(&output.stdout).unwrap();
        assert!(listed.len() > 70, "the script found only {listed:?}");
        let missing: Vec<_> = listed.iter().filter(|(format, kind)| class(*format, kind).is_none()).collect();
        assert!(missing.is_empty(), "the table lacks {missing:?}");
    }
}
