//! Streams: their bytes, their pace and their ends.

use std::{io, time::Duration};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use fastrand::Rng;
use futures::{StreamExt, channel::mpsc};
use serde_json::{Value, json};
use throughline_core::Format;
use tokio::time::timeout;

use crate::support::{
    render::{events, frame},
    upstream::{event_stream, stream_of},
    *,
};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Cut anywhere, also within a character or a line break.
fn in_random_chunks(stream: &str, random: &mut Rng) -> Response {
    let mut rest = Bytes::from(stream.to_owned());
    let mut chunks = Vec::new();
    let longest = [1, 7, 90, 5_000][random.usize(..4)];
    while !rest.is_empty() {
        chunks.push(Ok(rest.split_to(random.usize(1..=longest.min(rest.len())))));
    }
    event_stream(futures::stream::iter(chunks))
}

/// A stream that the test feeds.
fn fed(upstream: &Upstream) -> mpsc::UnboundedSender<io::Result<Bytes>> {
    let (feed, chunks) = mpsc::unbounded();
    upstream.then(Act::respond(event_stream(chunks)));
    feed
}

fn plain_events(format: Format) -> Vec<Value> {
    let reply = render::Reply {
        format,
        parts: &[text("Hello there.")],
        number: 0,
        input_tokens: 9,
        signature: "",
        tools: &Value::Null,
    };
    events(format, &reply.whole())
}

fn server_tool_blocks() -> [Value; 3] {
    [
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tide tables for Lisbon"}}),
        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}),
        json!({"type": "block_of_the_future", "payload": {"a": [1, 2]}}),
    ]
}

#[tokio::test]
async fn a_stream_without_lookups_keeps_every_byte() {
    for (seed, &format) in (0..).zip(Format::ALL) {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation((format, true)), "").await;
        let parts = [Part::Thinking, text("Hello."), call("bash")];
        let mut whole =
            render::Reply { format, parts: &parts, number: 9, input_tokens: 9, signature: "s", tools: &json!([]) }
                .whole();
        if let Some(blocks) = whole.get_mut("content").and_then(Value::as_array_mut) {
            blocks.splice(1..1, server_tool_blocks());
        }
        let mut frames: Vec<String> = events(format, &whole).iter().map(frame).collect();
        frames.insert(
            2,
            ": still there\n\nevent: novel\nid: 7\ndata:{\"type\": \"novel\",\ndata: \"n\": 1.50}\n\ndata: no json\n\n"
                .into(),
        );
        frames.insert(3, "data: {\"output_index\": \"first\", \"item\": {}}\n\n".into());
        let stream = format!("{}: the end", frames.concat().replace("\":", "\" : ").replace('\n', "\r\n"));
        upstream.then(Act::respond(in_random_chunks(&stream, &mut Rng::with_seed(seed))));
        assert_eq!(chat.say("Go on.").post().await.text().await.unwrap(), stream);
    }
}

#[tokio::test]
async fn a_server_tool_s_input_survives_a_hidden_round() {
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Anthropic, true)), "").await;
    upstream.then(Act::alter(&[search("table 3")], |seen, mut whole| {
        whole["content"].as_array_mut().unwrap().splice(..0, server_tool_blocks());
        seen.answer(whole)
    }));
    assert_eq!(list(&chat.say("Go on.").send().await.whole["content"])[..3], server_tool_blocks());
    let continued = upstream.last();
    assert_eq!(list(&continued.messages().iter().nth_back(1).unwrap()["content"])[..3], server_tool_blocks());
    chat.say("Thanks.").send().await;
    assert!(upstream.last().extends(&continued));
}

#[tokio::test]
async fn each_event_arrives_before_the_next_is_sent() {
    for &format in Format::ALL {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation((format, true)), "").await;
        let feed = fed(&upstream);
        let mut response = timeout(PATIENCE, chat.say("Go on.").post()).await.unwrap();
        for event in plain_events(format).iter().map(frame) {
            feed.unbounded_send(Ok(event.clone().into())).unwrap();
            assert_eq!(timeout(PATIENCE, response.chunk()).await.unwrap().unwrap().unwrap(), event);
        }
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_upstream_call() {
    for (format, streamed) in ways() {
        let (upstream, proxy) = pair().await;
        let (begun, has_begun) = tokio::sync::oneshot::channel();
        let (alive, is_alive) = tokio::sync::oneshot::channel::<()>();
        upstream.then(Act::alter(&[], move |_, _| {
            begun.send(()).unwrap();
            let silence = futures::stream::pending().map(move |()| io::Result::Ok(Bytes::from(format!("{alive:?}"))));
            if streamed { event_stream(silence) } else { Response::new(Body::from_stream(silence)) }
        }));
        let mut chat = proxy.conversation((format, streamed));
        tokio::select! {
            _ = async { chat.say("Hello.").post().await.bytes().await } => panic!("the reply has no end"),
            begun = has_begun => begun.unwrap(),
        }
        assert!(timeout(PATIENCE, is_alive).await.unwrap().is_err());
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_does_not_look_whole() {
    for &format in Format::ALL {
        let (upstream, proxy) = pair().await;
        let feed = fed(&upstream);
        let opening = frame(&plain_events(format)[0]);
        let mut response = proxy.conversation((format, true)).say("Hello.").post().await;
        feed.unbounded_send(Ok(opening.clone().into())).unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), opening);
        feed.unbounded_send(Err(io::ErrorKind::ConnectionReset.into())).unwrap();
        assert!(response.chunk().await.is_err());
    }
}

#[tokio::test]
async fn a_stop_lets_a_stream_end_but_not_for_ever() {
    for ends in [true, false] {
        let (upstream, proxy) =
            pair_with(|options| options.grace = if ends { PATIENCE } else { Duration::from_millis(50) }).await;
        let feed = fed(&upstream);
        let stream = plain_events(Format::Chat).iter().map(frame).collect::<String>();
        let response = proxy.conversation((Format::Chat, true)).say("Hello.").post().await;
        let mut stopping = Box::pin(proxy.stop());
        if ends {
            assert!(timeout(Duration::from_millis(100), &mut stopping).await.is_err());
            feed.unbounded_send(Ok(stream.clone().into())).unwrap();
            drop(feed);
            assert_eq!(response.text().await.unwrap(), stream);
        }
        timeout(PATIENCE / 2, stopping).await.unwrap();
    }
}

#[tokio::test]
async fn a_lookup_is_hidden_however_a_chat_server_splits_its_calls() {
    let piece = |index: Value, id: &str, name: &str, arguments: &str| json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let zero = || json!(0);
    let query = r#"{"query":"table 3"}"#;
    let in_fragments =
        vec![piece(zero(), "a", "hist", ""), piece(zero(), "", "ory_search", ""), piece(zero(), "", "", query)];
    let repeating =
        vec![piece(zero(), "a", "history_search", &query[..5]), piece(zero(), "a", "history_search", &query[5..])];
    let unnumbered = ["a", "b"].map(|id| piece(Value::Null, id, "history_search", query)).to_vec();
    for (pieces, calls) in [(in_fragments, 1), (repeating, 1), (unnumbered, 2)] {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation((Format::Chat, true)), "").await;
        // It also ends on "stop", and sends no [DONE].
        let chunk = |delta, end: Option<&str>| json!({"id": "c", "choices": [{"delta": delta, "finish_reason": end}]});
        let mut chunks: Vec<_> = pieces.iter().map(|piece| chunk(json!({"tool_calls": [piece]}), None)).collect();
        chunks.push(chunk(json!({}), Some("stop")));
        upstream.then(Act::respond(stream_of(&chunks)));
        let heard = chat.say("Go on.").send().await;
        assert!(heard.text == "Done." && !heard.raw.contains("tool_calls"), "{}", heard.raw);
        let continued = upstream.last();
        let answers = continued.messages().iter().rev().take_while(|message| message["role"] == "tool");
        assert_eq!(answers.filter(|answer| answer.to_string().contains("of table 3")).count(), calls);
    }
}

#[tokio::test]
async fn a_lookup_is_hidden_where_responses_events_have_no_index_and_the_last_lists_no_output() {
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Responses, true)), "").await;
    for parts in [[text("Looking."), search("table 3")], [Part::Thinking, text("Found it.")]] {
        upstream.then(Act::alter(&parts, |_, whole| {
            let mut events = events(Format::Responses, &whole);
            events.iter_mut().for_each(|event| drop(event.as_object_mut().unwrap().shift_remove("output_index")));
            events.last_mut().unwrap()["response"]["output"] = json!([]);
            stream_of(&events)
        }));
    }
    let raw = chat.say("Go on.").post().await.text().await.unwrap();
    assert!(!raw.contains("function_call"), "{raw}");
    let last = stream::events(&raw).pop().unwrap();
    let kinds: Vec<_> = list(&last["response"]["output"]).iter().map(|item| &item["type"]).collect();
    assert_eq!(kinds, ["message", "reasoning", "message"]);
}

fn random_round(random: &mut Rng, is_last: bool) -> Vec<Part> {
    let words = ["Plain.", "Ünïcödé 日本語 🦀.", "data: [DONE]\n\nevent: x", "\"quoted\\\""];
    let mut parts: Vec<Part> = random.bool().then_some(Part::Thinking).into_iter().collect();
    parts.extend((is_last || random.bool()).then(|| text(words[random.usize(..words.len())])));
    let theirs = if is_last { random.usize(..3) } else { 0 };
    let ours = if !is_last { random.usize(1..3) } else { random.usize(..=theirs) };
    let mut calls: Vec<Part> =
        (0..theirs).map(|_| call(["bash", "history", "history_reader"][random.usize(..3)])).collect();
    calls.extend((0..ours).map(|_| if random.bool() { search("nothing") } else { read(1) }));
    random.shuffle(&mut calls);
    [parts, calls].concat()
}

/// Without what differs between two runs of one script.
fn anonymous(json: &Value) -> Value {
    match json {
        Value::Array(values) => values.iter().map(anonymous).collect(),
        Value::Object(fields) => {
            let stable = fields.iter().filter(|(key, _)| {
                !["id", "call_id", "signature", "usage", "responseId", "usageMetadata"].contains(&key.as_str())
            });
            stable.map(|(key, value)| (key.clone(), anonymous(value))).collect()
        }
        other => other.clone(),
    }
}

#[tokio::test]
async fn any_rounds_in_any_chunks_make_the_reply_that_an_unstreamed_request_gets() {
    for &format in Format::ALL {
        let (upstream, proxy) = pair().await;
        let start = compacted(&upstream, proxy.conversation((format, false)), "").await;
        for seed in 0..40 {
            println!("{format}, seed {seed}");
            let mut random = Rng::with_seed(seed);
            let last = random.usize(..3);
            let rounds: Vec<_> = (0..=last).map(|round| random_round(&mut random, round == last)).collect();
            let mut chat = start.clone();
            chat.say(&format!("Case {seed}."));
            for round in &rounds {
                upstream.say(round);
            }
            let mut whole = chat.clone().send().await.whole;
            if let Some(parts) = whole.pointer_mut("/candidates/0/content/parts") {
                // A stream cannot show where one text ends and the next begins.
                *parts = render::joined(list(parts).to_vec()).into();
            }

            for round in &rounds {
                let mut random = random.fork();
                upstream.then(Act::alter(round, move |_, whole| {
                    let stream: String = events(format, &whole).iter().map(frame).collect();
                    in_random_chunks(&stream.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]), &mut random)
                }));
            }
            chat.fields["stream"] = true.into();
            let heard = chat.send().await;
            assert_eq!(anonymous(&heard.whole), anonymous(&whole));
            assert!(heard.calls.iter().all(|(_, name)| !["history_search", "history_read"].contains(&name.as_str())));

            let before = upstream.last();
            if heard.calls.is_empty() { chat.say("Thanks.") } else { chat.answer(&heard.calls, "fine") }.send().await;
            assert!(upstream.last().extends(&before));
        }
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

fn damage(json: &mut Value, random: &mut Rng) {
    let mut children: Vec<&mut Value> = match json {
        Value::Array(values) => values.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.usize(..6) > 0 {
        return damage(children.swap_remove(random.usize(..children.len())), random);
    }
    let odd = [
        json!(null),
        json!(u64::MAX),
        json!(-1),
        json!(""),
        json!("history_read"),
        json!([]),
        json!([7]),
        json!({}),
        json!(true),
    ];
    *json = odd[random.usize(..odd.len())].clone();
}

#[tokio::test]
async fn a_damaged_reply_never_breaks_the_proxy() {
    for (format, streamed) in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation((format, streamed)), "").await;
        chat.say("Go on.");
        let random = std::sync::Mutex::new(Rng::with_seed(7));
        upstream.behave(move |_| {
            let mut random = random.lock().unwrap().fork();
            let is_last = random.bool();
            Act::alter(&random_round(&mut random, is_last), move |seen, mut whole| {
                if !streamed {
                    damage(&mut whole, &mut random);
                    return seen.answer(whole);
                }
                let mut events = events(format, &whole);
                for _ in 0..3 {
                    let at = random.usize(..events.len());
                    let other = random.usize(..events.len());
                    match random.usize(..5) {
                        0 => events.swap(at, other),
                        1 => events[at] = events[other].clone(),
                        _ => damage(&mut events[at], &mut random),
                    }
                }
                stream_of(&events)
            })
        });
        for case in 0..60 {
            // A panic would close the connection.
            assert!(chat.post().await.bytes().await.is_ok(), "case {case}");
            upstream.take();
        }
        // A damaged signature cannot be told from a sound one.
        let rejections = upstream.rejections();
        assert!(rejections.iter().all(|rejection| rejection.contains("signature")), "{rejections:?}");
    }
}
