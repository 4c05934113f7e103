use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Codec, Entry, Format, Store, Transcript};
use throughline_engine::{Address, Engine, Prepared, Request, Search, Settings};
use throughline_formats::{Formats, check, read, read_request};
use throughline_search::TantivyIndex;
use throughline_store::MemoryStore;

pub fn engine() -> Engine {
    engine_on(Arc::new(MemoryStore::default()))
}

/// An engine with cold caches, as another process would have.
pub fn engine_on(store: Arc<dyn Store>) -> Engine {
    Engine::new(store, Arc::new(TantivyIndex::in_memory()), Arc::new(Formats))
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn call(id: &str, arguments: Value) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": "bash", "arguments": arguments.to_string()}});
    json!({"role": "assistant", "content": null, "tool_calls": [call]})
}

pub fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

/// About ten tokens a line, and unlike any other seed's.
pub fn filler(seed: usize, lines: usize) -> String {
    (0..lines).map(|line| format!("row {line} of table {seed} is in order\n")).collect()
}

/// Tool rounds of about 250 tokens each.
pub fn work(rounds: std::ops::Range<usize>) -> Vec<Value> {
    let round = |at: usize| {
        let id = format!("call_{at}");
        [call(&id, json!({"command": format!("show table {at}")})), result(&id, &filler(at, 22))]
    };
    rounds.flat_map(round).collect()
}

/// The same rounds in any format, two messages each.
pub fn work_in(format: Format, rounds: std::ops::Range<usize>) -> Vec<Value> {
    let messages = transcript(Format::Chat, &[vec![user("Begin.")], work(rounds)].concat()).messages;
    let converted = Formats.adapt(Entry::numbered(&messages), format, None).entries;
    converted[1..].iter().map(|entry| serde_json::from_str(entry.message.raw()).unwrap()).collect()
}

pub fn task(rounds: usize) -> Vec<Value> {
    [vec![user("Audit every table.")], work(0..rounds)].concat()
}

pub fn transcript(format: Format, messages: &[Value]) -> Transcript {
    let key = match format {
        Format::Responses => "input",
        Format::Gemini => "contents",
        _ => "messages",
    };
    read_request(format, json!({"model": "test-model", key: messages}).to_string().as_bytes()).unwrap()
}

pub fn request(session: &str, messages: &[Value], settings: Settings) -> Request {
    Request::new(transcript(Format::Chat, messages), Address::session(session)).with(settings)
}

pub fn within(budget: usize) -> Settings {
    Settings::within(budget)
}

pub fn in_window(window: usize) -> Settings {
    let mut settings = Settings::default();
    settings.window = Some(window);
    settings
}

/// Every output of every test is held to the wire rules.
pub async fn prepare(engine: &Engine, request: Request) -> Prepared {
    let prepared = engine.prepare(request).await.unwrap();
    assert_valid(&prepared);
    prepared
}

pub fn assert_valid(prepared: &Prepared) {
    let body = prepared.body().unwrap();
    let request = prepared.request();
    let written = match request.to {
        None => read_request(request.transcript.format, body.as_bytes()),
        Some(Format::Responses) => read_request(Format::Responses, format!(r#"{{"input":{body}}}"#).as_bytes()),
        Some(Format::Anthropic) => read_request(Format::Anthropic, body.as_bytes()),
        Some(_) => read(body.as_bytes()),
    };
    let faults = check(&written.unwrap());
    assert!(faults.is_empty(), "{faults:?} in {body}");
}

pub async fn compact(engine: &Engine, session: &str, messages: &[Value], budget: usize) -> Vec<Value> {
    sent(&prepare(engine, request(session, messages, within(budget))).await)
}

pub fn sent(prepared: &Prepared) -> Vec<Value> {
    prepared.messages.iter().map(|message| serde_json::from_str(message.raw()).unwrap()).collect()
}

pub fn text_of(messages: &[Value]) -> String {
    Value::from(messages).to_string()
}

pub async fn exported(engine: &Engine, session: &str) -> Vec<Value> {
    serde_json::from_str(&engine.export(&Address::session(session), Some(Format::Chat)).await.unwrap().json).unwrap()
}

pub async fn stored(engine: &Engine, session: &str) -> u64 {
    engine.session(&Address::session(session)).await.unwrap().messages
}

pub async fn search(engine: &Engine, address: &Address, query: &str) -> String {
    engine.search(address, &Search::new(query)).await.unwrap().text
}
