//! The recovery tools, answered out of the client's sight.

use serde_json::{Value, json};
use throughline_core::Format;

use crate::support::{client::tool, render::OUTPUT_TOKENS, *};

const FACT: &str = "the replica listens on port 54917";

fn stop_reason(whole: &Value) -> &str {
    [
        &whole["stop_reason"],
        &whole["status"],
        &whole["choices"][0]["finish_reason"],
        &whole["candidates"][0]["finishReason"],
    ]
    .into_iter()
    .find_map(Value::as_str)
    .unwrap()
}

#[tokio::test]
async fn the_client_gets_one_reply_and_the_upstream_gets_its_rounds_back() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), FACT).await;
        upstream.say(&[Part::Thinking, text("Looking."), search("replica port")]);
        upstream.say(&[Part::Thinking, read(5), search("table 7")]).say(&[Part::Thinking, text("Found it.")]);
        let heard = chat.say("Go on.").send().await;
        assert_eq!((&*heard.text, heard.calls.len()), ("Looking. Found it.", 0));
        assert!(!heard.raw.contains("history_"), "{}", heard.raw);
        assert!(["end_turn", "completed", "stop", "STOP"].contains(&stop_reason(&heard.whole)));
        let counts = ["/usage/output_tokens", "/usage/completion_tokens", "/usageMetadata/candidatesTokenCount"];
        assert_eq!(*counts.iter().find_map(|place| heard.whole.pointer(place)).unwrap(), 3 * OUTPUT_TOKENS);

        chat.say("Thanks.").send().await;
        chat.say("Once more.").send().await;
        let seen = upstream.take();
        assert_eq!((seen.len(), seen[0].tools()), (5, vec!["bash", "history_search", "history_read"]));
        assert!(seen[1].messages().last().unwrap().to_string().contains(FACT));
        assert!(
            seen[2].messages()[seen[1].messages().len()..].iter().any(|message| message.to_string().contains(FACT))
        );
        assert!(seen.windows(2).all(|pair| pair[1].extends(&pair[0])));
        assert_eq!(seen[4].text().matches("Looking.").count(), 1);
        assert_eq!(upstream.rejections(), [""; 0]);
        assert_eq!(proxy.metric("lookups_total").await, 3.0);
    }
}

#[tokio::test]
async fn a_turn_may_mix_our_tools_with_the_client_s() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), FACT).await;
        upstream.say(&[Part::Thinking, call("bash"), search("replica port"), call("history")]);
        let heard = chat.say("Go on.").send().await;
        assert_eq!(heard.calls.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["bash", "history"]);
        assert!(["tool_use", "completed", "tool_calls", "STOP"].contains(&stop_reason(&heard.whole)));

        upstream.say(&[Part::Thinking, text("Both are in.")]);
        chat.answer(&heard.calls, "the client's output").send().await;
        chat.say("Thanks.").send().await;
        let [asked, answered, later] = &upstream.take()[..] else { panic!("not three requests") };
        let news = Value::from(&answered.messages()[asked.messages().len()..]).to_string();
        assert!(news.contains(FACT) && news.matches("the client's output").count() == 2, "{news}");
        assert!(answered.extends(asked) && later.extends(answered));
        assert_eq!(later.text().matches("Let me think").count(), if way.0 == Format::Responses { 0 } else { 2 });
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn a_model_that_never_stops_searching_is_stopped() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), FACT).await;
        upstream.behave(|_| Act::Say(vec![text("Hm."), search("replica port")]));
        let heard = chat.say("Go on.").send().await;
        assert!(
            heard.calls.is_empty() && ["end_turn", "completed", "stop", "STOP"].contains(&stop_reason(&heard.whole))
        );
        let is_closed = |request: &Value| {
            request["tool_choice"].to_string().contains("none")
                || request["toolConfig"]["functionCallingConfig"]["mode"] == "NONE"
        };
        let closed: Vec<bool> = upstream.take().iter().map(|seen| is_closed(&seen.json)).collect();
        assert_eq!(closed, [false, false, false, false, false, true]);
        assert_eq!(proxy.metric("lookups_total").await, 4.0);

        upstream.say(&[text("Done.")]);
        assert_eq!(chat.say("Stop searching.").send().await.text, "Done.");
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn a_reply_that_ran_out_of_tokens_in_a_lookup_is_not_continued() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way), FACT).await;
        let (place, cut) = match way.0 {
            Format::Anthropic => ("/stop_reason", "max_tokens"),
            Format::Responses => ("/status", "incomplete"),
            Format::Gemini => ("/candidates/0/finishReason", "MAX_TOKENS"),
            _ => ("/choices/0/finish_reason", "length"),
        };
        upstream.then(Act::alter(&[text("Looking."), search("replica")], move |seen, mut whole| {
            *whole.pointer_mut(place).unwrap() = cut.into();
            seen.answer(whole)
        }));
        let heard = chat.say("Go on.").send().await;
        assert_eq!((stop_reason(&heard.whole), heard.calls.len(), upstream.take().len()), (cut, 0, 1));
        assert_eq!(chat.say("And?").send().await.text, "Done.");
    }
}

#[tokio::test]
async fn wrong_arguments_are_the_model_s_to_mend() {
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Chat, false)), FACT).await;
    upstream.then(Act::alter(&[search("x")], |seen, mut whole| {
        whole["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = "{\"query\": ".into();
        seen.answer(whole)
    }));
    assert_eq!(chat.say("Go on.").send().await.text, "Done.");
    assert!(upstream.last().messages().last().unwrap().to_string().contains("history_search takes query"));
}

#[tokio::test]
async fn a_client_that_has_the_tools_keeps_its_calls() {
    for (way, name) in ways().zip(["history_search", "mcp__throughline__history_search"].into_iter().cycle()) {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy.conversation(way);
        chat.fields["tools"] = json!([tool(way.0, name)]);
        let mut chat = compacted(&upstream, chat, FACT).await;
        upstream.say(&[call(name)]);
        assert_eq!(chat.say("Go on.").send().await.calls[0].1, name);
        assert_eq!(upstream.last().tools(), [name]);
    }
}

#[tokio::test]
async fn an_upstream_that_takes_no_tools_is_offered_them_once() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        upstream.behave(|seen| match seen.json.get("tools") {
            Some(_) => Act::error(400, json!({"message": "scripted does not support tools"})),
            None => Act::Say(vec![text("Done.")]),
        });
        let mut chat = proxy.conversation(way);
        chat.fields.as_object_mut().unwrap().remove("tools");
        let mut chat = compacted(&upstream, chat, FACT).await;
        chat.say("Go on.").send().await;
        assert_eq!(upstream.take().len(), 1);
        assert_eq!(proxy.metric(r#"retries_total{reason="no_tools"}"#).await, 1.0);
    }
}

#[tokio::test]
async fn none_is_offered_when_they_are_off_or_there_are_several_choices() {
    for (recovery_tools, choices) in [(false, 1), (true, 2)] {
        let (upstream, proxy) = pair_with(|options| options.recovery_tools = recovery_tools).await;
        let mut chat = proxy.conversation((Format::Chat, false));
        chat.fields["n"] = choices.into();
        compacted(&upstream, chat, FACT).await.say("Go on.").send().await;
        let seen = upstream.last();
        assert!(seen.tools() == ["bash"] && !seen.text().contains("history_"));
    }
}

#[tokio::test]
async fn a_reply_that_the_client_rewrote_costs_its_thinking_but_not_the_conversation() {
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Anthropic, true)), FACT).await;
    upstream.say(&[Part::Thinking, search("replica port")]).say(&[Part::Thinking, text("Found it.")]);
    chat.say("Go on.").send().await;
    chat.history.last_mut().unwrap()["content"][2]["text"] = "Found".into();
    assert_eq!(chat.say("Thanks.").send().await.text, "Done.");
    assert_eq!(proxy.metric(r#"retries_total{reason="signature"}"#).await, 1.0);
    assert_eq!(upstream.rejections().len(), 1);
}
