//! A reply holds its calls and its reasoning in fields beside its content, and each result is a message.

use throughline_core::{Call, Item, Reasoning, Role};

use super::Chat;
use crate::{
    api::{Messages, WrittenCall, common_role},
    json::{self, Object},
    wire::{
        Layout, Part, Pdf, Picture, block,
        layout::{blocks_among, content_parts, set_content},
        opaque,
    },
};

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
const OTHER_REPLY_FIELDS: [&str; 3] = ["refusal", "function_call", "audio"];

impl Messages for Chat {
    fn open<'a>(&self, fields: &Object<'a>) -> Result<(Role, Vec<Part<'a>>), &'static str> {
        let role = match &*fields.word("role") {
            "tool" => return Ok((Role::Tool, vec![Part::Whole])),
            "function" => Role::Tool,
            _ => {
                common_role(fields).or(Err("a message needs a `role` of system, developer, user, assistant or tool"))?
            }
        };
        let content = content_parts(fields, "text")?;
        if role != Role::Assistant {
            return Ok((role, content));
        }
        let mut parts: Vec<_> = reply_fields(fields).map(Part::Field).chain(content).collect();
        if let Some(calls) = fields.source("tool_calls") {
            let calls = json::objects(calls).ok_or("`tool_calls` must be a list of objects")?;
            parts.extend(calls.into_iter().map(Part::ToolCall));
        }
        Ok((role, parts))
    }

    fn item(&self, Layout { role, fields, .. }: &Layout<'_>, part: &Part<'_>) -> Item {
        match part {
            Part::Block(block) if *role == Role::Assistant && block.kind() == "thinking" => {
                Item::Reasoning(Reasoning::new(block.word("thinking"), false))
            }
            Part::Block(block) => block::item(*role, block),
            Part::ToolCall(call) => {
                let tool = call.object(tool_key(call));
                let arguments = block::arguments(tool.get("arguments").or(tool.get("input")));
                Item::Call(Call::new(call.word("id"), tool.word("name"), arguments))
            }
            Part::Field(key) if REASONING_FIELDS.contains(key) => {
                Item::Reasoning(Reasoning::new(fields.word(key), false))
            }
            Part::Field("refusal") => block::text_item(*role, fields.word("refusal").into()),
            Part::Field(key) => Item::Opaque(opaque::item(key, &fields.object(key))),
            Part::Whole => {
                let mut result = block::result(&fields.word("tool_call_id"), fields.get("content"));
                result.outcome = block::outcome(fields);
                Item::Result(result)
            }
        }
    }

    fn close<'a>(&self, fields: &mut Object<'a>, role: Role, parts: Vec<Part<'a>>) {
        if role == Role::Assistant {
            let is_kept = |key| parts.iter().any(|part| matches!(part, Part::Field(kept) if *kept == key));
            let removed: Vec<_> = reply_fields(fields).filter(|key| !is_kept(*key)).collect();
            for key in removed {
                fields.remove(key);
            }
        }
        let blocks = blocks_among(&parts);
        let calls = calls_among(&parts);
        if blocks.is_empty() && calls.is_some() {
            fields.set("content", "null");
        } else {
            set_content(fields, &blocks);
        }
        match calls {
            Some(calls) => fields.set("tool_calls", calls),
            None => fields.remove("tool_calls"),
        }
    }

    fn takes_block(&self, kind: &str, role: Role) -> Option<bool> {
        match kind {
            "text" => Some(true),
            "thinking" | "refusal" => Some(role == Role::Assistant),
            "image_url" => Some(role != Role::Assistant),
            _ => None,
        }
    }

    fn picture_in(&self, block: &Object<'_>) -> Option<Picture> {
        if block.kind() != "image_url" {
            return None;
        }
        Picture::located(block, "image_url").or_else(|| Picture::located(&block.object("image_url"), "url"))
    }

    fn pdf_in(&self, block: &Object<'_>) -> Option<Pdf> {
        (block.kind() == "file").then(|| Pdf::of_file(&block.object("file")))?
    }

    fn text_kind(&self, _: Role) -> &'static str {
        "text"
    }

    fn message(&self, role: &str, parts: &[Part<'_>]) -> Object<'static> {
        let blocks = blocks_among(parts);
        let content = if blocks.is_empty() { "null".into() } else { block::string_or_list(&blocks) };
        let mut message = Object::default().with_text("role", role).with("content", content);
        if let Some(calls) = calls_among(parts) {
            message.set("tool_calls", calls);
        }
        message
    }

    fn picture(&self, picture: &Picture) -> Option<Object<'static>> {
        let address = Object::default().with_text("url", &picture.url()?);
        Some(Object::of_kind("image_url").with("image_url", address.json()))
    }

    fn pdf(&self, pdf: &Pdf) -> Object<'static> {
        Object::of_kind("file").with("file", pdf.added_to(Object::default()).json())
    }

    fn call(&self, call: &Call, arguments: &str) -> WrittenCall {
        let function = Object::default().with_text("name", &call.name).with_text("arguments", arguments);
        let call = Object::default().with_text("id", &call.id).with_text("type", "function");
        WrittenCall::InReply(Part::ToolCall(call.with("function", function.json())))
    }

    fn result(&self, call_id: &str, content: String, _: bool) -> Object<'static> {
        Object::default().with_text("role", "tool").with_text("tool_call_id", call_id).with("content", content)
    }

    fn output_key(&self) -> &'static str {
        "content"
    }

    fn set_call_id(&self, layout: &mut Layout<'_>, at: usize, id: &str) {
        match &mut layout.parts[at] {
            Part::ToolCall(call) => call.set("id", json::quote(id)),
            _ => layout.fields.set("tool_call_id", json::quote(id)),
        }
    }

    fn set_call_name<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, name: &str) {
        if let Part::ToolCall(call) = part {
            let key = tool_key(call);
            call.set(key, call.object(key).with_text("name", name).json());
        }
    }

    fn mend_arguments<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, call: &Call) -> bool {
        let Part::ToolCall(listed) = part else { return false };
        let function = listed.object("function");
        if listed.has("custom") || block::has_object_as_string(&function, call) {
            return false;
        }
        let function = function.with_text("arguments", &block::arguments_json(call)).json();
        listed.set("function", function);
        true
    }
}

fn tool_key(call: &Object<'_>) -> &'static str {
    if call.has("custom") { "custom" } else { "function" }
}

/// The JSON of `tool_calls`, if there are any.
fn calls_among(parts: &[Part<'_>]) -> Option<String> {
    let json = |part: &Part<'_>| if let Part::ToolCall(call) = part { Some(call.json()) } else { None };
    let calls: Vec<String> = parts.iter().filter_map(json).collect();
    (!calls.is_empty()).then(|| json::list(calls))
}

/// The fields of a reply that are items.
fn reply_fields<'f>(fields: &'f Object<'_>) -> impl Iterator<Item = &'static str> + 'f {
    let reasoning = REASONING_FIELDS.into_iter().find(|key| fields.get(key).is_some_and(|json| json.starts_with('"')));
    reasoning.into_iter().chain(OTHER_REPLY_FIELDS.into_iter().filter(|key| fields.has(key)))
}
