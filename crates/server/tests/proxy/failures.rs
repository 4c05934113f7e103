//! Overflow, and a store or an upstream that fails.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use throughline_core::{Error, ErrorKind, Format, Summarizer, Summary, SummaryRequest};
use throughline_engine::Address;

use crate::support::{
    store::{Flaky, Health},
    upstream::{overflow, stream_of},
    *,
};

#[tokio::test]
async fn an_overflow_teaches_the_window_and_is_retried_compacted() {
    for way in ways() {
        let (upstream, proxy) = pair_with(|options| options.settings.window = None).await;
        upstream.behave(|_| Act::Say(vec![Part::Thinking, call("bash")]));
        let mut chat = proxy.conversation(way);
        chat.say("Audit every table.");
        for round in 0..30 {
            let heard = chat.send().await;
            chat.answer(&heard.calls, &filler(round, 60));
        }
        assert_eq!((upstream.rejections().len(), upstream.take().len()), (1, 31));
        assert_eq!(proxy.metric(r#"compactions_total{gate="overflow"}"#).await, 1.0);
    }
}

#[tokio::test]
async fn a_second_overflow_is_the_client_s_to_see() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        upstream.behave(move |_| Act::error(400, overflow(way.0, 9_000, WINDOW)));
        let response = proxy.conversation(way).say("Audit.").invent_work(0..20).post().await;
        assert_eq!((response.status().as_u16(), upstream.take().len()), (400, 2));
        assert_eq!(response.text().await.unwrap(), json!({"error": overflow(way.0, 9_000, WINDOW)}).to_string());
    }
}

#[tokio::test]
async fn an_overflow_inside_a_stream_is_retried_within_that_stream() {
    for &format in Format::ALL {
        let (upstream, proxy) = pair().await;
        upstream.then(Act::alter(&[], move |_, whole| {
            let error = overflow(format, 9_000, WINDOW);
            let mut events = render::events(format, &whole);
            events.truncate(match format {
                Format::Gemini => 0,
                Format::Chat => 1,
                _ => 2,
            });
            events.push(match format {
                Format::Anthropic => json!({"type": "error", "error": error}),
                Format::Responses => {
                    json!({"type": "response.failed", "sequence_number": 2, "response": {"error": error}})
                }
                _ => json!({"error": error}),
            });
            stream_of(&events)
        }));
        let heard = proxy.conversation((format, true)).say("Audit.").invent_work(0..20).send().await;
        assert_eq!(heard.text, "Done.");
        assert_eq!(upstream.take().iter().map(|seen| seen.is_compacted()).collect::<Vec<_>>(), [false, true]);
    }
}

#[tokio::test]
async fn a_request_over_a_limit_in_bytes_is_compacted_and_stays_so() {
    let (upstream, proxy) = pair().await;
    upstream.then(Act::error(413, json!({"type": "request_too_large", "message": "Request exceeds the maximum size"})));
    let mut chat = proxy.conversation((Format::Anthropic, false));
    chat.say("Audit.").invent_work(0..20).send().await;
    let retried = upstream.last();
    chat.say("Go on.").send().await;
    assert!(retried.is_compacted() && upstream.last().extends(&retried));
}

#[tokio::test]
async fn answers_that_overflow_the_window_are_taken_back() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), "").await;
        upstream.say(&[search("table 3")]).then(Act::error(400, overflow(way.0, 9_000, WINDOW)));
        assert_eq!(chat.say("Go on.").send().await.text, "Done.");
        let retried = upstream.last();
        assert!(retried.messages().last().unwrap().to_string().contains("no more lookups"));
        chat.say("Thanks.").send().await;
        assert!(upstream.last().extends(&retried));
    }
}

#[tokio::test]
async fn an_error_in_a_later_round_reaches_the_client() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), "").await;
        upstream
            .say(&[search("table 3")])
            .then(Act::error(529, json!({"type": "overloaded_error", "message": "Busy"})));
        let response = chat.say("Go on.").post().await;
        assert_eq!(response.status(), if way.1 { 200 } else { 529 });
        let body = response.text().await.unwrap();
        let last = if way.1 { stream::events(&body).pop().unwrap() } else { serde_json::from_str(&body).unwrap() };
        assert_eq!(last.get("response").unwrap_or(&last)["error"]["message"], "Busy");
        assert!(!body.contains("history_"));
    }
}

#[tokio::test]
async fn while_the_store_fails_nothing_is_dropped_and_nothing_is_lost_after() {
    let troubles = [Health::Down, Health::Full, Health::Hung];
    for (way, (health, name)) in ways().zip(troubles.into_iter().cycle().zip(["", "s"].into_iter().cycle())) {
        let upstream = Upstream::start(WINDOW).await;
        let store = Arc::new(Flaky::default());
        let proxy =
            Running::start(&upstream, store.clone(), |options| options.store_timeout = Duration::from_millis(50)).await;
        let mut chat = compacted(&upstream, proxy.conversation(way).named(name), "").await;
        chat.say("Go on.").send().await;
        let archived = upstream.last();

        store.set(health);
        chat.say("The release is called wombat-31.").invent_round("call_long", &filler(500, 300));
        assert!(chat.post().await.headers().contains_key("x-throughline-warning"), "{health:?}");
        let unarchived = upstream.last();
        assert!(unarchived.extends(&archived) && unarchived.text().contains("row 150 of table 500"));

        let refused = chat.invent_work(100..130).post().await;
        assert_eq!((refused.status().as_u16(), upstream.take().len()), (503, 0));
        assert_eq!(refused.headers()["x-should-retry"], "true");
        assert!(proxy.metric("store_failures_total").await >= 2.0);

        store.set(Health::Sound);
        let sent = chat.history.len() as u64;
        chat.send().await;
        let sessions = proxy.engine.sessions(&Address::default()).await.unwrap();
        assert_eq!(sessions.iter().map(|session| session.messages).collect::<Vec<_>>(), [sent]);
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn an_overflow_while_the_store_fails_can_be_retried() {
    let upstream = Upstream::start(1_000).await;
    let store = Arc::new(Flaky::default());
    let proxy = Running::start(&upstream, store.clone(), |_| {}).await;
    store.set(Health::Down);
    let mut chat = proxy.conversation((Format::Chat, false));
    assert_eq!(chat.say("Audit.").invent_work(0..10).post().await.status(), 503);
    assert_eq!(upstream.last().text(), chat.body());
}

#[tokio::test]
async fn an_upstream_that_hangs_up_is_a_502_that_shows_no_key() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (_, proxy) = pair_with(|options| options.upstream = format!("http://{}", listener.local_addr().unwrap())).await;
    let (response, ()) = tokio::join!(http().get(format!("{}/v1/models?key=s3cret", proxy.url)).send(), async {
        listener.accept().await.unwrap();
    });
    let response = response.unwrap();
    assert_eq!(response.status(), 502);
    assert!(!response.text().await.unwrap().contains("s3cret"));
}

struct Broken;

#[async_trait::async_trait]
impl Summarizer for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    async fn summarize(&self, _: &SummaryRequest) -> Result<Summary, Error> {
        Err(Error::new(ErrorKind::Model, "the summarizer is away"))
    }
}

#[tokio::test]
async fn a_failed_summary_fails_only_a_strict_request_and_is_no_failure_of_the_store() {
    for (strict, status) in [(false, 200), (true, 502)] {
        let upstream = Upstream::start(WINDOW).await;
        let engine = engine(memory()).with_summarizer(Arc::new(Broken));
        let proxy = Running::with_engine(&upstream, engine, |options| options.settings.strict = strict).await;
        let response = proxy.conversation((Format::Chat, false)).say("Audit.").invent_work(0..60).post().await;
        assert_eq!(response.status(), status);
        assert_eq!(response.text().await.unwrap().contains("the summarizer is away"), strict);
        assert_eq!(proxy.metric("store_failures_total").await, 0.0);
    }
}
