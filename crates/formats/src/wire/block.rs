//! Content blocks, which are much alike in all formats.

use throughline_core::{Call, Format, Item, Role, Text, ToolOutcome, ToolResult};

use super::{Picture, opaque};
use crate::{
    api, injected,
    json::{self, Object},
};

pub(crate) fn text(format: Format, role: Role, text: &str) -> Object<'static> {
    Object::of_kind(api::of(format).text_kind(role)).with_text("text", text)
}

/// Whether this kind of block is known to be refused here. A kind that no format knows is let through.
pub(crate) fn is_misplaced(format: Format, role: Role, kind: &str) -> bool {
    match api::of(format).takes_block(kind, role) {
        Some(is_taken) => !is_taken,
        None => kind.is_empty() || api::ALL.iter().any(|other| other.takes_block(kind, role).is_some()),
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

/// A block that is no call, result or reasoning.
pub(crate) fn item(role: Role, block: &Object<'_>) -> Item {
    if let Some(words) = words(block) {
        return text_item(role, words);
    }
    if let Some(picture) = Picture::of(block) {
        return Item::Image(picture.item());
    }
    let kind = block.kind();
    Item::Opaque(opaque::item(if kind.is_empty() { "block" } else { &kind }, block))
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
    let mut texts = Vec::new();
    let mut images = Vec::new();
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

/// What a result's own fields say of its call: Anthropic's flag, or a `status` as LangChain writes it.
pub(crate) fn outcome(result: &Object<'_>) -> ToolOutcome {
    match (result.boolean("is_error"), &*result.word("status")) {
        (_, "error" | "failed") => ToolOutcome::Failed,
        (None, "success") => ToolOutcome::Worked,
        (is_error, _) => ToolOutcome::of_error_flag(is_error),
    }
}

/// What can be read in a `content` field of any shape.
pub(crate) fn plain_text(content: Option<&str>) -> String {
    result("", content).text
}

/// The JSON of a `content` field, for an API that takes a lone text as a string.
pub(crate) fn string_or_list(blocks: &[Object<'_>]) -> String {
    match blocks {
        [only] if only.kind() == "text" && only.fields().count() == 2 => only.get("text").unwrap_or("\"\"").into(),
        _ => json::list_of(blocks),
    }
}

/// Whether a call's `arguments` are a string that holds a JSON object, as both of OpenAI's APIs want them.
pub(crate) fn has_object_as_string(tool: &Object<'_>, call: &Call) -> bool {
    tool.get("arguments").is_some_and(|json| json.starts_with('"')) && Object::parse(&call.arguments).is_some()
}
