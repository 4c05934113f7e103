//! The recovery tools' place in a request.

use serde_json::Value;
use throughline_core::{Item, Message, Transcript, tools};
use throughline_engine::ToolSpec;
use throughline_formats::client::{OUR_TOOLS, ToolDefinition, WireApi};

pub(super) const BYTES_PER_TOKEN: usize = 4;

/// Our tools, for a request that can take them.
pub(super) struct Offer {
    /// The JSON of each.
    definitions: Vec<String>,
    /// Whether they would be the request's only tools.
    pub alone: bool,
}

/// Whether the client gives the model our tools by itself, as through MCP.
pub(super) fn client_has_our_tools(transcript: &Transcript) -> bool {
    transcript.preamble.tools.as_deref().into_iter().chain(declarations(transcript)).any(|json| {
        OUR_TOOLS.iter().any(|name| json.contains(name)) && serde_json::from_str(json).is_ok_and(|it| names_ours(&it))
    })
}

impl Offer {
    /// `None` where the request has no room for more tools, or asks for a kind of reply that cannot be continued.
    pub fn for_request(transcript: &Transcript) -> Option<Self> {
        let api = WireApi(transcript.format);
        if !api.takes_our_tools(transcript.envelope.as_deref()?) {
            return None;
        }
        let tools = transcript.preamble.tools.as_deref().unwrap_or("[]");
        let alone = !tools.contains('{') && declarations(transcript).next().is_none();
        let specs = ToolSpec::all().into_iter().filter(|spec| OUR_TOOLS.contains(&spec.name));
        let definition = |ToolSpec { name, description, parameters, .. }| {
            api.tool(&ToolDefinition { name, description, parameters: &parameters }).to_string()
        };
        Some(Self { definitions: specs.map(definition).collect(), alone })
    }

    /// About what they cost.
    pub fn tokens(&self) -> usize {
        self.definitions.iter().map(String::len).sum::<usize>() / BYTES_PER_TOKEN
    }

    /// The request's envelope with our tools after the client's. With `closed`, no tool may be called.
    pub fn envelope(&self, transcript: &Transcript, closed: bool) -> Option<String> {
        WireApi(transcript.format).with_tools(transcript.envelope.as_deref()?, &self.definitions, closed)
    }
}

/// The JSON of the items with which Responses declares tools within its list.
fn declarations(transcript: &Transcript) -> impl Iterator<Item = &str> {
    let declares = |message: &&Message| matches!(message.items(), [Item::Opaque(it)] if it.kind == "additional_tools");
    transcript.preamble.instructions.iter().chain(&transcript.messages).filter(declares).map(Message::raw)
}

/// Whether a tool, a list of tools, or something that holds such a list names one of ours.
fn names_ours(tools: &Value) -> bool {
    match tools {
        Value::Array(tools) => tools.iter().any(names_ours),
        Value::Object(_) => {
            let name = tools["name"].as_str().or(tools["function"]["name"].as_str()).unwrap_or_default();
            let mut members = ["tools", "functionDeclarations", "function_declarations"].iter().map(|key| &tools[key]);
            tools::named(name).is_some_and(|ours| OUR_TOOLS.contains(&ours)) || members.any(names_ours)
        }
        _ => false,
    }
}
