use std::time::{Duration, Instant};

use throughline_summarize::Adapter;

use crate::server::*;

#[tokio::test]
async fn passing_faults_are_retried() {
    for (adapter, status) in HTTP.into_iter().cycle().zip([408, 409, 429, 500, 503, 529]) {
        let script = move |seen: &Seen, before| {
            if before < 2 { Answer::error(status, "busy", "").at_once() } else { seen.summary() }
        };
        let (summary, spent) = summarize(&Server::start(script).await.summarizer(adapter), &rounds(3)).await;
        assert_eq!((summary.unwrap().as_str(), spent.requests), (SUMMARY, 3));
    }
}

#[tokio::test]
async fn an_error_is_never_a_summary() {
    let server = Server::start(|_, _| Answer::error(429, "rate_limit_error", "Slow down.").at_once()).await;
    let failure = server.failure(Adapter::Anthropic).await;
    assert!(failure.contains("429 (rate_limit_error)") && server.seen().len() == 4, "{failure}");
}

#[tokio::test]
async fn no_retry_comes_before_retry_after() {
    let script = |seen: &Seen, before| {
        if before == 0 { Answer::error(429, "busy", "").with("retry-after", "1") } else { seen.summary() }
    };
    let server = Server::start(script).await;
    let started = Instant::now();
    summarize(&server.summarizer(Adapter::OpenAi), &rounds(3)).await.0.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn what_a_retry_cannot_mend_gets_one_request() {
    type Script = fn() -> Answer;
    let answers: [(Script, &str); 9] = [
        (|| Answer::error(429, "insufficient_quota", "").at_once(), "out of credit"),
        (|| Answer::error(400, "invalid_request_error", "Your credit balance is too low"), "out of credit"),
        (|| Answer::error(402, "payment", ""), "out of credit"),
        (|| Answer::error(401, "authentication_error", ""), "check the key"),
        (|| Answer::new(404, "<html>"), "/v1"),
        (|| Answer::error(500, "server_error", "").with("x-should-retry", "false"), "500"),
        (|| Answer::error(429, "busy", "").with("retry-after", "3600"), "3600 s"),
        (|| Answer::new(200, "{\"choices\": []}"), "without a reply"),
        (|| Answer::new(200, "data: {\"error\": {\"type\": \"bad_request\"}}\n\n"), "bad_request"),
    ];
    for (answer, words) in answers {
        let server = Server::start(move |_, _| answer()).await;
        let failure = server.failure(Adapter::OpenAi).await;
        assert!(failure.contains(words) && server.seen().len() == 1, "{failure}");
    }
}

#[tokio::test]
async fn an_error_that_echoes_the_request_is_not_repeated() {
    let server = Server::start(|seen, _| Answer::error(401, KEY, &format!("{KEY} {}", seen.message()))).await;
    let failure = server.failure(Adapter::OpenAi).await;
    assert!(!failure.contains(KEY) && !failure.contains("marker"), "{failure}");
}

#[tokio::test]
async fn a_redirect_takes_the_key_nowhere() {
    let elsewhere = Server::start(|seen, _| seen.summary()).await;
    let target = format!("{}/v1/messages", elsewhere.origin);
    let server = Server::start(move |_, _| Answer::new(307, "").with("location", &target)).await;
    assert!(server.failure(Adapter::Anthropic).await.contains("redirect") && elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_cut_off_summary_is_asked_for_again_smaller_and_then_refused() {
    for adapter in HTTP {
        let server = Server::start(|seen, before| seen.reply(SUMMARY, before == 1)).await;
        assert_eq!(summarize(&server.summarizer(adapter), &rounds(3)).await.0.unwrap(), SUMMARY);
        assert!(
            server.seen()[0].message().ends_with("200 words.") && server.seen()[1].message().ends_with("100 words.")
        );
        let (summary, spent) = summarize(&server.summarizer(adapter), &rounds(3)).await;
        assert!(summary.unwrap_err().to_string().contains("cut off"));
        assert_eq!((spent.requests, spent.input), (2, 140));
    }
}

#[tokio::test]
async fn silence_is_waited_out_until_the_deadline() {
    let delays = [Duration::from_millis(300), Duration::from_secs(3_600)];
    let server = Server::start(move |seen, before| Answer { delay: delays[before], ..seen.summary() }).await;
    assert_eq!(summarize(&server.summarizer(Adapter::OpenAi), &rounds(3)).await.0.unwrap(), SUMMARY);
    let mut config = server.config(Adapter::OpenAi);
    config.timeout = Duration::from_millis(100);
    assert!(summarize(&summarizer(config), &rounds(3)).await.0.unwrap_err().to_string().contains("timed out"));
}

#[tokio::test]
async fn a_dropped_connection_is_retried_until_the_deadline_is_near() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut config = throughline_summarize::Config::new(Adapter::OpenAi);
    config.url = Some(format!("http://{}", listener.local_addr().unwrap()));
    config.timeout = Duration::from_secs(2);
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let (summary, spent) = summarize(&summarizer(config), &rounds(3)).await;
    assert!(summary.is_err() && spent.requests > 1, "{summary:?} {spent:?}");
}
