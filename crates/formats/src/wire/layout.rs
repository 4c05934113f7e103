//! Where each item of a message stands in its JSON.

use throughline_core::{Call, Format, Item, Message, Reasoning, Role};

use super::{
    block, opaque,
    types::{Class, class},
};
use crate::json::{self, Object};

/// The JSON behind one item.
#[derive(Clone)]
pub(crate) enum Part<'a> {
    /// A block of `content`. String content counts as one text block.
    Block(Object<'a>),
    /// An element of Chat's `tool_calls`.
    ToolCall(Object<'a>),
    /// A field of a Chat reply, such as `reasoning_content`.
    Field(&'static str),
    /// The message itself: a Chat result, or a Responses item that is no message.
    Whole,
}

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
const OTHER_REPLY_FIELDS: [&str; 3] = ["refusal", "function_call", "audio"];
/// Responses items that the client writes, other than messages and results.
const CLIENT_ITEMS: &[&str] = &["compaction", "compaction_trigger", "mcp_approval_response", "agent_message"];

/// A message opened up: one part for each of its items.
#[derive(Clone)]
pub(crate) struct Layout<'a> {
    pub format: Format,
    pub role: Role,
    pub fields: Object<'a>,
    pub parts: Vec<Part<'a>>,
}

impl<'a> Layout<'a> {
    pub fn open(format: Format, fields: Object<'a>) -> Result<Self, &'static str> {
        let (role, whole) = role(format, &fields)?;
        let parts = if whole { vec![Part::Whole] } else { parts(format, role, &fields)? };
        Ok(Self { format, role, fields, parts })
    }

    /// Opens a message that this codec read. `None` for one that was made some other way.
    pub fn of(message: &'a Message) -> Option<Self> {
        Self::open(message.format(), Object::parse(message.raw())?)
            .ok()
            .filter(|layout| layout.parts.len() == message.items().len())
    }

    pub fn items(&self) -> Vec<Item> {
        self.parts.iter().map(|part| self.item(part)).collect()
    }

    fn item(&self, part: &Part<'_>) -> Item {
        let fields = &self.fields;
        match part {
            Part::Block(block) => block::item(self.format, self.role, block),
            Part::ToolCall(call) => {
                let tool = call.object(if call.has("custom") { "custom" } else { "function" });
                let arguments = block::arguments(tool.get("arguments").or(tool.get("input")));
                Item::Call(Call::new(call.word("id"), tool.word("name"), arguments))
            }
            Part::Field(key) if REASONING_FIELDS.contains(key) => {
                Item::Reasoning(Reasoning::new(fields.word(key), false))
            }
            Part::Field("refusal") => block::text_item(self.role, fields.word("refusal").into()),
            Part::Field(key) => Item::Opaque(opaque::item(key, &fields.object(key))),
            Part::Whole if self.format == Format::Chat => {
                Item::Result(block::result(&fields.word("tool_call_id"), fields.get("content")))
            }
            Part::Whole => responses_item(fields),
        }
    }

    /// The field that holds the content of a result that is a whole message.
    pub fn output_key(&self) -> &'static str {
        if self.format == Format::Chat { "content" } else { "output" }
    }

    /// Whether it is a system turn that changes settings, which needs no text.
    pub fn has_settings(&self) -> bool {
        self.role == Role::System && self.fields.object("output_config").fields().next().is_some()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Object<'a>> {
        self.parts.iter().filter_map(|part| if let Part::Block(block) = part { Some(block) } else { None })
    }

    pub fn put_results_first(&mut self) {
        self.parts.sort_by_cached_key(|part| !matches!(part, Part::Block(block) if block.kind() == "tool_result"));
    }

    /// The message with the parts that it has now, in the place of `old`. `None` if nothing is left.
    pub fn close(self, old: &Message) -> Option<Message> {
        let has_settings = self.has_settings();
        let Self { format, role, mut fields, parts } = self;
        if parts.is_empty() && has_settings {
            fields.set("content", "[]");
        } else if !matches!(parts.first()?, Part::Whole) {
            let (mut blocks, mut calls) = (Vec::new(), Vec::new());
            if format == Format::Chat && role == Role::Assistant {
                let kept = |key| parts.iter().any(|part| matches!(part, Part::Field(kept) if *kept == key));
                for key in reply_fields(&fields).filter(|key| !kept(*key)).collect::<Vec<_>>() {
                    fields.remove(key);
                }
            }
            for part in parts {
                match part {
                    Part::Block(block) => blocks.push(block),
                    Part::ToolCall(call) => calls.push(call),
                    Part::Field(_) | Part::Whole => {}
                }
            }
            let was_list = fields.get("content").is_some_and(|content| content.starts_with('['));
            match &blocks[..] {
                [] if calls.is_empty() => fields.set("content", "\"\""),
                [_, ..] if was_list => fields.set("content", json::list_of(&blocks)),
                _ => fields.set("content", block::content(format, &blocks)),
            }
            if !calls.is_empty() {
                fields.set("tool_calls", json::list_of(&calls));
            } else if format == Format::Chat {
                fields.remove("tool_calls");
            }
        }
        Some(super::succeed(old, super::build(format, &fields)))
    }
}

/// The role, and whether the message is a single item.
fn role(format: Format, fields: &Object<'_>) -> Result<(Role, bool), &'static str> {
    let kind = fields.kind();
    if format == Format::Responses && !matches!(&*kind, "" | "message") {
        let role = match &*kind {
            _ if is_result(fields) => Role::Tool,
            kind if CLIENT_ITEMS.contains(&kind) => Role::User,
            "additional_tools" | "configuration_update" => Role::System,
            _ if matches!(&*fields.word("role"), "system" | "developer") => Role::System,
            _ => Role::Assistant,
        };
        return Ok((role, true));
    }
    match (&*fields.word("role"), format) {
        ("system" | "developer", _) => Ok((Role::System, false)),
        ("user", _) => Ok((Role::User, false)),
        ("assistant", _) => Ok((Role::Assistant, false)),
        ("tool", Format::Chat) => Ok((Role::Tool, true)),
        ("function", Format::Chat) => Ok((Role::Tool, false)),
        // A reference to a stored item may leave its type out.
        ("", Format::Responses) if kind.is_empty() && fields.has("id") => Ok((Role::Assistant, true)),
        (_, Format::Chat) => Err("a message needs a `role` of system, developer, user, assistant or tool"),
        _ => Err("a message needs a `role` of system, developer, user or assistant"),
    }
}

/// The fields of a Chat reply that are items.
fn reply_fields<'f>(fields: &'f Object<'_>) -> impl Iterator<Item = &'static str> + 'f {
    let reasoning = REASONING_FIELDS.into_iter().find(|key| fields.get(key).is_some_and(|json| json.starts_with('"')));
    reasoning.into_iter().chain(OTHER_REPLY_FIELDS.into_iter().filter(|key| fields.has(key)))
}

fn parts<'a>(format: Format, role: Role, fields: &Object<'a>) -> Result<Vec<Part<'a>>, &'static str> {
    let is_chat_reply = format == Format::Chat && role == Role::Assistant;
    let mut parts: Vec<_> = if is_chat_reply { reply_fields(fields).map(Part::Field).collect() } else { Vec::new() };
    match fields.source("content") {
        Some(text) if text.starts_with('"') => {
            parts.push(Part::Block(Object::of_kind(block::text_kind(format, role)).with("text", text)));
        }
        Some(list) => {
            let blocks = json::objects(list).ok_or("`content` must be a string or a list of objects")?;
            parts.extend(blocks.into_iter().map(Part::Block));
        }
        None => {}
    }
    if let Some(calls) = fields.source("tool_calls").filter(|_| is_chat_reply) {
        let calls = json::objects(calls).ok_or("`tool_calls` must be a list of objects")?;
        parts.extend(calls.into_iter().map(Part::ToolCall));
    }
    Ok(parts)
}

/// The field that pairs a Responses call and its result.
pub(crate) fn call_id_key(fields: &Object<'_>) -> &'static str {
    if fields.kind() == "local_shell_call_output" && !fields.has("call_id") { "id" } else { "call_id" }
}

/// Whether the client answers or wrote this Responses item, rather than the provider's own tool.
fn is_clients(fields: &Object<'_>) -> bool {
    let kind = fields.kind();
    let is_paired = fields.has(call_id_key(fields)) && fields.word("execution") != "server";
    kind.starts_with("function_call") || (is_paired && class(Format::Responses, &kind) != Some(Class::Providers))
}

fn is_result(fields: &Object<'_>) -> bool {
    fields.kind().ends_with("_output") && is_clients(fields)
}

fn responses_item(fields: &Object<'_>) -> Item {
    let kind = fields.kind();
    if is_result(fields) {
        let key = call_id_key(fields);
        let mut result = block::result(&fields.word(key), fields.get("output").or(fields.get("tools")));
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
