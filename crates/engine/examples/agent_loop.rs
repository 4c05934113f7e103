//! An agent's loop with Throughline in it: `cargo run -p throughline-engine --example agent_loop`.

mod scripted;

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Outcome, Usage};
use throughline_engine::{Address, Engine, Request};
use throughline_formats::{Formats, read};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = throughline_store::open("memory:").await?;
    let engine = Engine::new(store, Arc::new(throughline_search::TantivyIndex::in_memory()), Arc::new(Formats));
    let session = Address::session("demo");
    let mut history =
        vec![json!({"role": "user", "content": "Read the night's logs, then name the batch that was held."})];
    loop {
        let mut request = Request::new(read(&serde_json::to_vec(&history)?)?, session.clone());
        request.settings.window = Some(4_000);
        let prepared = engine.prepare(request).await?; // Archives, and compacts when it is time.
        println!("{}", prepared.report);
        let (reply, prompt_tokens) = scripted::model(&prepared.body()?, history.len());
        engine.observe(&prepared.view, Outcome::Usage(Usage::new(prompt_tokens, 0))).await?;
        history.push(reply.clone());
        let Some(call) = reply["tool_calls"].get(0) else { break println!("{}", reply["content"]) };
        let arguments: Value = serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or("{}"))?;
        let output = match call["function"]["name"].as_str() {
            Some(name) if name.starts_with("history_") => {
                engine.tool(&session, name, &arguments).await.json.to_string()
            }
            _ => scripted::read_log(&arguments),
        };
        history.push(json!({"role": "tool", "tool_call_id": call["id"], "content": output}));
    }
    Ok(())
}
