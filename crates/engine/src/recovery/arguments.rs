//! The recovery tools' arguments. Their schemas, which a model reads, are made from these types and their comments.

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use throughline_core::{Error, Reference, Result};

use super::ToolSpec;

#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchArguments {
    /// Words, a question, a path, an id or an error message.
    pub query: String,
    /// The size of the answer; 2000 by default.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u64>,
    /// project also searches the other conversations in this folder.
    pub scope: Option<Scope>,
    /// The session's id, if you were told one.
    pub session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArguments {
    /// The message's number: 12 for #12.
    #[schemars(range(min = 1))]
    pub reference: u64,
    /// How many lines to skip.
    pub offset: Option<u64>,
    /// The session's id, if you were told one.
    pub session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct PinArguments {
    /// add by default.
    pub action: Option<PinAction>,
    /// The fact or rule, for add and replace.
    pub text: Option<String>,
    /// The pin, for replace and remove.
    #[schemars(range(min = 1))]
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
        if !value.is_null() {
            let value = of_type(value, schema).map_err(|problem| spec.wrong(&format!("{key} {problem}")))?;
            checked.insert(key.clone(), value);
        }
    }
    if let Some(key) = spec.required().find(|key| !checked.contains_key(*key)) {
        return Err(spec.missing(key));
    }
    serde_json::from_value(checked.into()).map_err(|cause| Error::usage("the arguments cannot be read").because(cause))
}

fn of_type(value: &Value, schema: &Value) -> Result<Value, &'static str> {
    if schema["type"] == "integer" {
        // Models often quote a number, or copy a reference with its `#`.
        let quoted = || value.as_str()?.parse().ok().map(|Reference(number)| number);
        return value.as_u64().or_else(quoted).map(Value::from).ok_or("must be a whole number, not below 0");
    }
    let is_allowed = schema["enum"].as_array().is_none_or(|choices| choices.contains(value));
    if value.is_string() && is_allowed { Ok(value.clone()) } else { Err("has a wrong value") }
}
