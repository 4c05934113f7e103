//! LangChain's messages, from Python or JavaScript: as `messages_to_dict`, `dumpd` or `model_dump` write them.

use throughline_core::{Error, ErrorKind, Message, Result, ToolOutcome, Usage};

use super::draft::{self, Draft};
use crate::{
    json::{self, Object},
    wire::block,
};

/// Each class, its `type`, and its role in Chat. One without a role names its own.
const CLASSES: &[(&str, &str, &str)] = &[
    ("HumanMessage", "human", "user"),
    ("AIMessage", "ai", "assistant"),
    ("SystemMessage", "system", "system"),
    ("ToolMessage", "tool", "tool"),
    ("FunctionMessage", "function", "function"),
    ("ChatMessage", "chat", ""),
    ("ChatMessage", "generic", ""),
];
/// Fields that the Chat message says again.
const READ: &[&str] =
    &["type", "role", "content", "tool_calls", "invalid_tool_calls", "tool_call_chunks", "tool_call_id"];

pub(super) fn claims(message: &Object<'_>) -> bool {
    // Chat lists that an application has annotated can have a `type` beside their role.
    opened(message).is_some_and(|(role, _)| role.is_empty() || !message.has("role"))
}

/// A message's role, and its fields without their wrapper.
fn opened<'a>(message: &'a Object<'_>) -> Option<(&'static str, Object<'a>)> {
    let (name, fields) = match &*message.kind() {
        "constructor" => {
            let path = json::elements(message.get("id")?).ok()?;
            (json::text(path.last()?)?.into_owned(), message.object("kwargs"))
        }
        kind if message.has("data") => (kind.to_owned(), message.object("data")),
        kind => (kind.to_owned(), message.clone()),
    };
    let name = name.strip_suffix("Chunk").unwrap_or(&name);
    let (_, _, role) = CLASSES.iter().find(|(class, kind, _)| name == *class || name == *kind)?;
    let is_ours = fields.has("content") && (!role.is_empty() || fields.has("additional_kwargs") || message.has("lc"));
    is_ours.then_some((role, fields))
}

pub(super) fn read(message: &Object<'_>) -> Result<Vec<Message>> {
    let Some((role, fields)) = opened(message) else {
        // LangChain takes Chat messages among its own.
        if message.has("role") {
            return Ok(vec![draft::message(message, &Object::default(), ToolOutcome::Unknown)?]);
        }
        let cause = "it is none of LangChain's human, ai, system and tool messages with a `content`; leave it out";
        return Err(Error::new(ErrorKind::Input, cause));
    };
    let own_role = fields.word("role");
    let role = match (role, &*own_role) {
        ("", "human") => "user",
        ("", "ai") => "assistant",
        ("", own) => own,
        (role, _) => role,
    };
    let mut written = match role {
        "tool" => content(&fields, false)?.in_answer_to(&fields.word("tool_call_id")),
        "assistant" => reply(&fields)?,
        _ => content(&fields, false)?.in_role(role),
    };
    if let Some(name) = fields.name("name").filter(|_| role != "tool") {
        written.set("name", json::quote(&name));
    }

    let mut rest = fields.clone();
    rest.take(|key| READ.contains(&key));
    let outcome = if role == "tool" { block::outcome(&fields) } else { ToolOutcome::Unknown };
    let message = draft::message(&written, &rest, outcome)?;
    let mut provenance = message.provenance().clone();
    provenance.usage = usage(&fields.object("usage_metadata"));
    Ok(vec![message.with_provenance(provenance)])
}

fn reply(fields: &Object<'_>) -> Result<Object<'static>> {
    let calls = [fields.objects("tool_calls"), fields.objects("invalid_tool_calls")].concat();
    let mut draft = content(fields, !calls.is_empty())?;
    for call in &calls {
        draft.call(&call.word("id"), &call.word("name"), call.get("args"));
    }
    // Older versions have only the provider's own spelling.
    let providers = fields.object("additional_kwargs");
    if !draft.has_calls() {
        for call in providers.objects("tool_calls") {
            let function = call.object("function");
            draft.call(&call.word("id"), &function.word("name"), function.get("arguments"));
        }
    }
    draft.reasoning(&providers.word("reasoning_content"));
    draft.text(&providers.word("refusal"));
    let old_call = providers.get("function_call").filter(|_| !draft.has_calls());
    let written = draft.in_role("assistant");
    Ok(match old_call {
        Some(call) => written.with("function_call", call.to_owned()),
        None => written,
    })
}

/// With `has_calls`, the blocks that repeat the message's calls are left out.
fn content(fields: &Object<'_>, has_calls: bool) -> Result<Draft> {
    let json = fields.get("content").unwrap_or("[]");
    let pieces = if json.starts_with('"') { Ok(vec![json]) } else { json::elements(json) };
    let pieces = pieces.map_err(|_| Error::new(ErrorKind::Input, "`content` must be a string or a list"))?;
    let mut draft = Draft::default();
    for piece in pieces {
        match Object::parse(piece).filter(|block| block.has("type")) {
            Some(block) => add_block(&mut draft, &block, has_calls),
            // A tool can return a list of any values.
            None => draft.text(&json::text(piece).unwrap_or_else(|| json::compact(piece).into())),
        }
    }
    Ok(draft)
}

fn add_block(draft: &mut Draft, block: &Object<'_>, has_calls: bool) {
    match &*block.kind() {
        "text" | "text-plain" if block.has("text") => draft.text(&block.word("text")),
        "thinking" | "reasoning" | "redacted_thinking" => {
            draft.reasoning(&block.word("thinking"));
            draft.reasoning(&block.word("reasoning"));
            block.objects("summary").iter().for_each(|summary| draft.reasoning(&summary.word("text")));
        }
        "tool_use" | "tool_call" | "tool_call_chunk" | "invalid_tool_call" | "function_call" => {
            let id = block.name("call_id").or_else(|| block.name("id")).unwrap_or_default();
            let arguments = ["args", "input", "arguments"].iter().find_map(|key| block.get(key));
            if !has_calls {
                draft.call(&id, &block.word("name"), arguments);
            }
        }
        kind @ ("image" | "file") => {
            // Anthropic's spelling has the same fields one level down.
            let file = if block.has("source") { block.object("source") } else { block.clone() };
            let first_of = |keys: &[&str]| keys.iter().find_map(|key| file.name(key));
            let media_type = first_of(&["mime_type", "mimeType", "media_type"]).unwrap_or_else(|| kind.into());
            let source = first_of(&["base64", "data", "url"]).unwrap_or_default();
            draft.file(&media_type, &source, block.name("filename"), block);
        }
        _ => draft.block(block),
    }
}

fn usage(counts: &Object<'_>) -> Option<Usage> {
    let mut usage = Usage::new(counts.number("input_tokens")?, counts.number("output_tokens").unwrap_or(0));
    let details = counts.object("input_token_details");
    usage.cache_read = details.number("cache_read").unwrap_or(0);
    usage.cache_write = details.number("cache_creation").unwrap_or(0);
    (usage.input > 0).then_some(usage)
}
