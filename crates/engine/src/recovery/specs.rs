use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::{
    Error,
    tools::{PIN, READ, SEARCH},
};

use super::{
    ToolAccess,
    arguments::{PinArguments, ReadArguments, SearchArguments},
};

/// A recovery tool, as a model is told about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name.
    pub name: &'static str,
    /// What it is for.
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl ToolSpec {
    /// `history_search`, `history_read` and `history_pin`, for one conversation.
    pub fn all() -> Vec<Self> {
        Self::allowed_by(ToolAccess::default())
    }

    /// The tools of a model with this access. They take a session and a scope only if it reaches other sessions.
    pub fn allowed_by(access: ToolAccess) -> Vec<Self> {
        let mut specs = vec![
            Self::new::<SearchArguments>(
                SEARCH,
                "Searches the whole conversation, also what is out of view. Use it before you guess, ask again or redo \
                 work. A higher # is later.",
            ),
            Self::new::<ReadArguments>(READ, "Reads earlier messages in full, with pictures and documents."),
            Self::new::<PinArguments>(
                PIN,
                "Pins a short fact or standing rule, so that it stays in view word for word after every compaction.",
            ),
        ];
        specs.retain(|spec| access.may_pin || spec.name != PIN);
        for spec in &mut specs {
            if !access.reach.covers_other_sessions()
                && let Some(properties) = spec.parameters["properties"].as_object_mut()
            {
                properties.shift_remove("scope");
                // A search covers the earlier chats unasked, and its hits name them.
                if !(access.earlier_chats && spec.name == READ) {
                    properties.shift_remove("session");
                }
            }
            if access.adds_earlier_chats() && spec.name == SEARCH {
                spec.description = "Searches the whole conversation, also what is out of view, and this user's earlier \
                                    chats. Use it before you guess, ask again or redo work. A higher # is later.";
            }
        }
        specs
    }

    fn new<Arguments: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Arguments>().to_value();
        let properties = schema["properties"].as_object().into_iter().flatten();
        let properties: Value = properties.map(|(key, property)| (key.clone(), plain(property))).collect();
        Self { name, description, parameters: json!({"type": "object", "properties": properties, "required": []}) }
    }

    pub(super) fn missing(&self, key: &str) -> Error {
        self.wrong(&format!("{key} is missing"))
    }

    /// The error for wrong arguments. It lists the keys and their values.
    pub(super) fn wrong(&self, problem: &str) -> Error {
        let describe = |(key, schema): (&String, &Value)| {
            let values = match schema["enum"].as_array() {
                Some(choices) => choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|"),
                None => schema["type"].as_str().unwrap_or_default().to_owned(),
            };
            format!("{key} ({values})")
        };
        let keys: Vec<String> = self.parameters["properties"].as_object().into_iter().flatten().map(describe).collect();
        Error::usage(format!("{problem}; {} takes {}", self.name, keys.join(", ")))
    }
}

/// A property in the part of JSON Schema that every provider takes: one type, no null and no format.
fn plain(property: &Value) -> Value {
    let kind = property["type"].get(0).unwrap_or(&property["type"]);
    let mut plain = json!({"type": kind});
    if let Some(choices) = property["enum"].as_array() {
        plain["enum"] = choices.iter().filter(|choice| !choice.is_null()).cloned().collect();
    }
    if let Some(description) = property.get("description") {
        plain["description"] = description.clone();
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_has_plain_types_and_the_words_for_the_model() {
        let specs = ToolSpec::all();
        assert_eq!(
            specs[1].parameters["properties"]["offset"],
            json!({"type": "integer", "description": "Lines to skip."})
        );
        assert_eq!(
            specs[2].parameters["properties"]["action"],
            json!({"type": "string", "enum": ["add", "replace", "remove", "list"], "description": "add by default."})
        );
    }
}
