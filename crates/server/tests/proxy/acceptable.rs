//! What the upstream takes from the client, it also takes through the proxy.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::Policy;

use crate::support::{client::tool, *};

fn with_tools(mut chat: Conversation, count: usize) -> Conversation {
    chat.fields["tools"] = (0..count).map(|at| tool(chat.format, &format!("tool_{at}"))).collect();
    chat
}

fn unknown_refusal(status: u16) -> Act {
    Act::error(status, json!({"type": "invalid_request_error", "message": "Rule 7 forbids this."}))
}

#[tokio::test]
async fn our_tools_are_added_only_where_they_fit_and_named_only_where_they_are_added() {
    for &format in Format::ALL {
        for own in [126, 127, 128] {
            let (upstream, proxy) = pair().await;
            let chat = with_tools(proxy.conversation((format, false)), own);
            compacted(&upstream, chat, "").await.say("Go on.").send().await;
            let seen = upstream.last();
            let has_room = own == 126 || format == Format::Anthropic;
            assert_eq!(seen.tools().len(), if has_room { own + 2 } else { own }, "{format} {own}");
            assert_eq!(seen.text().contains("history_"), has_room, "{format} {own}");
            assert!(seen.text().contains("are archived"));
        }
    }
}

#[tokio::test]
async fn no_note_of_any_policy_names_a_tool_that_the_model_lacks_but_the_clients_own_words_may() {
    const QUOTED: &str = r#"Explain: history_read {"reference": 4}"#;
    for policy in [Policy::Excerpt, Policy::Mask, Policy::Tail] {
        let (upstream, proxy) = pair_with(|options| options.settings.policy = policy).await;
        let mut chat = with_tools(proxy.conversation((Format::Chat, false)), 128);
        chat.say("Audit.").invent_work(0..40).invent_round("call_log", &filler(1, 1_000));
        chat.send().await;
        let first = upstream.last();
        assert!(first.text().contains("bytes left out]") && !first.text().contains("history_"), "{policy:?}");
        chat.say(QUOTED).send().await;
        let second = upstream.last();
        assert!(second.extends(&first) && second.messages().last().unwrap()["content"] == QUOTED);
    }
}

#[tokio::test]
async fn a_limit_on_tools_that_we_do_not_know_costs_one_refusal() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        upstream.behave(|seen| match seen.tools().len() {
            ..=20 => Act::Say(vec![text("Done.")]),
            _ => Act::error(400, json!({"message": "Too many tools: at most 20"})),
        });
        let mut chat = compacted(&upstream, with_tools(proxy.conversation(way), 20).named("many"), "").await;
        chat.say("Go on.").send().await;
        let [only] = &upstream.take()[..] else { panic!("not one request") };
        assert!(!only.text().contains("history_"));

        compacted(&upstream, proxy.conversation(way).named("few"), "").await.say("Go on.").send().await;
        assert_eq!(upstream.last().tools().len(), 3);
    }
}

#[tokio::test]
async fn a_citation_does_not_outlive_its_document() {
    let (upstream, proxy) = pair().await;
    let source =
        json!({"type": "text", "media_type": "text/plain", "data": format!("Dues are 9 pounds.\n{}", filler(7, 900))});
    let citation = json!({"type": "char_location", "cited_text": "Dues are 9 pounds.", "document_index": 0});
    let mut chat = proxy.conversation((Format::Anthropic, false));
    chat.history = vec![
        json!({"role": "user", "content": [{"type": "document", "source": source}]}),
        json!({"role": "assistant", "content": [{"type": "text", "text": "It is 9 pounds.", "citations": [citation]}]}),
    ];
    for question in ["And the term?", "And the notice?"] {
        chat.say(question).send().await;
        let seen = upstream.last();
        assert!(seen.text().contains("It is 9 pounds.") && !seen.text().contains("document_index"));
    }
}

#[tokio::test]
async fn a_new_citation_has_the_clients_number_for_the_client_and_the_upstreams_for_the_upstream() {
    let attaching = |words: &str| {
        let source = json!({"type": "text", "media_type": "text/plain", "data": words});
        json!({"role": "user", "content": [{"type": "document", "source": source}, {"type": "text", "text": "Dues?"}]})
    };
    for streamed in [false, true] {
        for (has_tools, looks_up) in [(false, false), (true, false), (true, true)] {
            let (upstream, proxy) = pair_with(|options| options.recovery_tools = has_tools).await;
            let mut chat = proxy.conversation((Format::Anthropic, streamed));
            chat.history = vec![attaching("An old lease."), json!({"role": "assistant", "content": "None."})];
            let mut chat = compacted(&upstream, chat, "").await;
            chat.history.push(attaching("Dues are 9 pounds."));
            if looks_up {
                upstream.say(&[Part::Thinking, search("dues")]);
            }
            upstream.then(Act::alter(&[Part::Thinking, text("It is 9 pounds.")], |seen, mut whole| {
                let citation =
                    json!({"type": "char_location", "cited_text": "Dues are 9 pounds.", "document_index": 0});
                whole["content"][1]["citations"] = json!([citation]);
                seen.answer(whole)
            }));
            let heard = chat.send().await;
            assert_eq!(list(&heard.whole["content"]).last().unwrap()["citations"][0]["document_index"], 1);

            let answered = upstream.last();
            chat.say("Thanks.").send().await;
            let next = upstream.last();
            assert!(next.extends(&answered) && next.text().contains(r#""document_index":0"#));
        }
    }
}

fn tokens() -> [(Format, &'static str, Value); 3] {
    [
        (Format::Anthropic, "resumption", json!({"type": "enabled", "token": "t1"})),
        (Format::Anthropic, "fallback_credit_token", json!("t1")),
        (Format::Gemini, "continuationToken", json!("dDE=")),
    ]
}

#[tokio::test]
async fn a_request_that_resumes_a_reply_is_neither_compacted_nor_capped() {
    for (format, field, token) in tokens() {
        let (upstream, proxy) = pair().await;
        upstream.set_window(usize::MAX);
        let mut chat = proxy.conversation((format, false));
        chat.fields[field] = token;
        chat.say("Audit.").invent_work(0..40).invent_round("call_log", &filler(1, 1_000));
        let body = chat.body();
        chat.send().await;
        assert_eq!(upstream.last().text(), body);
    }
}

#[tokio::test]
async fn a_request_that_resumes_the_reply_to_a_compacted_one_goes_as_that_one_did() {
    for (format, field, token) in tokens() {
        let (upstream, proxy) = pair().await;
        upstream.set_window(usize::MAX);
        let mut chat = compacted(&upstream, proxy.conversation((format, false)), "").await;
        upstream.say(&[Part::Thinking, text(&filler(3, 700))]);
        chat.say("Write the report.").send().await;
        let paused = upstream.last();
        chat.fields[field] = token;
        chat.send().await;
        let resumed = upstream.last();
        assert!(resumed.extends(&paused) && resumed.messages().len() == paused.messages().len() + 1);
        assert_eq!(resumed.messages().last(), chat.history.iter().nth_back(1));
    }
}

#[tokio::test]
async fn asking_for_a_resumption_token_is_not_resuming() {
    let (upstream, proxy) = pair().await;
    let mut chat = proxy.conversation((Format::Anthropic, false));
    chat.fields["resumption"] = json!({"type": "enabled", "token": null});
    compacted(&upstream, chat, "").await;
}

#[tokio::test]
async fn reasoning_details_are_joined_only_within_one_id_and_one_round() {
    let detail = |id: &str, data: &str| json!({"type": "reasoning.encrypted", "index": 0, "id": id, "data": data});
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Chat, true)), "").await;
    upstream.then(Act::alter(&[search("table 3")], move |_, whole| {
        let mut events = render::events(Format::Chat, &whole);
        let chunk =
            |detail| json!({"id": whole["id"], "choices": [{"index": 0, "delta": {"reasoning_details": [detail]}}]});
        events.splice(1..1, [detail("a", "QU"), detail("a", "FB"), detail("b", "QkJC")].map(chunk));
        upstream::stream_of(&events)
    }));
    chat.say("Go on.").post().await.text().await.unwrap();
    let continued = upstream.last();
    let replayed = continued.messages().iter().nth_back(1).unwrap();
    assert_eq!(replayed["reasoning_details"], json!([detail("a", "QUFB"), detail("b", "QkJC")]));

    chat.fields["stream"] = false.into();
    for (part, data) in [(search("table 3"), "QUFB"), (text("Done."), "QkJC")] {
        upstream.then(Act::alter(&[part], move |seen, mut whole| {
            whole["choices"][0]["message"]["reasoning_details"] = json!([detail("", data)]);
            seen.answer(whole)
        }));
    }
    let merged = &chat.send().await.whole["choices"][0]["message"];
    assert_eq!(merged["reasoning_details"], json!([detail("", "QUFB"), detail("", "QkJC")]));
}

#[tokio::test]
async fn after_a_refusal_that_we_do_not_know_the_clients_own_request_is_sent_if_it_fits() {
    for (way, status) in ways().zip([400, 422, 400].into_iter().cycle()) {
        let (upstream, proxy) = pair().await;
        upstream.behave(
            move |seen| if seen.is_compacted() { unknown_refusal(status) } else { Act::Say(vec![text("Done.")]) },
        );
        let mut chat = proxy.conversation(way);
        let response = chat.say("Audit.").invent_work(0..27).post().await;
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["x-throughline-compacted"], "no");
        response.text().await.unwrap();
        let [ours, own] = &upstream.take()[..] else { panic!("not two requests") };
        assert!(ours.is_compacted() && own.text() == chat.body());
        assert_eq!(proxy.metric(r#"retries_total{reason="as_it_came"}"#).await, 1.0);
        assert_eq!(proxy.metric("tokens_saved_total").await, 0.0);

        let response = chat.invent_work(27..60).post().await;
        assert_eq!((response.status().as_u16(), upstream.take().len()), (status, 1));
    }
}

#[tokio::test]
async fn the_clients_own_request_also_follows_a_refused_lookup() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        upstream.say(&[search("table 3")]).then(unknown_refusal(400));
        let mut chat = proxy.conversation(way);
        let body = chat.say("Audit.").invent_work(0..27).body();
        let heard = chat.send().await;
        assert!(heard.text == "Done." && heard.calls.is_empty());
        assert_eq!(upstream.last().text(), body);
    }
}

#[tokio::test]
async fn the_clients_own_request_is_sent_once_and_only_for_a_400_or_422() {
    for (rounds, status, requests) in [(1, 400, 1), (27, 400, 2), (27, 401, 1), (27, 500, 1)] {
        let (upstream, proxy) = pair().await;
        upstream.behave(move |_| unknown_refusal(status));
        let response = proxy.conversation((Format::Chat, false)).say("Audit.").invent_work(0..rounds).post().await;
        assert_eq!((response.status().as_u16(), upstream.take().len()), (status, requests));
    }
}

#[tokio::test]
#[should_panic(expected = "break its rules")]
async fn a_broken_rule_fails_a_test_whatever_the_client_gets() {
    let (_upstream, proxy) = pair().await;
    with_tools(proxy.conversation((Format::Chat, false)), 129).say("Hello.").post().await;
}
