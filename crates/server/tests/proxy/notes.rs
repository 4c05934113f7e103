//! The agent's hand-over note, on the wire.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{body::Body, response::Response};
use futures::{StreamExt, stream};
use serde_json::json;
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::{upstream::Seen, *};

const NOTE: &str = "The goal is to audit every table. So far 90417 rows were in order.";

fn is_question(seen: &Seen) -> bool {
    seen.messages().last().unwrap().to_string().contains("Write a hand-over note")
}

async fn with_notes(on_question: impl Fn() -> Act + Send + Sync + 'static) -> (Upstream, Running) {
    let (upstream, proxy) = pair_with(|options| options.settings.notes = true).await;
    upstream.behave(move |seen| if is_question(seen) { on_question() } else { Act::Say(vec![text("Done.")]) });
    (upstream, proxy)
}

/// Goes on until a request is compacted, and gives all that the upstream saw.
async fn until_compacted(
    upstream: &Upstream,
    chat: &mut Conversation,
    mut after_step: impl AsyncFnMut(),
) -> Vec<Arc<Seen>> {
    let mut seen = Vec::new();
    chat.say("Audit every table.").invent_work(0..14);
    for step in 100.. {
        chat.say(&filler(step, 22)).send().await;
        after_step().await;
        seen.extend(upstream.take());
        if seen.iter().any(|seen| seen.is_compacted()) {
            break;
        }
    }
    seen
}

/// As an agent that takes longer over a step than the model over its note.
async fn settled(proxy: &Running) {
    while proxy.metric("notes_pending").await > 0.0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn it_is_asked_for_once_after_the_same_bytes_and_sign_in_and_stands_in_the_next_checkpoint() {
    for way in ways() {
        let (upstream, proxy) = with_notes(|| Act::Say(vec![Part::Thinking, text(NOTE)])).await;
        let mut chat =
            proxy.conversation(way).named("s").with("authorization", "Bearer k").with("idempotency-key", "1");
        let seen = until_compacted(&upstream, &mut chat, async || settled(&proxy).await).await;

        let questions: Vec<usize> = (0..seen.len()).filter(|&at| is_question(&seen[at])).collect();
        let [at] = questions[..] else { panic!("asked at {questions:?}") };
        let (request, question) = (&seen[at - 1], &seen[at]);
        let added = format!(",{}", question.messages().last().unwrap());
        assert_eq!(question.text().replace(&added, ""), request.text());
        assert!(question.target == request.target && question.headers["authorization"] == "Bearer k");
        assert!(!question.headers.contains_key("idempotency-key"));

        assert!(seen.last().unwrap().text().contains(NOTE));
        assert!(proxy.metric("notes_total").await == 1.0 && proxy.metric("note_input_tokens_total").await > 4_000.0);
        let archive = proxy.engine.export(&Address::session("s"), None).await.unwrap().json;
        assert!(!archive.contains("hand-over") && !archive.contains(NOTE));
    }
}

#[tokio::test]
async fn neither_a_request_nor_a_stop_waits_for_it() {
    for way in ways() {
        let hanging = Arc::new(());
        let held = Mutex::new(Some(hanging.clone()));
        let (upstream, proxy) = with_notes(move || {
            let held = held.lock().unwrap().take();
            let never = stream::pending::<std::io::Result<Vec<u8>>>().inspect(move |_| drop(held.clone()));
            Act::respond(Response::new(Body::from_stream(never)))
        })
        .await;
        let seen = until_compacted(&upstream, &mut proxy.conversation(way), async || ()).await;
        assert!(!seen.iter().any(|seen| seen.text().contains("own hand-over note")));
        assert_eq!(proxy.metric("notes_pending").await, 1.0);
        proxy.stop().await;
        // The upstream lets go of its reply once the connection is closed.
        while Arc::strong_count(&hanging) > 1 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

#[tokio::test]
async fn one_that_calls_a_tool_or_is_refused_has_no_effect() {
    let answers: [fn() -> Act; 2] =
        [|| Act::Say(vec![text(NOTE), search("rows")]), || Act::error(500, json!({"message": "Overloaded."}))];
    for way in ways() {
        for answer in answers {
            let (upstream, proxy) = with_notes(answer).await;
            let seen = until_compacted(&upstream, &mut proxy.conversation(way), async || settled(&proxy).await).await;
            assert_eq!(seen.iter().filter(|seen| is_question(seen)).count(), 1);
            assert!(!seen.last().unwrap().text().contains(NOTE) && proxy.metric("lookups_total").await == 0.0);
        }
    }
}

#[tokio::test]
async fn none_is_asked_for_by_default_or_beside_a_tool_that_the_provider_runs() {
    for notes in [false, true] {
        let (upstream, proxy) = pair_with(|options| options.settings.notes = notes).await;
        let mut chat = proxy.conversation((Format::Anthropic, false));
        if notes {
            chat.fields["tools"]
                .as_array_mut()
                .unwrap()
                .push(json!({"type": "web_search_20250305", "name": "web_search"}));
        }
        let seen = until_compacted(&upstream, &mut chat, async || ()).await;
        assert!(!seen.iter().any(|seen| is_question(seen)) && proxy.metric("notes_total").await == 0.0);
    }
}

#[tokio::test]
async fn a_clients_own_question_for_one_is_not_archived() {
    let (_upstream, proxy) = pair().await;
    let mut chat = proxy.conversation((Format::Chat, false)).named("s");
    chat.say("Audit.").send().await;
    chat.say("Go on.").say(&format!("{} Write.", throughline_engine::NOTE_OPENING)).send().await;
    let archive = proxy.engine.export(&Address::session("s"), None).await.unwrap().json;
    assert!(archive.contains("Go on.") && !archive.contains("compacted"));
}
