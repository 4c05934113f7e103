use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::internal::tools::{PIN, READ, SEARCH};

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
    /// `history_search`, `history_read` and `history_pin`.
    pub fn all() -> Vec<Self> {
        let search = json!({
            "query": {"type": "string", "description": "Words, a question, a path, an id or an error message."},
            "max_tokens": {"type": "integer", "minimum": 1, "description": "The size of the answer; 2000 by default."},
            "scope": {"type": "string", "enum": ["session", "project"],
                      "description": "project also searches the other conversations in this folder."},
        });
        let read = json!({
            "reference": {"type": "integer", "minimum": 1, "description": "The message's number: 12 for #12."},
            "offset": {"type": "integer", "minimum": 0, "description": "How many lines to skip."},
        });
        let pin = json!({
            "action": {"type": "string", "enum": ["add", "replace", "remove", "list"], "description": "add by default."},
            "text": {"type": "string", "description": "The fact or rule, for add and replace."},
            "id": {"type": "integer", "minimum": 1, "description": "The pin, for replace and remove."},
            "scope": {"type": "string", "enum": ["session", "project"], "description": "Where it holds; session by default."},
        });
        vec![
            Self::new(
                SEARCH,
                "Searches the whole earlier conversation, also the part that is no longer in view. Use it before you \
                 guess, ask again or redo work. It returns verbatim passages with references such as #12; a higher \
                 number is later.",
                search,
                &["query"],
            ),
            Self::new(
                READ,
                "Reads one earlier message in full, a page at a time, by its reference.",
                read,
                &["reference"],
            ),
            Self::new(
                PIN,
                "Pins a short fact or standing rule, so that it stays in view word for word after every compaction.",
                pin,
                &[],
            ),
        ]
    }

    /// The tools for one branch of one conversation: they take no session, and search no other.
    pub fn confined() -> Vec<Self> {
        let mut specs = Self::all();
        for spec in &mut specs {
            if let Some(properties) = spec.parameters["properties"].as_object_mut() {
                properties.shift_remove("session");
                properties.shift_remove("scope");
            }
        }
        specs
    }

    fn new(name: &'static str, description: &'static str, mut properties: Value, required: &[&str]) -> Self {
        properties["session"] = json!({"type": "string", "description": "The session's id, if you were told one."});
        Self {
            name,
            description,
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        }
    }

    /// Its keys and their values, in words.
    pub(super) fn usage(&self) -> String {
        let key = |(name, schema): (&String, &Value)| {
            let choices = schema["enum"]
                .as_array()
                .map(|choices| choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|"));
            let required =
                self.parameters["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
            let values = choices.unwrap_or_else(|| schema["type"].as_str().unwrap_or_default().to_owned());
            format!("{name} ({values}{})", if required { ", required" } else { "" })
        };
        let keys: Vec<String> = self.parameters["properties"].as_object().into_iter().flatten().map(key).collect();
        format!("{} takes {}", self.name, keys.join(", "))
    }
}
