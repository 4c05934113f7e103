//! Faults that users report in other compactors, end to end.

use serde_json::{Value, json};
use throughline_core::{ErrorKind, Format, O200k, Reference, RepairKind, TokenCounter};
use throughline_engine::{Address, Policy, Request};

use crate::support::*;

const POLICIES: [Policy; 3] = [Policy::Excerpt, Policy::Mask, Policy::Tail];

async fn each_policy(history: &[Value], budget: usize) -> Vec<Vec<Value>> {
    let mut outputs = Vec::new();
    for policy in POLICIES {
        let mut settings = within(budget);
        settings.policy = policy;
        outputs.push(sent(&prepare(&engine(), request("s", history, settings)).await));
    }
    outputs
}

fn thinking(text: &str) -> Value {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": format!("signed {text}")});
    json!({"role": "assistant", "content": [thinking, {"type": "text", "text": text}]})
}

#[tokio::test]
async fn no_budget_parts_a_result_from_its_call() {
    let history = [
        user(&filler(1, 20)),
        call("a", json!({"command": filler(2, 10)})),
        result("a", &filler(3, 20)),
        user("Next."),
    ];
    for budget in (200..600).step_by(13) {
        for output in each_policy(&history, budget).await {
            let has = |field: &str| output.iter().any(|message| message.get(field).is_some());
            assert_eq!(has("tool_calls"), has("tool_call_id"), "at {budget}");
        }
    }
}

#[tokio::test]
async fn no_checkpoint_lands_between_a_call_and_its_late_result() {
    let engine = engine();
    let open = [task(30), vec![call("late", json!({"command": "make"}))]].concat();
    let mut output = compact(&engine, "s", &open, 2_000).await;
    assert_eq!(output.last(), open.last());
    output.push(result("late", &filler(99, 120)));
    let again = compact(&engine, "s", &output, 2_000).await;
    assert_eq!(again[again.len() - 2], open[open.len() - 1]);
    assert_eq!(again[again.len() - 1]["tool_call_id"], "late");
}

#[tokio::test]
async fn thinking_from_before_an_edit_stays_gone_and_later_thinking_stays() {
    let engine = engine();
    let send = async |history: &[Value]| {
        let request =
            Request::new(transcript(Format::Anthropic, history), Address::session("s")).with(in_window(4_000));
        text_of(&sent(&prepare(&engine, request).await))
    };
    let mut history = vec![user("Go."), assistant(&filler(1, 400)), user("More."), thinking("early"), user("And?")];
    let compacted = send(&history).await;
    assert!(compacted.contains("early") && !compacted.contains("signed early"));
    history.extend([thinking("late"), user("Thanks.")]);
    let extended = send(&history).await;
    assert!(extended.contains("signed late") && !extended.contains("signed early"));
}

#[tokio::test]
async fn a_checkpoint_is_the_users_and_no_system_message_is_added() {
    let engine = engine();
    let history = [vec![json!({"role": "system", "content": "Be brief."})], task(30)].concat();
    let first = prepare(&engine, request("s", &history, within(2_000))).await;
    let body: Value = serde_json::from_str(&first.body().unwrap()).unwrap();
    let again = [body["messages"].as_array().unwrap().clone(), work(30..60)].concat();
    let second = prepare(&engine, request("s", &again, within(2_000))).await;
    for output in [sent(&first), sent(&second)] {
        assert_eq!((&output[0]["role"], &output[output.len() - 1]["role"]), (&json!("user"), &json!("tool")));
        assert!(output.iter().all(|message| message["role"] != "system"));
    }
    assert_eq!(body["messages"][0], history[0]);
}

#[tokio::test]
async fn a_fact_in_one_compactions_tail_is_in_the_next_and_nothing_drifts() {
    let cycled = engine();
    let fact = [user("The batch is B-7741."), assistant("Noted."), user("Go on.")];
    let first = compact(&cycled, "s", &[&task(30), &fact[..]].concat(), 2_000).await;
    assert!(first.ends_with(&fact[1..]) && !text_of(&first).contains("user] The batch"));
    let second = compact(&cycled, "s", &[first, work(30..60)].concat(), 2_000).await;
    assert!(text_of(&second).contains("B-7741"));

    // The messages arrive in the same two parts, since those that come later are dated.
    let direct = engine();
    compact(&direct, "s", &[&task(30), &fact[..]].concat(), 1_000_000).await;
    assert_eq!(second, compact(&direct, "s", &[&task(30), &fact[..], &work(30..60)].concat(), 2_000).await);
}

#[tokio::test]
async fn visible_call_arguments_are_never_shortened() {
    let write = call("w", json!({"path": "a.txt", "content": filler(7, 30)}));
    let history = [task(12), vec![write.clone(), result("w", "ok")], work(12..15)].concat();
    for budget in [500, 900, 1_400, 2_500] {
        for output in each_policy(&history, budget).await {
            assert!(
                output.iter().filter(|message| message.get("tool_calls").is_some()).all(|kept| history.contains(kept))
            );
        }
    }
}

#[tokio::test]
async fn a_shortened_result_keeps_its_ending_and_the_rest_can_be_read() {
    let log = format!("{}\nerror: linking failed", "compiling ".repeat(9_000));
    let history = [user("Build it."), call("b", json!({"command": "make"})), result("b", &log)];
    for output in each_policy(&history, 800).await {
        let shown = output.last().unwrap()["content"].as_str().unwrap();
        assert!(
            shown.starts_with("compiling")
                && shown.ends_with("error: linking failed")
                && shown.contains("history_read")
        );
    }
}

#[tokio::test]
async fn instructions_over_the_budget_are_named_and_nothing_is_stored() {
    let engine = engine();
    let history = [json!({"role": "system", "content": filler(1, 120)}), user("Hello.")];
    for settings in [within(1_000), in_window(1_000)] {
        let error = engine.prepare(request("s", &history, settings)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CannotFit);
        assert!(error.to_string().contains("instructions and tools cannot shrink"), "{error}");
    }
    assert!(engine.sessions(&Address::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn one_request_with_200_rounds_is_cut_between_rounds_and_kept() {
    let history = task(200);
    for output in each_policy(&history, 3_000).await {
        assert_eq!(output[0]["content"][1]["text"], history[0]["content"]);
        assert!(output.ends_with(&history[history.len() - 2..]));
    }
}

#[tokio::test]
async fn chinese_is_counted_in_real_tokens() {
    let history = [user("总结一下。"), assistant(&"数据库迁移失败，请检查索引。".repeat(286)), user("继续。")];
    let prepared = prepare(&engine(), request("s", &history, within(1_500))).await;
    assert!(prepared.report.compacted);
    assert!(prepared.messages.iter().map(|message| O200k.message(message)).sum::<usize>() <= 1_500);
}

#[tokio::test]
async fn a_3_mb_image_forces_no_compaction() {
    let image =
        json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", "QUJD".repeat(750_000))}});
    let history = [json!({"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]})];
    assert!(prepare(&engine(), request("s", &history, within(2_000))).await.unchanged);
}

#[tokio::test]
async fn broken_input_is_repaired_in_view_and_whole_in_the_archive() {
    let engine = engine();
    let history = [user("Go."), result("lost", "an orphan"), call("dead", json!({})), user("Stop.")];
    let prepared = prepare(&engine, request("s", &history, within(2_000))).await;
    let repairs: Vec<_> = prepared.report.repairs.iter().map(|repair| (repair.kind, repair.reference.0)).collect();
    assert_eq!(repairs, [(RepairKind::OrphanResult, 2), (RepairKind::DeadCall, 3)]);
    assert_eq!(engine.read(&Address::session("s"), Reference(2), 0).await.unwrap().text, "an orphan");
}

#[tokio::test]
async fn a_live_message_gets_its_day_of_arrival_and_a_history_that_comes_whole_does_not() {
    let engine = engine();
    let first = [user("The batch is B-7741."), assistant("Noted.")];
    let mut opening = request("s", &first, within(9_000));
    opening.time = Some(0);
    prepare(&engine, opening).await;

    let mut later = request("s", &[&first[..], &task(30), &[user("Go on.")]].concat(), within(2_000));
    later.time = Some(86_400);
    let text = text_of(&sent(&prepare(&engine, later).await));
    assert!(text.contains("[#1 user] The batch") && text.contains("[#3 user, 1970-01-02] Audit"), "{text}");
}
