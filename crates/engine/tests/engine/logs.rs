//! One conversation can reach the archive both from its log and from its requests.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Format, Provenance, Transcript};
use throughline_engine::{Address, Engine, Ingest, Ingested, Request};
use throughline_store::MemoryStore;

use crate::support::*;

const REMINDER: &str = "<system-reminder>It is Tuesday.</system-reminder>";
const SYSTEM_TURN: &str = "The shell is bash.";

fn log(id: &str, messages: &[Value], time: u64) -> Transcript {
    let mut log = transcript(Format::Chat, messages);
    for (at, message) in log.messages.iter_mut().enumerate() {
        let mut provenance = Provenance::default();
        provenance.host_id = Some(format!("{id}-{at}"));
        provenance.time = Some(time);
        *message = message.clone().with_provenance(provenance);
    }
    log.host = Some("agent".into());
    log.session = Some(id.into());
    log
}

async fn ingest(engine: &Engine, log: Transcript) -> Ingested {
    engine.ingest(Ingest::new(log, Address::default())).await.unwrap()
}

/// As an agent sends what it logged: with a reminder in the first prompt and in each result, and a system turn.
fn as_sent(logged: &[Value]) -> Vec<Value> {
    let mut sent = logged.to_vec();
    sent[0]["content"] = json!([{"type": "text", "text": REMINDER}, {"type": "text", "text": sent[0]["content"]}]);
    for result in sent.iter_mut().filter(|message| message["role"] == "tool") {
        result["content"] = format!("{}\n{REMINDER}", result["content"].as_str().unwrap()).into();
    }
    sent.insert(1, json!({"role": "system", "content": SYSTEM_TURN}));
    sent
}

fn turns(prompts: &[&str]) -> Vec<Value> {
    prompts.iter().flat_map(|prompt| [user(prompt), assistant("Done.")]).collect()
}

#[tokio::test]
async fn requests_go_on_from_a_log_and_add_only_what_it_lacked() {
    let with_tools = [task(12), vec![assistant("Done.")], turns(&["Go on."])].concat();
    let pending_prompt = [&with_tools[..], &[user("Go on.")]].concat();
    for logged in [with_tools, pending_prompt, turns(&["Audit every table.", "Go on.", "Go on."])] {
        for window in [3_000, 100_000] {
            let store = Arc::new(MemoryStore::default());
            ingest(&engine_on(store.clone()), log("s", &logged, 0)).await;

            let mut history = logged.clone();
            if history.last() != Some(&user("Go on.")) {
                history.push(user("Go on."));
            }
            for round in 20..36 {
                let engine = engine_on(store.clone());
                let list = as_sent(&history);
                let prepared = prepare(&engine, request("s", &list, in_window(window))).await;
                let output = text_of(&sent(&prepared));
                assert!(output.contains("Audit every table.") && output.contains(SYSTEM_TURN), "{output}");
                assert_eq!(sent(&prepared).last().unwrap()["tool_call_id"], list.last().unwrap()["tool_call_id"]);
                assert!(prepared.unchanged || window < 100_000);
                assert_eq!(stored(&engine, "s").await as usize, history.len() + 2, "round {round} in {window}");
                history.extend(work(round..round + 1));
            }
        }
    }
}

#[tokio::test]
async fn a_rewind_into_what_the_log_held_leaves_the_later_turns() {
    let logged = turns(&["Pick a port.", "Use port 7311."]);
    for was_sent_whole in [false, true] {
        let engine = engine();
        ingest(&engine, log("s", &logged, 0)).await;
        if was_sent_whole {
            compact(&engine, "s", &as_sent(&[&logged[..], &[user("Go on.")]].concat()), 9_000).await;
        }
        let rewound = as_sent(&[&logged[..2], &[user("Use port 9422.")], &work(0..30)].concat());
        let output = text_of(&compact(&engine, "s", &rewound, 2_000).await);
        assert!(output.contains("9422") && !output.contains("7311"), "{output}");
        assert_eq!(search(&engine, &Address::session("s"), "pick").await.matches("Pick a port").count(), 1);
    }
}

#[tokio::test]
async fn a_prompt_after_the_log_is_new_although_its_words_are_not() {
    let engine = engine();
    let logged = [turns(&["Audit.", "Go on."]), vec![user("<command-name>/clear-cache</command-name>")]].concat();
    ingest(&engine, log("s", &logged, 0)).await;
    let mut list = as_sent(&logged);
    list[5]["content"] = json!([{"type": "text", "text": logged[4]["content"]}, {"type": "text", "text": "Go on."}]);
    compact(&engine, "s", &list, 9_000).await;
    assert_eq!(text_of(&exported(&engine, "s").await).matches("Go on.").count(), 2);
}

#[tokio::test]
async fn a_log_joins_the_requests_that_did_not_name_it() {
    const NOON: u64 = 1_700_000_000;
    let send = async |engine: &Engine, history: &[Value]| {
        let mut request = Request::new(transcript(Format::Chat, history), Address::default().on_host("proxy"));
        request.time = Some(NOON);
        prepare(engine, request).await.report.session
    };
    let logged = |history: &[Value]| [&[user(REMINDER)], history, &[assistant("Done.")]].concat();
    let chat = [turns(&["Hello."]), vec![user("Go on.")]].concat();
    for (history, logged_at, is_same) in
        [(task(0), NOON, true), (task(0), NOON + 3_600, false), (task(3), 0, true), (chat, 0, true)]
    {
        let engine = engine();
        let session = send(&engine, &history).await;
        for new in [2, 0] {
            let ingested = ingest(&engine, log("s", &logged(&history), logged_at)).await;
            assert_eq!(ingested.session.id == session, is_same, "{history:?}");
            assert!(ingested.archived == new || !is_same, "{ingested:?}");
        }
    }

    // Two runs that start alike are branches of one session, and each log finds its own.
    let engine = engine();
    let runs = [task(3), [task(1), work(5..8)].concat()];
    for run in &runs {
        send(&engine, &run[..1]).await;
        send(&engine, run).await;
    }
    for (id, run) in ["first", "second"].into_iter().zip(&runs) {
        let ingested = ingest(&engine, log(id, &logged(run), NOON)).await;
        assert_eq!(ingested.archived, 2, "its own opening, and its last reply");
    }

    let [session] = &engine.sessions(&Address::default()).await.unwrap()[..] else { panic!("not one session") };
    engine.forget(&Address::from(&session.key)).await.unwrap();
    assert_eq!(ingest(&engine, log("first", &logged(&runs[0]), NOON)).await.archived, 0);
}
