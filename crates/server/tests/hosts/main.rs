//! The RPC, on an engine in memory.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_engine::{Address, Engine, Ingest, Settings};
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_server::rpc::Rpc;
use throughline_store::MemoryStore;

const DETAIL: &str = "The quokka ledger replica listens on port 48213.";

fn engine() -> Engine {
    Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats))
}

fn rpc(engine: Engine) -> Rpc {
    Rpc::new(engine, Address::default(), Settings::default())
}

async fn answer(rpc: &Rpc, method: &str, params: Value) -> Value {
    let request = json!({"v": 1, "id": method, "method": method, "params": params});
    let answer: Value = serde_json::from_str(&rpc.answer(request.to_string().as_bytes()).await).unwrap();
    assert_eq!((&answer["v"], &answer["id"]), (&json!(1), &json!(method)));
    answer
}

async fn result(rpc: &Rpc, method: &str, params: Value) -> Value {
    let mut answer = answer(rpc, method, params).await;
    assert!(answer.get("error").is_none(), "{answer}");
    answer["result"].take()
}

fn history() -> Vec<Value> {
    let mut messages = vec![json!({"role": "user", "content": "Survey the services."})];
    for step in 0..40 {
        let call =
            json!({"id": format!("c{step}"), "type": "function", "function": {"name": "read_file", "arguments": "{}"}});
        let routine = format!("service {step} is healthy and idle\n").repeat(20);
        let output = format!("{routine}{}\n{routine}", if step == 3 { DETAIL } else { "" });
        messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": format!("c{step}"), "content": output}));
    }
    messages
}

#[tokio::test]
async fn an_agents_loop_compacts_after_an_overflow_and_recovers() {
    let rpc = rpc(engine());
    let request = json!({"model": "m", "messages": history()});
    let asked = json!({"session": "s", "request": request, "policy": "tail"});
    assert_eq!(result(&rpc, "status", asked.clone()).await["verdict"], "healthy");
    let sent = result(&rpc, "prepare", asked.clone()).await;
    assert_eq!((&sent["unchanged"], &sent["request"]), (&json!(true), &request));
    let question = json!({"session": "s", "prompt": "Which port does the quokka ledger replica listen on?"});
    assert_eq!(result(&rpc, "recall", question.clone()).await, json!({"text": null}));

    let view = &sent["report"]["view"];
    result(&rpc, "observe", json!({"session": "s", "view": view, "overflow": {"window": 8_000}})).await;
    let retry = result(&rpc, "prepare", asked).await;
    assert_eq!((&retry["report"]["decision"]["gate"], &retry["report"]["archived"]), (&json!("overflow"), &json!(0)));
    assert!(!retry["request"].to_string().contains(DETAIL) && retry["request"]["model"] == "m");
    let usage = json!({"session": "s", "view": retry["report"]["view"], "usage": {"input": 2_345}});
    result(&rpc, "observe", usage).await;
    assert_eq!(result(&rpc, "status", json!({"session": "s", "request": retry["request"]})).await["tokens"], 2_345);

    result(&rpc, "ingest", json!({"session": "next", "parent": "s"})).await;
    assert!(result(&rpc, "recall", question).await["text"].as_str().unwrap().contains(DETAIL));
    let found = result(&rpc, "search", json!({"session": "next", "query": "quokka"})).await;
    let page = result(&rpc, "read", json!({"session": "next", "reference": found["hits"][0]["reference"]})).await;
    assert!(page["text"].as_str().unwrap().contains(DETAIL));
    assert_eq!(result(&rpc, "export", json!({"session": "next"})).await["request"], json!(history()));
}

#[tokio::test]
async fn the_archive_can_be_looked_after() {
    let rpc = rpc(engine());
    assert_eq!(result(&rpc, "ingest", json!({"session": "s", "request": history()})).await["archived"], 81);
    let id = result(&rpc, "pin", json!({"session": "s", "text": "Be brief."})).await["id"].take();
    let pins = result(&rpc, "pins", json!({"session": "s"})).await;
    assert_eq!(pins, json!([{"id": id, "scope": "session", "author": "user", "text": "Be brief."}]));
    result(&rpc, "unpin", json!({"id": id})).await;
    assert_eq!(result(&rpc, "pins", json!({"session": "s"})).await, json!([]));
    assert_eq!(result(&rpc, "maintain", json!({})).await["damaged"], json!([]));
    assert_eq!(result(&rpc, "forget", json!({"older_than": 3_600})).await, json!([]));
    assert_eq!(result(&rpc, "sessions", json!({})).await[0]["messages"], 81);
    assert_eq!(result(&rpc, "forget", json!({"session": "s"})).await, json!([{"host": "default", "session": "s"}]));

    let broken = json!([{"role": "user", "content": "Hi"}, {"role": "tool", "tool_call_id": "a", "content": "42"}]);
    assert_eq!(result(&rpc, "check", json!({"request": broken})).await["faults"].as_array().unwrap().len(), 1);
    let converted = result(&rpc, "convert", json!({"request": broken, "to": "anthropic"})).await;
    assert_eq!(converted["repairs"][0]["kind"], "orphan_result");
}

#[tokio::test]
async fn a_wrong_request_is_told_what_would_be_right() {
    let rpc = rpc(engine());
    let list = history();
    for (method, params, kind, remedy) in [
        ("compact", json!({}), "usage", "prepare, status"),
        ("search", json!({"q": "x"}), "usage", "search takes query, scope"),
        ("search", json!({"query": "x", "scope": "world"}), "usage", "session, branch, project, all"),
        ("search", json!({"query": "x", "session": "gone"}), "not_found", "no session"),
        ("read", json!({"reference": -1}), "usage", "a whole number"),
        ("prepare", json!({"request": list, "policy": "best"}), "usage", "excerpt"),
        ("prepare", json!({"request": list, "trigger": "soon"}), "usage", "or now"),
        ("prepare", json!({"request": list, "trigger": "now", "budget": 5}), "cannot_fit", "budget"),
        ("prepare", json!({"request": 7}), "input", "request"),
        ("observe", json!({"view": 1, "usage": {"prompt_tokens": 3}}), "usage", "input, cache_read"),
        ("forget", json!({}), "usage", "either session or older_than"),
        ("tools", json!([1]), "usage", "must be an object"),
    ] {
        let error = answer(&rpc, method, params).await["error"].take();
        assert!(error["kind"] == kind && error["message"].as_str().unwrap().contains(remedy), "{method}: {error}");
    }
    for method in result(&rpc, "hello", json!({})).await["methods"].as_array().unwrap() {
        assert!(!answer(&rpc, method.as_str().unwrap(), json!({})).await.to_string().contains("not served"));
    }
}

#[tokio::test]
async fn each_line_gets_one_line_whatever_it_holds() {
    let engine = engine();
    let indented = throughline_formats::read(format!("{:#}", json!(history())).as_bytes()).unwrap();
    engine.ingest(Ingest::new(indented, Address::session("s"))).await.unwrap();
    let input = b"not JSON: s3cret\n\r\n\xff\n{\"v\":2,\"id\":7,\"method\":\"hello\"}\r\n{\"method\":\"export\",\"params\":{\"session\":\"s\"}}";
    let mut output = Vec::new();
    rpc(engine).serve(&input[..], &mut output).await.unwrap();
    let output = String::from_utf8(output).unwrap();
    let answers: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> = answers.iter().map(|answer| answer["error"]["kind"].as_str()).collect();
    assert_eq!(kinds, [Some("usage"), Some("usage"), Some("version"), None]);
    assert!(answers[2]["id"] == 7 && answers[3]["result"]["request"] == json!(history()) && !output.contains("s3cret"));
}
