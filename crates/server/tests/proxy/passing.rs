//! What goes through untouched.

use std::io::Write;

use axum::http::StatusCode;
use serde_json::json;
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::*;

#[tokio::test]
async fn a_short_conversation_goes_on_byte_for_byte_and_is_archived() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat =
            proxy.conversation(way).named("s").with("authorization", "Bearer key").with("anthropic-beta", "a,b");
        upstream.say(&[Part::Thinking, call("bash")]);
        let heard = chat.say("Audit every table.").send().await;
        let body = chat.answer(&heard.calls, "fine").body();
        assert_eq!(chat.send().await.text, "Done.");

        let seen = upstream.last();
        assert_eq!(seen.text(), body);
        assert_eq!([&seen.headers["authorization"], &seen.headers["anthropic-beta"]], ["Bearer key", "a,b"]);
        assert_eq!(format!("http://{}", seen.headers["host"].to_str().unwrap()), upstream.url);
        assert!(!seen.headers.contains_key("x-throughline-session"));
        let session = proxy.engine.session(&Address::session("s")).await.unwrap();
        assert_eq!((session.messages, session.project), (seen.messages().len() as u64, None));
    }
}

#[tokio::test]
async fn a_fault_of_the_client_s_own_is_not_repaired_before_a_compaction() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy.conversation(way);
        chat.say("Hello.").answer(&[("orphan".into(), "bash".into())], "nobody asked");
        assert_eq!(chat.post().await.status(), 400);
        assert_eq!(upstream.last().text(), chat.body());
        assert_eq!(upstream.rejections().len(), 1);
    }
}

#[tokio::test]
async fn status_headers_and_errors_are_the_upstream_s() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), "").await;
        let error = r#"{ "error": {"type": "rate_limit_error", "message": "too many tokens today"} }"#;
        upstream.then(Act::respond((
            StatusCode::TOO_MANY_REQUESTS,
            [("retry-after", "7"), ("request-id", "r1")],
            error,
        )));
        let response = chat.say("Go on.").post().await;
        assert_eq!(response.status(), 429);
        assert_eq!([&response.headers()["retry-after"], &response.headers()["request-id"]], ["7", "r1"]);
        assert_eq!(response.text().await.unwrap(), error);

        chat.send().await;
        let [refused, retried] = &upstream.take()[..] else { panic!("the proxy retried by itself") };
        assert_eq!(refused.body, retried.body);
    }
}

#[tokio::test]
async fn other_paths_pass_on_with_their_query_even_over_the_window() {
    let (upstream, proxy) = pair().await;
    let long = proxy.conversation((Format::Responses, false)).say("Audit.").invent_work(0..60).body();
    for target in ["/v1/responses/compact", "/v1/messages/count_tokens?beta=true", "/v1/threads/t/messages"] {
        upstream.then(Act::respond("theirs"));
        let response = http().post(format!("{}{target}", proxy.url)).body(long.clone()).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), "theirs");
        let seen = upstream.last();
        assert_eq!((&*seen.target, seen.text()), (target, &*long));
    }
    assert!(proxy.engine.sessions(&Address::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_redirect_is_handed_on_and_not_followed() {
    let (upstream, proxy) = pair().await;
    upstream.then(Act::respond((StatusCode::TEMPORARY_REDIRECT, [("location", "/elsewhere")])));
    let response = http().get(format!("{}/v1/models", proxy.url)).send().await.unwrap();
    assert_eq!((response.status().as_u16(), upstream.take().len()), (307, 1));
}

#[tokio::test]
async fn a_history_that_the_provider_holds_is_untouched() {
    let (upstream, proxy) = pair().await;
    upstream.set_window(usize::MAX);
    let mut chat = proxy.conversation((Format::Responses, true));
    chat.fields["previous_response_id"] = "resp_0".into();
    let body = chat.answer(&[("earlier".into(), "bash".into())], &filler(0, 2_000)).body();
    chat.send().await;
    assert_eq!(upstream.last().text(), body);
}

#[tokio::test]
async fn what_cannot_be_read_is_left_to_the_upstream() {
    let (upstream, proxy) = pair().await;
    let deep = format!("{}{}", "[".repeat(5_000), "]".repeat(5_000));
    for body in ["", "{", r#"{"messages":[{"role":"narrator"}]}"#, r#"{"messages":[]}"#, &deep] {
        proxy.conversation((Format::Chat, false)).request().body(body.to_owned()).send().await.unwrap();
        assert_eq!(upstream.last().text(), body);
    }
    assert_eq!(upstream.rejections().len(), 2);
}

#[tokio::test]
async fn a_compressed_request_goes_on_as_it_came_until_it_is_compacted() {
    let compress = |encoding, body: String| match encoding {
        "zstd" => zstd::encode_all(body.as_bytes(), 1).unwrap(),
        _ => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(body.as_bytes()).unwrap();
            encoder.finish().unwrap()
        }
    };
    for encoding in ["zstd", "gzip"] {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy
            .conversation((Format::Responses, false))
            .with("content-encoding", encoding)
            .with("accept-encoding", "br");
        let short = compress(encoding, chat.say("Audit.").body());
        chat.request().body(short.clone()).send().await.unwrap();
        let seen = upstream.last();
        assert_eq!(seen.body, short);
        assert_eq!([&seen.headers["content-encoding"], &seen.headers["accept-encoding"]], [encoding, "identity"]);

        let long = compress(encoding, chat.invent_work(0..60).body());
        assert_eq!(chat.request().body(long).send().await.unwrap().status(), 200);
        let seen = upstream.last();
        assert!(seen.is_compacted() && !seen.headers.contains_key("content-encoding"));
    }
}

#[tokio::test]
async fn a_reply_that_is_compressed_all_the_same_is_relayed() {
    let (upstream, proxy) = pair().await;
    let packed = zstd::encode_all(json!({"choices": []}).to_string().as_bytes(), 1).unwrap();
    upstream.then(Act::respond(([("content-encoding", "zstd")], packed.clone())));
    let response = proxy.conversation((Format::Chat, false)).say("Hello.").post().await;
    assert_eq!(response.headers()["content-encoding"], "zstd");
    assert_eq!(response.bytes().await.unwrap(), packed);
}
