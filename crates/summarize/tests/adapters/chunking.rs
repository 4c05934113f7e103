use std::time::Duration;

use serde_json::json;
use throughline_core::{O200k, TokenCounter};
use throughline_summarize::Adapter;

use crate::server::*;

/// A summary that names every marker that it was shown.
fn faithful(seen: &Seen) -> Answer {
    let markers: Vec<_> = seen.message().split_whitespace().filter(|word| word.starts_with("marker")).collect();
    seen.reply(&format!("These tables were checked: {}", markers.join(" ")), true)
}

fn size(seen: &Seen) -> usize {
    O200k.count(&seen.body.to_string())
}

fn assert_covers(summary: &str, rounds: usize) {
    let markers: Vec<_> = (0..rounds).map(|at| format!("marker{at}x")).collect();
    assert!(summary.ends_with(&markers.join(" ")), "{summary}");
}

#[tokio::test]
async fn a_span_over_the_window_is_chunked_and_no_part_is_dropped() {
    let server = Server::start(|seen, _| faithful(seen)).await;
    let summarizer = server.summarizer(Adapter::OpenAi).with_window(1_000);
    assert_covers(&summarize(&summarizer, &rounds(30)).await.0.unwrap(), 30);
    assert!(server.seen().iter().all(|seen| size(seen) + seen.body["max_tokens"].as_u64().unwrap() as usize <= 1_000));
}

#[tokio::test]
async fn an_overflow_teaches_the_window_for_later_summaries() {
    let refusals: [fn(usize) -> Answer; 4] = [
        |size| {
            Answer::new(
                400,
                json!({"error": {"type": "exceed_context_size_error", "n_ctx": 2_000, "n_prompt_tokens": size}}),
            )
        },
        |size| {
            Answer::error(400, "invalid_request_error", &format!("prompt is too long: {size} tokens > 2000 maximum"))
        },
        |_| Answer::new(400, json!({"error": {"code": "context_length_exceeded"}})),
        |_| Answer::error(413, "request_too_large", ""),
    ];
    for refuse in refusals {
        let server =
            Server::start(move |seen, _| if size(seen) > 2_000 { refuse(size(seen)) } else { faithful(seen) }).await;
        let summarizer = server.summarizer(Adapter::Anthropic);
        assert_covers(&summarize(&summarizer, &rounds(60)).await.0.unwrap(), 60);
        let before = server.seen().len();
        assert_covers(&summarize(&summarizer, &rounds(60)).await.0.unwrap(), 60);
        assert!(server.seen()[before..].iter().all(|seen| size(seen) <= 2_000));
    }
}

#[tokio::test]
async fn a_server_that_cuts_the_prompt_in_silence_is_found_out() {
    for window in [4_096, 5_000, 3_333] {
        let server = Server::start(move |seen, _| {
            let choice = json!({"message": {"content": SUMMARY}, "finish_reason": "stop"});
            let cut = Answer::new(200, json!({"choices": [choice], "usage": {"prompt_tokens": window}}));
            if size(seen) > window { cut } else { faithful(seen) }
        })
        .await;
        assert_covers(&summarize(&server.summarizer(Adapter::OpenAi), &rounds(120)).await.0.unwrap(), 120);
    }
}

#[tokio::test]
async fn a_server_that_refuses_every_size_ends_the_attempt() {
    let server = Server::start(|_, _| Answer::error(413, "request_too_large", "")).await;
    let failure = summarize(&server.summarizer(Adapter::OpenAi), &rounds(60)).await.0.unwrap_err();
    assert!(failure.to_string().contains("too small") && server.seen().len() < 30, "{failure}");
}

#[tokio::test]
async fn one_bad_part_fails_the_whole_and_is_named() {
    let faults: [fn(&Seen) -> Answer; 3] = [
        |seen| seen.reply("OK", true),
        |seen| seen.reply(&seen.message().repeat(2), true),
        |_| Answer::error(400, "bad_request", ""),
    ];
    for fault in faults {
        let server = Server::start(
            move |seen, _| if seen.message().contains("marker12x") { fault(seen) } else { faithful(seen) },
        )
        .await;
        let summarizer = server.summarizer(Adapter::OpenAi).with_window(2_000);
        let failure = summarize(&summarizer, &rounds(40)).await.0.unwrap_err().to_string();
        assert!(failure.contains("part 2 of"), "{failure}");
    }
}

#[tokio::test]
async fn chunks_are_under_way_together() {
    let server = Server::start(|seen, _| Answer { delay: Duration::from_secs(3_600), ..seen.summary() }).await;
    let summarizer = server.summarizer(Adapter::OpenAi).with_window(2_000);
    let rounds = rounds(60);
    let several_wait = async {
        while server.seen().len() < 4 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = several_wait => {}
        (outcome, _) = summarize(&summarizer, &rounds) => panic!("the requests took turns: {outcome:?}"),
    }
}
