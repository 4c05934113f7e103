//! Stands in for a model and a tool, so that the example needs no key. A real loop posts the body to its provider,
//! with `ToolSpec::all()` among its tools.

use serde_json::{Value, json};
use throughline_core::{O200k, TokenCounter};

const LOGS: usize = 20;

/// Reads twenty logs, searches its history, and answers from what the search returned.
pub fn model(body: &str, messages_so_far: usize) -> (Value, usize) {
    let turn = messages_so_far / 2;
    let call = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"role": "assistant", "tool_calls": [{"id": format!("call_{turn}"), "type": "function", "function": function}]})
    };
    let reply = match turn {
        ..LOGS => call("read_log", json!({"hour": turn})),
        LOGS => call("history_search", json!({"query": "held batch", "max_tokens": 300})),
        _ => {
            let batch = body.rsplit_once("held in batch ").and_then(|(_, rest)| rest.get(..6));
            json!({"role": "assistant", "content": format!("The batch was {}.", batch.unwrap_or("not found"))})
        }
    };
    (reply, O200k.count(body))
}

pub fn read_log(arguments: &Value) -> String {
    let line = |minute| match (arguments["hour"].as_u64(), minute) {
        (Some(2), 17) => "02:17 invoice differs from the ledger, held in batch B-4471\n".to_owned(),
        (hour, _) => format!("{:02}:{minute:02} invoice written, ledger agrees\n", hour.unwrap_or(0)),
    };
    (0..40).map(line).collect()
}
