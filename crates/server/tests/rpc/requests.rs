use serde_json::{Value, json};

use crate::support::{engine, history, result, rpc};

#[tokio::test]
async fn an_answer_by_index_holds_the_same_request_without_the_kept_messages() {
    let list = history();
    let whole = json!({"model": "m", "messages": list, "stop": ["x"]});
    let as_anthropic = json!({"request": whole, "to": "anthropic"});
    let anthropic = result(&rpc(engine()), "convert", as_anthropic).await["request"].take();
    for (request, key) in [(json!(list), None), (whole, Some("messages")), (anthropic, Some("messages"))] {
        for policy in ["excerpt", "mask", "tail"] {
            let rpc = rpc(engine());
            let mut asked = json!({"session": "s", "request": request, "window": 12_000, "policy": policy});
            let plain = result(&rpc, "prepare", asked.clone()).await;
            asked["by_index"] = true.into();
            let mut indexed = result(&rpc, "prepare", asked).await;
            assert_eq!(indexed["list"], json!(key));

            let pointer = key.map(|key| format!("/{key}")).unwrap_or_default();
            let given = request.pointer(&pointer).unwrap();
            let sources: Vec<Option<usize>> = serde_json::from_value(indexed["sources"].take()).unwrap();
            assert!(sources.iter().filter(|source| source.is_none()).count() <= 1, "{policy}: {sources:?}");
            let output = indexed["request"].pointer_mut(&pointer).unwrap().as_array_mut().unwrap();
            assert!(output.iter().any(Value::is_null));
            for (message, source) in output.iter_mut().zip(sources).filter(|(message, _)| message.is_null()) {
                *message = given[source.unwrap()].clone();
            }
            assert_eq!(indexed["request"], plain["request"]);
        }
    }
}

#[tokio::test]
async fn an_unchanged_request_is_not_sent_back_and_a_bare_list_can_name_its_format() {
    let asked = json!({"session": "s", "request": history(), "format": "openai-chat", "by_index": true});
    let sent = result(&rpc(engine()), "prepare", asked).await;
    assert_eq!((&sent["unchanged"], &sent["request"]), (&json!(true), &Value::Null));
}

#[tokio::test]
async fn a_providers_error_is_classified_and_only_one_about_size_compacts() {
    let rpc = rpc(engine());
    let asked = json!({"session": "s", "request": history()});
    for (error, failure) in [
        (json!({"status": 429, "body": {"error": {"message": "Slow down."}}}), "retryable"),
        (json!({"body": "connection reset"}), "other"),
        (json!({"status": 413, "body": ""}), "too_large"),
        (json!({"status": 200, "body": {"message": "prompt is too long: 12000 tokens > 9000 maximum"}}), "overflow"),
    ] {
        let view = result(&rpc, "prepare", asked.clone()).await["report"]["view"].take();
        let observed = result(&rpc, "observe", json!({"session": "s", "view": view, "error": error})).await;
        assert_eq!(observed["failure"], failure);
        let status = result(&rpc, "status", asked.clone()).await;
        assert_eq!(status["verdict"] == "compact", matches!(failure, "overflow" | "too_large"), "{status}");
        assert_eq!(status["window"] == 9_000, failure == "overflow", "{status}");
    }
}

#[tokio::test]
async fn half_an_emoji_is_no_error() {
    let rpc = rpc(engine());
    let list = r#"[{"role":"user","content":"a quokka \ud83d"}]"#;
    for (method, params) in [
        ("prepare", format!(r#""format":"openai-chat","request":{{"messages":{list}}}"#)),
        ("prepare", format!(r#""format":"openai-chat","request":{list}"#)),
        ("prepare", format!(r#""request":{list}"#)),
        ("search", r#""query":"quokka \ud83d""#.to_owned()),
    ] {
        let line = format!(r#"{{"method":"{method}","params":{{"session":"s",{params}}}}}"#);
        let answer = rpc.answer(line.as_bytes()).await;
        assert!(answer.contains(r#""result":"#) && answer.contains("a quokka"), "{answer}");
    }
    assert_eq!(result(&rpc, "sessions", json!({})).await[0]["messages"], 1);
}

#[tokio::test]
async fn a_note_that_prepare_asks_for_is_in_the_next_checkpoint() {
    let rpc = rpc(engine());
    let history = history();
    for length in (2..history.len()).step_by(2) {
        let asked = json!({"session": "s", "request": history[..length], "window": 10_000, "notes": true});
        let sent = result(&rpc, "prepare", asked).await;
        if sent["report"]["compacted"] == true {
            assert_eq!(sent["report"]["summary"]["spent"]["input"], 7_000);
            return assert!(sent["request"].to_string().contains("So far 90417 services are healthy."));
        }
        if let Some(note) = sent.get("note") {
            let text = "So far 90417 services are healthy.";
            let answer = json!({"session": "s", "id": note["id"], "text": text, "usage": {"input": 7_000}});
            assert_eq!(result(&rpc, "note", answer).await, json!({"kept": true}));
        }
    }
    panic!("nothing was compacted");
}
