//! Content blocks, which are much alike in all formats.

use throughline_core::{Call, Format, Item, Reasoning, Role, Text, ToolResult};

use super::{Picture, opaque};
use crate::{
    injected,
    json::{self, Object},
};

pub(crate) fn text_kind(format: Format, role: Role) -> &'static str {
    match (format, role) {
        (Format::Responses, Role::Assistant) => "output_text",
        (Format::Responses, _) => "input_text",
        _ => "text",
    }
}

pub(crate) fn text(format: Format, role: Role, text: &str) -> Object<'static> {
    Object::of_kind(text_kind(format, role)).with_text("text", text)
}

/// Whether this kind of block is known to be refused here. A kind that no format knows is let through.
pub(crate) fn is_misplaced(format: Format, role: Role, kind: &str) -> bool {
    let reply = role == Role::Assistant;
    !match kind {
        "text" | "input_text" | "output_text" => kind == text_kind(format, role),
        "image" | "tool_result" => format == Format::Anthropic && !reply && role != Role::System,
        "tool_use" | "redacted_thinking" => format == Format::Anthropic && reply,
        "thinking" => format != Format::Responses && reply,
        "image_url" => format == Format::Chat && !reply,
        "input_image" | "input_file" => format == Format::Responses && !reply,
        "refusal" => format != Format::Anthropic && reply,
        kind => !kind.is_empty(),
    }
}

/// The words of a text block of any format.
pub(crate) fn words(block: &Object<'_>) -> Option<String> {
    match &*block.kind() {
        "text" | "input_text" | "output_text" => Some(block.word("text").into()),
        "refusal" => Some(block.word("refusal").into()),
        _ => None,
    }
}

pub(crate) fn is_blank(block: &Object<'_>) -> bool {
    // Most texts show at their first byte that they say something, and need no decoding.
    let starts_with_word =
        |json: &str| json.as_bytes().get(1).is_some_and(|byte| byte.is_ascii_graphic() && !b"\\\"".contains(byte));
    !block.get("text").is_some_and(|json| json.starts_with('"') && starts_with_word(json))
        && words(block).is_some_and(|words| words.trim().is_empty())
}

pub(crate) fn text_item(role: Role, words: String) -> Item {
    let mut text = Text::new(words);
    if role == Role::User {
        text.injected = injected::ranges(&text.text);
    }
    Item::Text(text)
}

pub(crate) fn item(format: Format, role: Role, block: &Object<'_>) -> Item {
    if let Some(words) = words(block) {
        return text_item(role, words);
    }
    if let Some(picture) = Picture::of(block) {
        return Item::Image(picture.item());
    }
    let kind = block.kind();
    match if is_misplaced(format, role, &kind) { "" } else { &*kind } {
        "tool_use" => Item::Call(Call::new(block.word("id"), block.word("name"), arguments(block.get("input")))),
        "tool_result" => {
            let mut result = result(&block.word("tool_use_id"), block.get("content"));
            result.is_error = block.flag("is_error") || block.word("status") == "failed";
            result.is_running = block.word("status") == "running";
            Item::Result(result)
        }
        "thinking" | "redacted_thinking" => {
            let signed = block.name("signature").is_some() || block.has("data");
            Item::Reasoning(Reasoning::new(block.word("thinking"), signed && format == Format::Anthropic))
        }
        _ => Item::Opaque(opaque::item(if kind.is_empty() { "block" } else { &kind }, block)),
    }
}

/// A call's arguments, whether they came as a string or as JSON.
pub(crate) fn arguments(json: Option<&str>) -> String {
    json.map_or_else(String::new, |json| json::text(json).map_or_else(|| json::compact(json), String::from))
}

/// The arguments as the JSON of an object, wrapped as [`Call::arguments_object`] does where they are none.
pub(crate) fn arguments_json(call: &Call) -> String {
    // Arguments that become part of a request's own JSON must leave room for the levels around them.
    const DEEPEST: usize = crate::MAX_NESTING - 16;
    match call.arguments.trim() {
        "" => "{}".into(),
        json if Object::parse(json).is_some() && json::too_deep(json, DEEPEST).is_none() => json.into(),
        _ => Object::default().with_text("input", &call.arguments).json(),
    }
}

/// The blocks of a result's content. One that is neither text nor a list of blocks has none.
pub(crate) fn result_blocks(content: &str) -> Option<Vec<Object<'_>>> {
    json::objects(content).or_else(|| Object::parse(content).filter(|block| block.has("type")).map(|block| vec![block]))
}

pub(crate) fn result(call_id: &str, content: Option<&str>) -> ToolResult {
    let Some(blocks) = content.and_then(result_blocks) else { return ToolResult::new(call_id, arguments(content)) };
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in &blocks {
        match (words(block), Picture::of(block)) {
            (Some(words), _) => texts.push(words),
            (_, Some(picture)) => images.push(picture.item()),
            _ if block.has("type") => texts.push(opaque::describe(&opaque::item(&block.kind(), block))),
            _ => texts.push(opaque::item("", block).text),
        }
    }
    texts.retain(|text| !text.trim().is_empty());
    let mut result = ToolResult::new(call_id, texts.join("\n"));
    result.images = images;
    result
}

/// What can be read in a `content` field of any shape.
pub(crate) fn plain_text(content: Option<&str>) -> String {
    result("", content).text
}

/// The JSON of a `content` field.
pub(crate) fn content(format: Format, blocks: &[Object<'_>]) -> String {
    match blocks {
        [] if format == Format::Chat => "null".into(),
        [only] if format != Format::Responses && only.kind() == "text" && only.fields().count() == 2 => {
            only.get("text").unwrap_or("\"\"").into()
        }
        _ => json::list_of(blocks),
    }
}
