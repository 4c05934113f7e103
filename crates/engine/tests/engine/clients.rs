//! What real clients do to their own lists: notes that come and go, rewrites, retries, and compactions of their own.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Format, Outcome, Usage};
use throughline_engine::{Address, Engine, Policy, Prepared, Request};
use throughline_store::MemoryStore;

use crate::support::*;

const SUMMARY: &str = "This session is being continued from a previous conversation. Some tables were audited.";
const RULE: &str = "Never drop the ledger_archive table.";

/// How a client puts a note at the end of its list.
type Noting = fn(&mut Vec<Value>, String);

#[tokio::test]
async fn a_note_that_comes_and_goes_costs_no_compaction() {
    let ways: [Noting; 3] = [
        |_, _| {},
        |list, note| list.push(user(&note)),
        |list, note| {
            let content = &mut list.last_mut().unwrap()["content"];
            *content = format!("{}\n{note}", content.as_str().unwrap()).into();
        },
    ];
    let mut counts = Vec::new();
    for add_note in ways {
        let store = Arc::new(MemoryStore::default());
        let mut compactions = 0;
        for round in 1..=90 {
            let mut history = task(round);
            let note = format!("[{round} steps used]");
            add_note(&mut history, note.clone());
            let prepared = prepare(&engine_on(store.clone()), request("s", &history, in_window(6_000))).await;
            let output = sent(&prepared);
            assert!(output.last() == history.last() && prepared.report.notes.is_empty());
            assert!(text_of(&output).matches("steps used").count() <= 1, "round {round}");
            compactions += usize::from(prepared.report.compacted);
        }
        counts.push(compactions);
    }
    assert!(counts[0] >= 4 && counts.iter().all(|&count| count <= counts[0] + 1), "{counts:?}");
}

#[tokio::test]
async fn a_client_that_rewrites_an_early_message_is_told_once() {
    for address in [Address::session("s"), Address::default()] {
        let engine = engine();
        let mut told = Vec::new();
        for round in 2..12 {
            let history = [vec![user(&format!("It is minute {round}. Audit."))], work(0..round)].concat();
            let prepared = prepare(&engine, Request::new(transcript(Format::Chat, &history), address.clone())).await;
            told.extend(prepared.report.notes.iter().filter(|note| note.contains("early message")).map(|_| round));
        }
        assert_eq!(told, [5], "{address:?}");
    }
}

#[tokio::test]
async fn a_retry_gets_the_same_bytes_although_recall_or_usage_tips_the_trigger() {
    let buried = result("k", &format!("{}the kestrel gateway listens on port 48213\n{}", filler(70, 9), filler(71, 9)));
    let start = [task(0), vec![call("k", json!({"command": "scan"})), buried], work(0..20)].concat();
    let mut tipped = 0;
    for lines in (240..310).step_by(4) {
        let engine = engine();
        let mut settings = in_window(5_000);
        settings.policy = Policy::Tail;
        settings.repeats_are_retries = true;
        prepare(&engine, request("s", &start, settings.clone())).await;

        let question = [assistant(&filler(99, lines)), user("Which port did the kestrel gateway listen on?")];
        let history = [&start[..], &question].concat();
        let send = async || prepare(&engine, request("s", &history, settings.clone())).await;
        let first = send().await;
        let retry = send().await;
        assert_eq!(sent(&retry), sent(&first), "{lines} lines");
        tipped += usize::from(retry.report.decision.reason.contains("retry"));

        engine.observe(&first.view, Outcome::Usage(Usage::new(4_900, 5))).await.unwrap();
        assert_eq!(sent(&send().await), sent(&first), "{lines} lines");
    }
    assert!(tipped > 0, "recall never took a request over the mark");
}

fn before_compacting(format: Format) -> Vec<Value> {
    let buried = [assistant(&format!("{}The kestrel gateway listens on port 48213.", filler(70, 30))), user("Go on.")];
    [&[user(&format!("Audit every table. {RULE}"))], &buried[..], &work_in(format, 0..12)].concat()
}

async fn send(engine: &Engine, format: Format, history: &[Value]) -> Prepared {
    let mut settings = in_window(32_000);
    // A checkpoint must leave something for recall to find.
    settings.cues = settings.cues.with_ignored("kestrel").unwrap();
    prepare(engine, Request::new(transcript(format, history), Address::session("s")).with(settings)).await
}

#[tokio::test]
async fn the_conversation_goes_on_after_the_clients_own_compaction() {
    let sealed = json!({"type": "compaction", "encrypted_content": "sealed"});
    let kept = work(10..12);
    // What takes the place of the history, and how much of that is new.
    let replacements = [
        (Format::Anthropic, vec![user(SUMMARY)], 1),
        (Format::Responses, vec![user("Go on."), user(SUMMARY)], 1),
        (Format::Responses, vec![user("Go on."), sealed], 0),
        (Format::Chat, [&[user(SUMMARY)], &kept[..]].concat(), 1),
        (Format::Chat, [&[user("In short: tables were audited.")], &kept[..]].concat(), 1),
    ];
    for (case, (format, mut history, new)) in replacements.into_iter().enumerate() {
        let store = Arc::new(MemoryStore::default());
        let before = before_compacting(format);
        send(&engine_on(store.clone()), format, &before).await;

        history.push(user("Carry on."));
        let mut last = Vec::new();
        for round in 20..23 {
            let engine = engine_on(store.clone());
            let prepared = send(&engine, format, &history).await;
            assert_eq!(sent(&send(&engine, format, &history).await), sent(&prepared), "case {case}");
            assert!(prepared.abridged && !prepared.report.compacted, "case {case}");
            assert!(text_of(&sent(&prepared)).contains(RULE) && sent(&prepared).starts_with(&last), "case {case}");
            assert!(search(&engine, &prepared.address(), "kestrel gateway").await.contains("48213"), "case {case}");
            last = sent(&prepared);
            history.extend(work_in(format, round..round + 1));
        }

        let engine = engine_on(store);
        history.extend([assistant("Done."), user("Which port does the kestrel gateway listen on?")]);
        assert!(send(&engine, format, &history).await.report.recalled > 0, "case {case}");
        assert_eq!(stored(&engine, "s").await as usize, before.len() + new + 9, "case {case}");
        assert_eq!(engine.inspect(&Address::session("s")).await.unwrap().originals.len(), before.len() + new + 9);
    }
}

#[tokio::test]
async fn a_reply_that_the_client_kept_beside_its_summary_stays_linked_to_its_reasoning() {
    let kept = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "a", "output": "fine"}),
    ];
    let engine = engine();
    send(&engine, Format::Responses, &[&before_compacting(Format::Responses)[..], &kept].concat()).await;
    let prepared = send(&engine, Format::Responses, &[&[user(SUMMARY)], &kept[..]].concat()).await;
    assert!(sent(&prepared).ends_with(&kept), "{:?}", sent(&prepared));
}

#[tokio::test]
async fn a_system_turn_that_the_client_dropped_in_its_own_compaction_does_not_come_back() {
    let turn = |words: &str| json!({"role": "developer", "content": words});
    let engine = engine();
    send(&engine, Format::Responses, &[user("Audit."), turn("Only read."), assistant("Yes."), user("Go.")]).await;
    let history = [vec![user(SUMMARY), turn("You may write.")], work_in(Format::Responses, 0..130)].concat();
    let prepared = send(&engine, Format::Responses, &history).await;
    assert!(prepared.report.compacted && sent(&prepared).contains(&history[1]));
    assert!(!text_of(&sent(&prepared)).contains("Only read."));
}

#[tokio::test]
async fn recall_is_attached_to_a_message_that_a_system_turn_follows() {
    let engine = engine();
    let mut settings = in_window(4_000);
    settings.policy = Policy::Tail;
    let mut history = before_compacting(Format::Chat);
    prepare(&engine, request("s", &history, settings.clone())).await;
    let question = user("Which port does the kestrel gateway listen on?");
    history.extend([assistant("Done."), question, json!({"role": "system", "content": "Be brief."})]);
    let output = sent(&prepare(&engine, request("s", &history, settings)).await);
    assert!(output[output.len() - 2].to_string().contains("48213") && output.last() == history.last());
}

#[tokio::test]
async fn the_size_at_which_the_client_would_compact_bounds_every_window_but_the_users() {
    let window = async |own: Option<usize>| {
        let mut request = request("s", &task(1), in_window(0));
        request.settings.window = own;
        request.settings.client_window = Some(50_000);
        engine().status(request).await.unwrap().decision.window
    };
    assert_eq!([window(None).await, window(Some(90_000)).await], [50_000, 90_000]);
}
