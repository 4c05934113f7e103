//! The recovery tools' arguments. Their schemas, which a model reads, are made from these types and their comments.

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use throughline_core::{Error, Origin, Reference, Result};

use super::ToolSpec;

// Every request pays for these words, so an argument whose name says enough has none.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchArguments {
    /// Words, a question or an id.
    pub query: Option<String>,
    /// Or a regex, for every matching line with its call.
    pub pattern: Option<String>,
    pub tool: Option<String>,
    pub role: Option<Role>,
    /// Such as 10-40.
    pub range: Option<String>,
    /// Matches to skip.
    pub offset: Option<usize>,
    pub max_tokens: Option<usize>,
    /// project also searches the other conversations in this folder.
    pub scope: Option<Scope>,
    /// The session's id, if you were told one.
    pub session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArguments {
    /// 12 for #12.
    pub reference: Option<u64>,
    /// Or several: 3,7,10-14.
    pub references: Option<String>,
    /// Lines to skip.
    pub offset: Option<usize>,
    /// The session's id, if you were told one.
    pub session: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    User,
    Assistant,
    Call,
    Tool,
}

impl Role {
    pub fn origin(self) -> Origin {
        match self {
            Self::User => Origin::User,
            Self::Assistant => Origin::Assistant,
            Self::Call => Origin::Call,
            Self::Tool => Origin::Tool,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct PinArguments {
    /// add by default.
    pub action: Option<PinAction>,
    /// The fact or rule, for add and replace.
    pub text: Option<String>,
    /// The pin, for replace and remove.
    pub id: Option<u64>,
    /// Where it holds; session by default.
    pub scope: Option<Scope>,
    /// The session's id, if you were told one.
    pub session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scope {
    Session,
    Project,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum PinAction {
    Add,
    Replace,
    Remove,
    List,
}

/// Reads what a model gave. An error says which key is wrong, and what the tool takes.
pub(super) fn parse<T: DeserializeOwned>(spec: &ToolSpec, given: &Value) -> Result<T> {
    if !given.is_object() && !given.is_null() {
        return Err(spec.wrong("the arguments must be a JSON object"));
    }
    let mut checked = Map::new();
    for (key, value) in given.as_object().into_iter().flatten() {
        let schema =
            spec.parameters["properties"].get(key).ok_or_else(|| spec.wrong(&format!("unknown key {key:?}")))?;
        // Some models fill in every argument. An empty query is one that finds nothing.
        if !value.is_null() && (value != "" || key == "query") {
            let value = of_type(key, value, schema).map_err(|problem| spec.wrong(&format!("{key} {problem}")))?;
            checked.insert(key.clone(), value);
        }
    }
    serde_json::from_value(checked.into()).map_err(|cause| Error::usage("the arguments cannot be read").because(cause))
}

fn of_type(key: &str, value: &Value, schema: &Value) -> Result<Value, &'static str> {
    if schema["type"] == "integer" {
        // Models often quote a number, or copy a reference with its `#`.
        let quoted = || value.as_str()?.parse().ok().map(|Reference(number)| number);
        return value.as_u64().or_else(quoted).map(Value::from).ok_or("must be a whole number, not below 0");
    }
    if key == "references" && !value.is_string() {
        // A number, or a list of them.
        return Ok(value.to_string().replace(['[', ']', '"'], "").into());
    }
    let is_allowed = schema["enum"].as_array().is_none_or(|choices| choices.contains(value));
    if value.is_string() && is_allowed { Ok(value.clone()) } else { Err("has a wrong value") }
}
