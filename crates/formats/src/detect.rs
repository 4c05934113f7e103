//! Tells the three wire formats apart.

use throughline_core::Format;

use crate::{json::Object, wire::types};

/// The format of a list, by the first thing in it that only one format has, and else by its request.
pub(crate) fn detect(elements: &[&str], request: &Object<'_>) -> Format {
    let messages = || elements.iter().filter_map(|raw| Object::parse(raw));
    if let Some(format) = messages().find_map(|message| telltale(&message)) {
        return format;
    }
    let has_schema = request.objects("tools").iter().any(|tool| tool.has("input_schema"));
    if has_schema
        || ["system", "anthropic_version", "stop_sequences"].iter().any(|key| request.has(key))
        || request.object("thread").has("type")
    {
        return Format::Anthropic;
    }
    let is_item = |message: Object<'_>| message.kind() == "message" && message.text("content").is_some();
    if !request.has("messages") && messages().any(is_item) { Format::Responses } else { Format::Chat }
}

fn telltale(message: &Object<'_>) -> Option<Format> {
    if !message.has("role") {
        return message.has("type").then_some(Format::Responses);
    }
    if !matches!(&*message.kind(), "" | "message") && types::class(Format::Responses, &message.kind()).is_some() {
        return Some(Format::Responses);
    }
    if message.word("role") == "system" && (message.has("output_config") || message.has("clear_at")) {
        return Some(Format::Anthropic);
    }
    if message.word("role") == "tool" || message.has("tool_calls") || message.has("reasoning_content") {
        return Some(Format::Chat);
    }
    message.objects("content").iter().find_map(|block| match &*block.kind() {
        "input_text" | "output_text" | "input_image" | "input_file" => Some(Format::Responses),
        "image_url" | "input_audio" | "file" => Some(Format::Chat),
        "thinking" if block.text("thinking").is_none() => None,
        "image" | "document" | "thinking" | "redacted_thinking" | "compaction" => Some(Format::Anthropic),
        "tool_addition" | "tool_removal" => Some(Format::Anthropic),
        kind => (kind.ends_with("tool_use") || kind.ends_with("tool_result")).then_some(Format::Anthropic),
    })
}
