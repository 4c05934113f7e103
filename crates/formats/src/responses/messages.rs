//! The list holds items. A message is one kind of item, and each call, result and reasoning is another.

use throughline_core::{Call, Item, Opaque, Reasoning, Role, ToolOutcome, effects::TiePart};

use super::{FORMAT, Responses};
use crate::{
    api::{Messages, WrittenCall, common_role},
    json::{self, Object},
    wire::{
        Layout, Part, Pdf, Picture, block,
        layout::{blocks_among, content_parts},
        opaque,
        types::{Class, class},
    },
};

/// The items that the client writes, other than messages and results.
const CLIENT_ITEMS: &[&str] = &["compaction", "compaction_trigger", "mcp_approval_response", "agent_message"];

impl Messages for Responses {
    fn open<'a>(&self, fields: &Object<'a>) -> Result<(Role, Vec<Part<'a>>), &'static str> {
        let role = match &*fields.kind() {
            // A reference to a stored item may leave its type out.
            "" if fields.word("role").is_empty() && fields.has("id") => Role::Assistant,
            "" | "message" => {
                let role = common_role(fields)?;
                return Ok((role, content_parts(fields, self.text_kind(role))?));
            }
            _ if is_result(fields) => Role::Tool,
            kind if CLIENT_ITEMS.contains(&kind) => Role::User,
            "additional_tools" | "configuration_update" => Role::System,
            _ if common_role(fields) == Ok(Role::System) => Role::System,
            _ => Role::Assistant,
        };
        Ok((role, vec![Part::Whole]))
    }

    fn item(&self, layout: &Layout<'_>, part: &Part<'_>) -> Item {
        if let Part::Block(block) = part { block::item(layout.role, block) } else { whole_item(&layout.fields) }
    }

    fn close<'a>(&self, fields: &mut Object<'a>, _: Role, parts: Vec<Part<'a>>) {
        fields.set("content", json::list_of(&blocks_among(&parts)));
    }

    fn takes_block(&self, kind: &str, role: Role) -> Option<bool> {
        match kind {
            "output_text" | "refusal" => Some(role == Role::Assistant),
            "input_text" | "input_image" | "input_file" => Some(role != Role::Assistant),
            _ => None,
        }
    }

    fn tie(&self, opaque: &Opaque, item: &Object<'_>) -> Option<(String, TiePart)> {
        match opaque.kind.as_str() {
            "mcp_approval_request" => Some((item.name("id")?, TiePart::Opens)),
            "mcp_approval_response" => Some((item.name("approval_request_id")?, TiePart::Follows)),
            "mcp_call" => Some((item.name("approval_request_id")?, TiePart::Closes)),
            // A search that the provider runs has no call id. Its output answers the nearest one.
            "tool_search_call" => Some((item.word("call_id").into(), TiePart::Opens)),
            "tool_search_output" => Some((item.word("call_id").into(), TiePart::Closes)),
            kind if kind.ends_with("_output") => Some((item.name("call_id")?, TiePart::Closes)),
            _ => Some((item.name("call_id")?, TiePart::Opens)),
        }
    }

    fn picture_in(&self, block: &Object<'_>) -> Option<Picture> {
        if !matches!(&*block.kind(), "input_image" | "computer_screenshot") {
            return None;
        }
        Picture::located(block, "image_url").or_else(|| Picture::located(&block.object("image_url"), "url"))
    }

    fn pdf_in(&self, block: &Object<'_>) -> Option<Pdf> {
        (block.kind() == "input_file").then(|| Pdf::of_file(block))?
    }

    fn text_kind(&self, role: Role) -> &'static str {
        if role == Role::Assistant { "output_text" } else { "input_text" }
    }

    fn message(&self, role: &str, parts: &[Part<'_>]) -> Object<'static> {
        Object::of_kind("message").with_text("role", role).with("content", json::list_of(&blocks_among(parts)))
    }

    fn picture(&self, picture: &Picture) -> Option<Object<'static>> {
        Some(Object::of_kind("input_image").with_text("image_url", &picture.url()?).with_text("detail", "auto"))
    }

    fn pdf(&self, pdf: &Pdf) -> Object<'static> {
        pdf.added_to(Object::of_kind("input_file"))
    }

    fn call(&self, call: &Call, arguments: &str) -> WrittenCall {
        let item = Object::of_kind("function_call").with_text("call_id", &call.id).with_text("name", &call.name);
        WrittenCall::AsMessage(item.with_text("arguments", arguments))
    }

    fn result(&self, call_id: &str, content: String, _: bool) -> Object<'static> {
        Object::of_kind("function_call_output").with_text("call_id", call_id).with("output", content)
    }

    fn output_key(&self) -> &'static str {
        "output"
    }

    fn holds_text(&self, result: &Object<'_>) -> bool {
        holds_text(&result.kind())
    }

    fn set_call_id(&self, layout: &mut Layout<'_>, _: usize, id: &str) {
        layout.fields.set(call_id_key(&layout.fields), json::quote(id));
    }

    fn set_call_name<'a>(&self, _: &mut Part<'a>, fields: &mut Object<'a>, name: &str) {
        fields.set("name", json::quote(name));
    }

    fn mend_arguments<'a>(&self, _: &mut Part<'a>, fields: &mut Object<'a>, call: &Call) -> bool {
        let is_broken = fields.kind() == "function_call" && !block::has_object_as_string(fields, call);
        if is_broken {
            fields.set("arguments", json::quote(&block::arguments_json(call)));
        }
        is_broken
    }
}

/// Whether a result of this type takes any text as its output.
pub(super) fn holds_text(kind: &str) -> bool {
    matches!(kind, "function_call_output" | "custom_tool_call_output")
}

/// The field that pairs a call and its result.
fn call_id_key(fields: &Object<'_>) -> &'static str {
    if fields.kind() == "local_shell_call_output" && !fields.has("call_id") { "id" } else { "call_id" }
}

/// Whether the client answers or wrote this item, rather than the provider's own tool.
fn is_clients(fields: &Object<'_>) -> bool {
    let kind = fields.kind();
    let is_paired = fields.has(call_id_key(fields)) && fields.word("execution") != "server";
    kind.starts_with("function_call") || (is_paired && class(FORMAT, &kind) != Some(Class::Providers))
}

fn is_result(fields: &Object<'_>) -> bool {
    fields.kind().ends_with("_output") && is_clients(fields)
}

fn outcome(result: &Object<'_>) -> ToolOutcome {
    match (&*result.kind(), &*result.word("status")) {
        (_, "failed" | "incomplete") => ToolOutcome::Failed,
        // Of any other item, `completed` says only that it is whole. SDKs write it beside errors too.
        ("apply_patch_call_output", "completed") => ToolOutcome::Worked,
        ("shell_call_output", _) => {
            let commands = result.objects("output");
            let endings: Vec<_> = commands.iter().map(|command| command.object("outcome")).collect();
            let is_bad = |ending: &Object<'_>| {
                ending.kind() == "timeout" || ending.get("exit_code").is_some_and(|code| code != "0")
            };
            if endings.iter().any(is_bad) {
                ToolOutcome::Failed
            } else if !endings.is_empty() && endings.iter().all(|ending| ending.has("exit_code")) {
                ToolOutcome::Worked
            } else {
                ToolOutcome::Unknown
            }
        }
        _ => ToolOutcome::Unknown,
    }
}

fn whole_item(fields: &Object<'_>) -> Item {
    let kind = fields.kind();
    if is_result(fields) {
        let key = call_id_key(fields);
        let mut result = block::result(&fields.word(key), fields.get("output").or(fields.get("tools")));
        result.outcome = outcome(fields);
        result.stands_alone = !fields.has(key);
        return Item::Result(result);
    }
    match kind.strip_suffix("_call") {
        Some(tool) if is_clients(fields) => {
            let arguments =
                ["arguments", "input", "action", "actions", "operation"].iter().find_map(|key| fields.get(key));
            let name = fields.text("name").unwrap_or(tool.into());
            let mut call = Call::new(fields.word("call_id"), name, block::arguments(arguments));
            call.is_async = fields.flag("async");
            Item::Call(call)
        }
        _ if kind == "reasoning" => {
            let blocks = [fields.objects("summary"), fields.objects("content")].concat();
            let texts: Vec<_> = blocks.iter().filter_map(|block| block.text("text")).collect();
            Item::Reasoning(Reasoning::new(texts.join("\n"), false))
        }
        _ => Item::Opaque(opaque::item(if kind.is_empty() { "item_reference" } else { &kind }, fields)),
    }
}
