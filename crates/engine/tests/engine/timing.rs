//! When the engine compacts by itself, and what stays the same in between.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Format, Outcome, Overflow, Reference, Usage};
use throughline_engine::{Address, Gate, Request, Settings, Trigger, Verdict};
use throughline_store::MemoryStore;

use crate::support::*;

#[tokio::test]
async fn between_compactions_each_output_extends_the_last() {
    for replays in [false, true] {
        let store = Arc::new(MemoryStore::default());
        let mut history = task(0);
        let mut last = Vec::new();
        let mut compactions = 0;
        for round in 0..60 {
            let prepared = prepare(&engine_on(store.clone()), request("s", &history, in_window(6_000))).await;
            let output = sent(&prepared);
            assert!(prepared.report.compacted || output.starts_with(&last), "round {round}");
            assert_ne!(prepared.report.decision.gate, Gate::Breaker);
            compactions += usize::from(prepared.report.compacted);
            history = [if replays { output.clone() } else { history }, work(round..round + 1)].concat();
            last = output;
        }
        assert!((3..=5).contains(&compactions), "{compactions}");
    }
}

#[tokio::test]
async fn usage_belongs_to_the_request_that_it_measured() {
    let engine = engine();
    let mut history = task(30);
    let first = prepare(&engine, request("s", &history, in_window(16_000))).await;
    assert_eq!(first.report.decision.verdict, Verdict::Healthy);
    engine.observe(&first.view, Outcome::Usage(Usage::new(15_200, 20))).await.unwrap();
    history.push(assistant("Done."));
    let second = prepare(&engine, request("s", &history, in_window(16_000))).await;
    assert!(second.report.decision.gate == Gate::SafetyNet && second.report.decision.tokens >= 15_200);
    history.push(user("Thanks."));
    let third = prepare(&engine, request("s", &history, in_window(16_000))).await;
    assert!(third.abridged && third.report.decision.verdict == Verdict::Healthy);
}

#[tokio::test]
async fn usage_calibrates_the_count_for_its_own_session_also_after_a_compaction_and_for_no_other() {
    let engine = engine();
    let first = prepare(&engine, request("s", &task(40), Settings::default())).await;
    let counted = first.report.tokens_after;
    engine.observe(&first.view, Outcome::Usage(Usage::new(counted * 3 / 2, 0))).await.unwrap();
    let size = async |session, rounds| {
        engine.status(request(session, &task(rounds), Settings::default())).await.unwrap().decision.tokens
    };
    assert_eq!(size("other", 40).await, counted);
    let compacted = prepare(&engine, request("s", &task(41), within(3_000))).await.report;
    assert_eq!((compacted.compacted, size("s", 41).await), (true, compacted.tokens_after * 3 / 2));
}

#[tokio::test]
async fn bare_figures_are_set_aside_where_the_reply_shows_that_the_provider_searched() {
    let engine = engine();
    let ask = |history: &[Value]| Request::new(transcript(Format::Responses, history), Address::session("s"));
    let mut history = [vec![user("Audit every table.")], work_in(Format::Responses, 0..20)].concat();
    let first = prepare(&engine, ask(&history)).await;
    engine.observe(&first.view, Outcome::Usage(Usage::new(250_000, 9))).await.unwrap();
    history.extend([json!({"type": "web_search_call", "id": "ws_1"}), assistant("Found it."), user("Go on.")]);
    let report = prepare(&engine, ask(&history)).await.report;
    assert_eq!((report.decision.tokens, report.decision.window), (report.tokens_after, 200_000));
}

#[tokio::test]
async fn a_provider_that_strips_old_reasoning_is_not_taken_for_one_that_cuts() {
    let engine = engine();
    let mut history = task(20);
    for turn in 0..8 {
        let prepared = prepare(&engine, request("s", &history, Settings::default())).await;
        assert_eq!(prepared.report.decision.window, 200_000);
        engine.observe(&prepared.view, Outcome::Usage(Usage::new(5_400 + turn * 10, 9))).await.unwrap();
        let reply = json!({"role": "assistant", "content": "Done.", "reasoning_content": filler(turn, 100)});
        history.extend([reply, user("Go on.")]);
    }
}

#[tokio::test]
async fn an_overflow_forces_a_compaction_and_its_window_binds_only_that_session_for_an_hour() {
    let engine = engine();
    let history = task(40);
    let refused = prepare(&engine, request("s", &history, Settings::default())).await;
    assert_eq!(refused.report.decision.window, 200_000);
    engine.observe(&refused.view, Outcome::Overflow(Overflow::new(Some(8_192), None))).await.unwrap();
    let retried = prepare(&engine, request("s", &history, Settings::default())).await;
    assert!(retried.report.decision.gate == Gate::Overflow && retried.report.tokens_after <= 2_048);
    assert_eq!(sent(&prepare(&engine, request("s", &history, Settings::default())).await), sent(&retried));

    let window = async |request| engine.status(request).await.unwrap().decision.window;
    assert_eq!(window(request("s", &task(41), Settings::default())).await, 8_192);
    assert_eq!(window(request("s", &task(41), in_window(50_000))).await, 50_000);
    assert_eq!(window(request("other", &task(1), Settings::default())).await, 200_000);
    let mut later = request("s", &task(41), Settings::default());
    later.time = Some(engine.session(&Address::session("s")).await.unwrap().updated + 3_600);
    assert_eq!(window(later).await, 200_000);
}

#[tokio::test]
async fn a_logs_usage_beats_our_count_and_proves_a_larger_window_until_the_host_compacts() {
    let record = |kind: &str, id: &str, more: Value| {
        let mut record = json!({"type": kind, "uuid": id, "sessionId": "s"});
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        format!("{record}\n")
    };
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 899_990, "output_tokens": 1});
    let reply = json!({"id": "m1", "role": "assistant", "model": "unlisted", "content": [{"type": "text", "text": "Hi."}], "usage": usage});
    let mut log = record("user", "1", json!({"message": user("Hello.")}))
        + &record("assistant", "2", json!({"parentUuid": "1", "message": reply}));
    let status = async |log: &str| {
        engine()
            .status(Request::new(throughline_formats::read(log.as_bytes()).unwrap(), Address::default()))
            .await
            .unwrap()
            .decision
    };
    let full = status(&log).await;
    assert!((full.window, full.verdict) == (1_000_000, Verdict::Compact) && full.tokens >= 900_000, "{full:?}");
    log += &record("system", "3", json!({"subtype": "compact_boundary", "logicalParentUuid": "2"}));
    log += &record("user", "4", json!({"parentUuid": "3", "isCompactSummary": true, "message": user("A summary.")}));
    log += &record("user", "5", json!({"parentUuid": "4", "message": user("Go on.")}));
    assert_eq!(status(&log).await.verdict, Verdict::Healthy);
}

#[tokio::test]
async fn rot_compacts_a_half_full_window() {
    let looping = (0..6).flat_map(|at| {
        [
            call(&format!("x{at}"), json!({"command": "frob"})),
            result(&format!("x{at}"), "bash: frob: command not found"),
        ]
    });
    let history = [task(24), looping.collect()].concat();
    let decision = |history: &[Value], window| {
        let request = request("s", history, in_window(window));
        async { engine().status(request).await.unwrap().decision }
    };
    assert_eq!(decision(&task(24), 10_000).await.gate, Gate::None);
    assert_eq!(decision(&history, 10_000).await.gate, Gate::Rot);
    assert_eq!(decision(&history, 20_000).await.verdict, Verdict::Healthy);
}

#[tokio::test]
async fn economy_compacts_at_once_when_the_cache_has_expired() {
    let engine = engine();
    let at = async |time, rounds| {
        let mut request = request("s", &task(rounds), in_window(100_000));
        request.settings.trigger = Some(Trigger::Economy);
        request.settings.budget = Some(2_000);
        request.time = Some(time);
        prepare(&engine, request).await.report.decision.gate
    };
    assert_eq!(
        [at(1_000, 11).await, at(1_200, 12).await, at(1_600, 13).await],
        [Gate::None, Gate::None, Gate::Economy]
    );
}

#[tokio::test]
async fn the_breaker_says_why_a_compaction_would_not_help() {
    let history = [vec![json!({"role": "system", "content": filler(1, 800)})], task(2)].concat();
    let prepared = prepare(&engine(), request("s", &history, in_window(10_000))).await;
    assert!(prepared.unchanged && prepared.report.decision.gate == Gate::Breaker, "{:?}", prepared.report);
    assert!(prepared.report.decision.reason.contains("instructions and tools"));
}

#[tokio::test]
async fn a_new_result_is_capped_once_and_its_own_words_read_on() {
    let engine = engine();
    let log = filler(5, 6_000);
    let mut history = vec![user("Dump it."), call("d", json!({"command": "dump"})), result("d", &log)];
    let first = sent(&prepare(&engine, request("s", &history, Settings::default())).await);
    let shown = first[2]["content"].as_str().unwrap();
    assert!(
        shown.len() <= 100_000 && shown.starts_with("row 0 ") && shown.ends_with("row 5999 of table 5 is in order\n")
    );
    let (head, way_on) = shown.split_once("history_read ").unwrap();
    let arguments: Value = serde_json::from_str(&way_on[..=way_on.find('}').unwrap()]).unwrap();
    let page = engine.tool(&Address::session("s"), "history_read", &arguments).await.json;
    let head = &head[..=head.rfind('\n').unwrap()];
    assert!(log.starts_with(&format!("{head}{}", page["text"].as_str().unwrap())));
    history.extend([assistant("Large."), user("Yes.")]);
    assert!(sent(&prepare(&engine, request("s", &history, in_window(90_000))).await).starts_with(&first));
    assert_eq!(exported(&engine, "s").await, history);
}

#[tokio::test]
async fn recall_is_attached_once_keeps_its_bytes_and_is_never_archived() {
    let engine = engine();
    let buried =
        result("k", &format!("{}the kestrel gateway listens on port 48213\n{}", filler(70, 40), filler(71, 40)));
    let mut history =
        [task(0), vec![call("k", json!({"command": "scan"})), buried], work(0..60), vec![assistant("Done.")]].concat();
    let mut settings = in_window(12_000);
    settings.policy = throughline_engine::Policy::Tail;
    let send = async |history: &[Value]| sent(&prepare(&engine, request("s", history, settings.clone())).await);
    assert!(!text_of(&send(&history).await).contains("48213"));
    history.push(user("Which port did the kestrel gateway listen on?"));
    let recalled = send(&history).await;
    assert!(recalled.last().unwrap().to_string().contains("48213"));
    history.extend([assistant("It is that one."), user("Thanks, that is all for today.")]);
    let later = send(&history).await;
    assert!(later.starts_with(&recalled) && later.last() == history.last());
    send(&later).await;
    assert_eq!(exported(&engine, "s").await, history);
}

#[tokio::test]
async fn the_clients_moving_cache_marker_moves_in_our_output_too() {
    let engine = engine();
    let marked = |text: &str| json!({"role": "user", "content": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]});
    let start = [user("Go."), assistant(&filler(1, 400))];
    let send = async |rest: &[Value]| {
        let history = transcript(Format::Anthropic, &[&start, rest].concat());
        sent(&prepare(&engine, Request::new(history, Address::session("s")).with(in_window(4_000))).await)
    };
    assert_eq!(send(&[marked("One.")]).await.last(), Some(&marked("One.")));
    let rest = [user("One."), assistant("Yes."), marked("Two.")];
    assert!(send(&rest).await.ends_with(&rest));
    assert_eq!(engine.session(&Address::session("s")).await.unwrap().newest, Reference(5));
}
