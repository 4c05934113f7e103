//! Archives a conversation and searches it, with the lines that `throughline rpc` reads on stdin.

use std::sync::Arc;

use throughline_engine::{Address, Engine, Settings};
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_server::rpc::Rpc;
use throughline_store::MemoryStore;

const REQUESTS: &str = r#"
{"v":1,"id":1,"method":"ingest","params":{"session":"demo","request":[{"role":"user","content":"Staging is on port 8443."}]}}
{"v":1,"id":2,"method":"tool","params":{"session":"demo","name":"history_search","arguments":{"query":"staging port"}}}
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> throughline_core::Result<()> {
    let engine = Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats));
    Rpc::new(engine, Address::default(), Settings::default()).serve(REQUESTS.as_bytes(), tokio::io::stdout()).await
}
