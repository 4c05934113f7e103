//! Stands in for a provider's SDK, a model and a tool, so that the example needs no key.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throughline::{
    Usage,
    core::{O200k, TokenCounter},
};

const LOGS: u64 = 20;

/// A message of Chat Completions.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    role: String,
    pub content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "function")]
pub struct Call {
    id: String,
    pub function: Function,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

impl Message {
    pub fn user(content: &str) -> Self {
        Self { role: "user".into(), content: content.into(), ..Self::default() }
    }

    pub fn result(call: &Call, content: String) -> Self {
        Self { role: "tool".into(), content, tool_call_id: Some(call.id.clone()), ..Self::default() }
    }
}

/// Reads twenty logs, searches its history, and answers from what the search returned.
pub fn model(context: &[Message], tools: &[Value]) -> (Message, Usage) {
    let last = context.last().cloned().unwrap_or_default();
    let turn = last.tool_call_id.and_then(|id| id.parse::<u64>().ok()).map_or(0, |previous| previous + 1);
    let call = |name: &str, arguments: Value| {
        let function = Function { name: name.into(), arguments: arguments.to_string() };
        vec![Call { id: turn.to_string(), function }]
    };
    let mut reply = Message { role: "assistant".into(), ..Message::default() };
    match turn {
        ..LOGS => reply.tool_calls = call("read_log", json!({"hour": turn})),
        LOGS => reply.tool_calls = call("history_search", json!({"query": "held batch", "max_tokens": 300})),
        _ => {
            let batch = last.content.split_once("held in batch ").and_then(|(_, rest)| rest.get(..6));
            reply.content = format!("The batch was {}.", batch.unwrap_or("not found"));
        }
    }
    (reply, Usage::new(O200k.count(&json!([context, tools]).to_string()), 0))
}

pub fn read_log(call: &Call) -> String {
    let arguments: Value = serde_json::from_str(&call.function.arguments).unwrap_or_default();
    let hour = arguments["hour"].as_u64().unwrap_or(0);
    let line = |minute| match (hour, minute) {
        (2, 17) => "02:17 invoice differs from the ledger, held in batch B-4471\n".to_owned(),
        _ => format!("{hour:02}:{minute:02} invoice written, ledger agrees\n"),
    };
    (0..40).map(line).collect()
}
