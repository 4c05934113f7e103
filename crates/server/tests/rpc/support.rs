use std::sync::Arc;

use serde_json::{Value, json};
use throughline_engine::{Address, Engine, Settings};
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_server::rpc::Rpc;
use throughline_store::MemoryStore;

pub fn engine() -> Engine {
    Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats))
}

pub fn rpc(engine: Engine) -> Rpc {
    Rpc::new(engine, Address::default(), Settings::default())
}

pub async fn answer(rpc: &Rpc, method: &str, params: Value) -> Value {
    let request = json!({"method": method, "params": params});
    serde_json::from_str(&rpc.answer(request.to_string().as_bytes()).await).unwrap()
}

pub async fn result(rpc: &Rpc, method: &str, params: Value) -> Value {
    let mut answer = answer(rpc, method, params).await;
    assert!(answer.get("error").is_none(), "{answer}");
    answer["result"].take()
}

/// About 12,000 tokens.
pub fn history() -> Vec<Value> {
    let mut messages = vec![
        json!({"role": "system", "content": "Be brief."}),
        json!({"role": "user", "content": "Survey the services."}),
    ];
    for step in 0..40 {
        let id = format!("c{step}");
        let call = json!({"id": id, "type": "function", "function": {"name": "read_file", "arguments": "{}"}});
        let output = format!("service {step} is healthy and idle\n").repeat(40);
        messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
    }
    messages
}
