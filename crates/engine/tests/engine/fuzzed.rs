//! What coverage-guided fuzzing found.

use serde_json::json;
use throughline_core::{Format, Outcome, Overflow, Provenance, Usage};
use throughline_engine::{Address, Gate, Request, Settings};
use throughline_formats::read;

use crate::support::*;

#[tokio::test]
async fn broken_arguments_are_repaired_though_nothing_else_changes() {
    for (broken, mended) in [("", "{}"), ("{\"cut", r#"{"input":"{\"cut"}"#)] {
        let mut history = vec![user("List the tables."), call("a", json!({})), result("a", "orders")];
        history[1]["tool_calls"][0]["function"]["arguments"] = json!(broken);
        let engine = engine();
        for next in [assistant("There is one."), user("Thanks."), assistant("Welcome.")] {
            let prepared = prepare(&engine, request("s", &history, Settings::default())).await;
            assert_eq!(sent(&prepared)[1]["tool_calls"][0]["function"]["arguments"], mended);
            assert_eq!((prepared.unchanged, stored(&engine, "s").await), (false, history.len() as u64));
            history.push(next);
        }
    }
}

#[tokio::test]
async fn figures_that_cannot_be_true_are_ignored() {
    let engine = engine();
    let mut settings = Settings::default();
    let mut logged = request("s", &task(8), settings.clone());
    let mut provenance = Provenance::default();
    provenance.usage = Some(Usage::new(usize::MAX, 1));
    logged.transcript.messages[1] = logged.transcript.messages[1].clone().with_provenance(provenance);
    logged.transcript.window = Some(usize::MAX);
    let first = prepare(&engine, logged).await;
    assert_eq!((first.report.decision.tokens, first.report.decision.window), (first.report.tokens_after, 200_000));

    engine.observe(&first.view, Outcome::Usage(Usage::new(usize::MAX, 1))).await.unwrap();
    let second = prepare(&engine, request("s", &task(9), settings.clone())).await;
    assert_eq!((second.report.decision.tokens, second.report.decision.window), (second.report.tokens_after, 200_000));

    let refusal = Overflow::new(Some(usize::MAX), Some(usize::MAX));
    engine.observe(&second.view, Outcome::Overflow(refusal)).await.unwrap();
    let third = prepare(&engine, request("s", &task(9), settings.clone())).await.report;
    assert_eq!((third.decision.gate, third.decision.window), (Gate::Overflow, second.report.tokens_after));

    settings.budget = Some(usize::MAX);
    settings.window = Some(usize::MAX);
    settings.reserved = usize::MAX;
    assert!(engine.status(request("t", &task(1), settings)).await.is_ok());
}

#[tokio::test]
async fn a_providers_compaction_that_became_text_is_known_when_it_comes_back() {
    let opaque =
        json!({"input": [{"type": "compaction", "encrypted_content": "e"}, user("Go on."), assistant("Done.")]});
    let summary =
        json!({"role": "assistant", "content": [{"type": "compaction", "content": "The tables are audited."}]});
    let readable = json!({"system": "s", "messages": [summary, user("Go on."), assistant("Done.")]});
    for source in [opaque, readable] {
        let engine = engine();
        let as_chat = async |json: &str| {
            let mut request = Request::new(read(json.as_bytes()).unwrap(), Address::session("s"));
            request.to = Some(Format::Chat);
            prepare(&engine, request).await
        };
        let body = as_chat(&source.to_string()).await.body().unwrap();
        let back = as_chat(&body).await;
        assert_eq!((back.report.archived, back.body().unwrap()), (0, body));
    }
}
