//! The recovery tools' place in a request.

use std::collections::BTreeMap;

use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use throughline_core::{Item, Message, Transcript, internal::tools};
use throughline_engine::ToolSpec;
use throughline_formats::internal::{OUR_TOOLS, ToolDefinition, WireApi};

pub(super) const BYTES_PER_TOKEN: usize = 4;

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Our tools, for a request that can take them.
pub(super) struct Offer {
    definitions: Vec<Box<RawValue>>,
    /// Whether they would be the request's only tools.
    pub alone: bool,
}

impl Offer {
    /// `None` where the client has the tools, or asks for a kind of reply that cannot be continued.
    pub fn for_request(transcript: &Transcript) -> Option<Self> {
        let fields = fields(transcript)?;
        let field = |key: &str| fields.get(key).map(|json| json.get()).filter(|json| *json != "null");
        let tools = field("tools").unwrap_or("[]");
        let all_messages = transcript.preamble.instructions.iter().chain(&transcript.messages);
        let declarations: Vec<&str> = all_messages.filter(|it| declares_tools(it)).map(Message::raw).collect();
        let has_ours = declarations.iter().chain([&tools]).any(|json| {
            OUR_TOOLS.iter().any(|name| json.contains(name))
                && serde_json::from_str(json).is_ok_and(|it| names_ours(&it))
        });
        let alone = !tools.contains('{') && declarations.is_empty();
        let unfit = field("n").is_some_and(|choices| choices != "1")
            || field("functions").is_some()
            || field("background") == Some("true")
            || field("thread").is_some();
        let definitions = || {
            let specs = ToolSpec::confined().into_iter().filter(|spec| OUR_TOOLS.contains(&spec.name));
            let definition = |ToolSpec { name, description, parameters, .. }| {
                WireApi(transcript.format).tool(&ToolDefinition { name, description, parameters: &parameters })
            };
            specs.filter_map(|spec| to_raw_value(&definition(spec)).ok()).collect()
        };
        (!has_ours && !unfit).then(|| Self { definitions: definitions(), alone })
    }

    /// About what they cost.
    pub fn tokens(&self) -> usize {
        self.definitions.iter().map(|definition| definition.get().len()).sum::<usize>() / BYTES_PER_TOKEN
    }

    /// The request's envelope with our tools after the client's. With `closed`, no tool may be called.
    pub fn envelope(&self, transcript: &Transcript, closed: bool) -> Option<String> {
        let mut fields = fields(transcript)?;
        let own = fields.get("tools").and_then(|tools| serde_json::from_str(tools.get()).ok());
        let mut tools: Vec<&RawValue> = own.unwrap_or_default();
        tools.extend(self.definitions.iter().map(AsRef::as_ref));
        let none = WireApi(transcript.format).no_tool_choice();
        let tools = to_raw_value(&tools).ok()?;
        let none = to_raw_value(&none).ok()?;
        fields.insert("tools".into(), &tools);
        fields.extend(closed.then(|| ("tool_choice".into(), &*none)));
        serde_json::to_string(&fields).ok()
    }
}

fn fields(transcript: &Transcript) -> Option<Fields<'_>> {
    serde_json::from_str(transcript.envelope.as_deref()?).ok()
}

/// Responses can declare tools within its list.
fn declares_tools(message: &Message) -> bool {
    matches!(message.items(), [Item::Opaque(opaque)] if opaque.kind == "additional_tools")
}

/// Whether a tool, a list of tools, or something that holds such a list names one of ours.
fn names_ours(tools: &Value) -> bool {
    match tools {
        Value::Array(tools) => tools.iter().any(names_ours),
        Value::Object(_) => {
            let name = tools["name"].as_str().or(tools["function"]["name"].as_str()).unwrap_or_default();
            tools::named(name).is_some_and(|ours| OUR_TOOLS.contains(&ours)) || names_ours(&tools["tools"])
        }
        _ => false,
    }
}
