//! A function's response: any JSON object, and for newer models files beside it.

use throughline_core::{ToolOutcome, ToolResult};

use super::parts::{self, RESPONSE};
use crate::{
    json::{self, Object},
    wire::block,
};

/// Google names the first two. Its SDK and LangChain wrap a tool's text in the others.
const TEXT_KEYS: [&str; 4] = ["output", "error", "result", "content"];

/// How Gemini CLI marks an old result that it has shortened in its own history.
const SHORTENED: [&str; 2] = ["<tool_output_masked>", "[Tool output collapsed from previous turn: "];

pub(super) fn read(part: &Object<'_>) -> ToolResult {
    let function = RESPONSE.object(part);
    let mut result = block::result(&parts::id_of(&function), Some(&content(part)));
    result.tool = function.name("name");
    // `output` marks no success: Gemini CLI puts what a failed command printed there.
    result.outcome = if is_error(&function) { ToolOutcome::Failed } else { ToolOutcome::Unknown };
    result.is_shortened = SHORTENED.iter().any(|mark| result.text.contains(mark));
    result
}

fn is_error(function: &Object<'_>) -> bool {
    function.object("response").get("error").is_some_and(|error| !matches!(error, "false" | "\"\""))
}

/// Whether its `response` is a JSON object, as it must be.
pub(super) fn is_sound(part: &Object<'_>) -> bool {
    RESPONSE.object(part).get("response").is_some_and(|json| json.starts_with('{'))
}

/// What it holds, as other APIs spell that: the JSON of a string, or of a list of blocks.
pub(super) fn content(part: &Object<'_>) -> String {
    let function = RESPONSE.object(part);
    let text = text(function.get("response"));
    let files = function.objects("parts");
    if files.is_empty() {
        return text;
    }
    let words = Object::of_kind("text").with("text", text);
    json::list_of(&[words].into_iter().chain(files.into_iter().map(parts::typed)).collect::<Vec<_>>())
}

/// The JSON of a string: the text that a response wraps, or else the response itself.
fn text(response: Option<&str>) -> String {
    let response = response.unwrap_or("{}");
    let Some(fields) = Object::parse(response) else { return json::quote(&block::arguments(Some(response))) };
    match fields.fields().collect::<Vec<_>>()[..] {
        [] => json::quote(""),
        [(key, text)] if TEXT_KEYS.contains(&key) && text.starts_with('"') => text.to_owned(),
        _ => json::quote(&json::compact(response)),
    }
}

/// Puts what [`content`] gives in the place of all that the result in `part` holds.
pub(super) fn set_content(part: &mut Object<'_>, content: &str) {
    let function = RESPONSE.object(part);
    let is_error = is_error(&function);
    let function = with_content(function.into_owned(), content, is_error).json();
    part.set(RESPONSE.key(part), function);
}

pub(super) fn with_content(mut function: Object<'static>, content: &str, is_error: bool) -> Object<'static> {
    let (texts, files): (Vec<_>, Vec<_>) =
        json::objects(content).unwrap_or_default().into_iter().partition(|block| block.kind() == "text");
    let texts: Vec<_> = texts.iter().map(|block| block.word("text")).collect();
    let text = if content.starts_with('"') { content.to_owned() } else { json::quote(&texts.join("\n")) };

    function.set("response", Object::default().with(if is_error { "error" } else { "output" }, text).json());
    function.remove("parts");
    if !files.is_empty() {
        function.set("parts", parts::written(files));
    }
    function
}
