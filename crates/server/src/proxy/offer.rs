//! The recovery tools' place in a request.

use serde_json::Value;
use throughline_core::{Item, Message, Transcript, tools};
use throughline_engine::{ToolNames, ToolSpec};
use throughline_formats::client::{OUR_TOOLS, ToolDefinition, WireApi};

pub(super) const BYTES_PER_TOKEN: usize = 4;

/// Our tools, for a request that can take them.
pub(super) struct Offer {
    /// The JSON of each.
    definitions: Vec<String>,
    /// Whether they would be the request's only tools.
    pub alone: bool,
}

/// The names under which the client gives the model our tools by itself, as through MCP, if it does.
pub(super) fn clients_names(transcript: &Transcript) -> Option<ToolNames> {
    let lists = transcript.preamble.tools.as_deref().into_iter().chain(declarations(transcript));
    let mut naming = lists.filter(|json| OUR_TOOLS.iter().any(|name| json.contains(name)));
    naming.find_map(|json| names_among(&serde_json::from_str(json).ok()?))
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

/// The names of ours in a tool, a list of tools, or something that holds such a list.
fn names_among(tools: &Value) -> Option<ToolNames> {
    match tools {
        Value::Array(tools) => tools.iter().find_map(names_among),
        Value::Object(_) => {
            let name = tools["name"].as_str().or(tools["function"]["name"].as_str()).unwrap_or_default();
            match tools::named(name) {
                Some(ours) if OUR_TOOLS.contains(&ours) => name.strip_suffix(ours).map(ToolNames::with_prefix),
                _ => ["tools", "functionDeclarations", "function_declarations"]
                    .iter()
                    .find_map(|key| names_among(&tools[key])),
            }
        }
        _ => None,
    }
}
