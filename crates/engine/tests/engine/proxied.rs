//! What a proxy needs of the engine.

use serde_json::json;
use throughline_core::Format;
use throughline_engine::{Address, Request};

use crate::support::*;

#[tokio::test]
async fn a_list_is_repaired_only_once_it_changes_anyway_unless_always() {
    let engine = engine();
    let mut settings = in_window(4_000);
    settings.always_repair = false;
    let mut history = vec![user("Audit every table."), result("nobody", "stray")];
    let early = engine.prepare(request("s", &history, settings.clone())).await.unwrap();
    assert!(early.unchanged && early.report.repairs.is_empty());

    history.extend([call("big", json!({})), result("big", &filler(0, 200))]);
    let capped = prepare(&engine, request("s", &history, settings)).await;
    assert_eq!((capped.report.capped, capped.report.repairs.len(), capped.messages.len()), (1, 1, 3));
}

#[tokio::test]
async fn hidden_rounds_return_although_the_client_joined_the_reply_s_texts() {
    let engine = engine();
    let first = prepare(&engine, request("s", &[user("Which port?")], in_window(8_000))).await;
    let shown = json!({"role": "assistant", "content": [{"type": "text", "text": "Looking."}, {"type": "text", "text": "5433."}]});
    let actual = [call("h", json!({})), result("h", "port 5433"), assistant("5433.")];
    let [shown, hidden] = [&[shown][..], &actual].map(|list| transcript(Format::Chat, list).messages);
    engine.observe_hidden(&first.view, &shown, &hidden).await.unwrap();

    for (reply, restored) in [("Looking.\n5433.", true), ("Looking.5433.", true), ("Looking. 5434.", false)] {
        let history = [user("Which port?"), assistant(reply), user("Thanks.")];
        let next = sent(&prepare(&engine, request("s", &history, in_window(8_000))).await);
        assert_eq!(next[1..].starts_with(&actual), restored, "{reply}");
    }
}

#[tokio::test]
async fn a_compaction_keeps_unread_answers_and_later_drops_the_reasoning_of_a_hidden_call() {
    let engine = engine();
    let function = |id: &str| json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "f", "arguments": "{}"});
    let output = |id: &str, text: &str| json!({"type": "function_call_output", "call_id": id, "output": text});
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let send = async |history: &[_], budget| {
        prepare(
            &engine,
            Request::new(transcript(Format::Responses, history), Address::session("s")).with(within(budget)),
        )
        .await
    };
    let mut history = vec![user("Audit."), function("old"), output("old", &filler(0, 400)), user("Which port?")];
    let asked = send(&history, 10_000).await;
    let shown = [reasoning.clone(), function("theirs")];
    let actual = [reasoning, function("ours"), function("theirs"), output("ours", "port 5433")];
    let [handed, hidden] = [&shown[..], &actual].map(|list| transcript(Format::Responses, list).messages);
    engine.observe_hidden(&asked.view, &handed, &hidden).await.unwrap();

    history.extend(shown.into_iter().chain([output("theirs", "fine")]));
    let compacted = send(&history, 3_000).await;
    assert!(compacted.report.compacted && sent(&compacted).ends_with(&[&actual[..], &history[6..]].concat()));

    history.push(assistant("5433."));
    let later = text_of(&sent(&send(&history, 3_000).await));
    assert!(
        later.contains(r#""call_id":"theirs""#) && !later.contains("rs_1") && !later.contains("fc_theirs"),
        "{later}"
    );
}

#[tokio::test]
async fn a_request_that_fills_the_default_budget_does_not_crowd_out_the_checkpoint() {
    let mut history = vec![user("The key to the safe is heron-7731.")];
    history.extend((0..5).flat_map(|day| [assistant("Noted."), user(&filler(day, 85))]));
    let prepared = prepare(&engine(), request("s", &history, in_window(4_096))).await;
    let context = sent(&prepared);
    assert!(prepared.report.compacted && text_of(&context).contains("heron-7731"));
    assert_eq!(context.last(), history.last());
}
