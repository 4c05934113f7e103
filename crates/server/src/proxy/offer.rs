//! The recovery tools' place in a request.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Mutex,
};

use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use throughline_core::{
    Format, Transcript,
    internal::{lock, tools},
};
use throughline_engine::{Request, ToolSpec};

pub(super) const TOOLS: [&str; 2] = [tools::SEARCH, tools::READ];
pub(super) const BYTES_PER_TOKEN: usize = 4;
const MAX_TOOLLESS_MODELS: usize = 1_024;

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
        let has_ours = TOOLS.iter().any(|name| tools.contains(name))
            && serde_json::from_str(tools).is_ok_and(|tools: Value| names_ours(&tools));
        let unfit = field("n").is_some_and(|choices| choices != "1")
            || field("functions").is_some()
            || field("background") == Some("true");
        let definitions = || {
            let specs = ToolSpec::confined().into_iter().filter(|spec| TOOLS.contains(&spec.name));
            specs.filter_map(|spec| to_raw_value(&definition(transcript.format, spec)).ok()).collect()
        };
        (!has_ours && !unfit).then(|| Self { definitions: definitions(), alone: !tools.contains('{') })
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
        let none = if transcript.format == Format::Anthropic { json!({"type": "none"}) } else { json!("none") };
        let (tools, none) = (to_raw_value(&tools).ok()?, to_raw_value(&none).ok()?);
        fields.insert("tools".into(), &tools);
        fields.extend(closed.then(|| ("tool_choice".into(), &*none)));
        serde_json::to_string(&fields).ok()
    }
}

fn fields(transcript: &Transcript) -> Option<Fields<'_>> {
    serde_json::from_str(transcript.envelope.as_deref()?).ok()
}

fn definition(format: Format, ToolSpec { name, description, parameters, .. }: ToolSpec) -> Value {
    match format {
        Format::Anthropic => json!({"name": name, "description": description, "input_schema": parameters}),
        Format::Responses => {
            json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
        }
        _ => {
            json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
        }
    }
}

/// A host may nest an MCP server's tools in a namespace.
fn names_ours(tools: &Value) -> bool {
    tools.as_array().into_iter().flatten().any(|tool| {
        let name = tool["name"].as_str().or(tool["function"]["name"].as_str()).unwrap_or_default();
        tools::named(name).is_some_and(|ours| TOOLS.contains(&ours)) || names_ours(&tool["tools"])
    })
}

/// The callers' models that refused a request for its tools, and took it without them.
#[derive(Default)]
pub(super) struct Toolless(Mutex<HashSet<blake3::Hash>>);

impl Toolless {
    fn key(request: &Request) -> blake3::Hash {
        blake3::hash(json!([request.address.caller, request.transcript.model]).to_string().as_bytes())
    }

    pub fn contains(&self, request: &Request) -> bool {
        lock(&self.0).contains(&Self::key(request))
    }

    pub fn insert(&self, request: &Request) {
        let mut models = lock(&self.0);
        if models.len() >= MAX_TOOLLESS_MODELS {
            models.clear();
        }
        models.insert(Self::key(request));
    }
}
