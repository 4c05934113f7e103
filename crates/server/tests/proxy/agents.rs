//! What the proxy does for the habits of real agents and providers.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::*;

const CLAUDE_CODE: &str = "x-claude-code-session-id";
const ABOUT_TURN: &str = "x-codex-turn-metadata";

async fn archived(proxy: &Running, host: &str) -> u64 {
    proxy.engine.session(&Address::session("s").on_host(host)).await.unwrap().messages
}

#[tokio::test]
async fn the_window_is_where_the_client_would_compact() {
    let (_upstream, proxy) = pair_with(|options| options.settings.window = None).await;
    let claude = |session| proxy.conversation((Format::Anthropic, false)).with(CLAUDE_CODE, session);
    let codex =
        |session| proxy.conversation((Format::Responses, false)).with("thread-id", session).with(ABOUT_TURN, "{}");
    let cases = [
        (claude("a"), "claude-code", "a", "claude-opus-5-6", 367_000),
        (claude("b"), "claude-code", "b", "claude-sonnet-4-6", 167_000),
        (claude("c").with("anthropic-beta", "context-1m-2025-08-07"), "claude-code", "c", "claude-sonnet-4-6", 367_000),
        (codex("d"), "codex", "d", "gpt-6.3-astra", 244_800),
        (codex("e"), "codex", "e", "gpt-4o", 128_000),
        (proxy.conversation((Format::Responses, false)).named("f"), "default", "f", "gpt-6.3-astra", 922_000),
    ];
    for (mut chat, host, session, model, window) in cases {
        chat.fields["model"] = model.into();
        chat.say("Hello.").send().await;
        let inspection = proxy.engine.inspect(&Address::session(session).on_host(host)).await.unwrap();
        assert_eq!(inspection.requests[0].decision.window, window, "{session}");
    }
}

#[tokio::test]
async fn a_request_for_a_title_passes_on_and_stays_out_of_the_session() {
    let (upstream, proxy) = pair().await;
    let claude = proxy.conversation((Format::Anthropic, false)).with(CLAUDE_CODE, "s");
    let codex = proxy.conversation((Format::Responses, false)).with("thread-id", "s");
    let mut toolless = claude.clone();
    toolless.fields["tools"] = json!([]);
    let announced = codex.clone().with(ABOUT_TURN, r#"{"thread_source":"thread_title"}"#);
    for (mut chat, mut title, host) in [(claude, toolless, "claude-code"), (codex, announced, "codex")] {
        chat.say("Audit every table.").send().await;
        let body = title.say("Name this conversation.").body();
        title.send().await;
        assert_eq!((upstream.last().text(), archived(&proxy, host).await), (body.as_str(), 1));
    }
}

#[tokio::test]
async fn a_request_for_a_suggestion_shares_the_cache_and_stays_out_of_the_session() {
    let (upstream, proxy) = pair().await;
    let chat = proxy.conversation((Format::Anthropic, true)).with(CLAUDE_CODE, "s");
    let mut chat = compacted(&upstream, chat, "the kestrel gateway listens on port 48213").await;
    chat.say("Is that all?").send().await;
    let turn = upstream.last();

    upstream.say(&[search("kestrel gateway")]);
    chat.clone().say("[SUGGESTION MODE: guess the next message.]").send().await;
    let aside = upstream.last();
    assert!(aside.extends(&turn) && aside.messages().last().unwrap().to_string().contains("48213"));
    assert_eq!(archived(&proxy, "claude-code").await as usize, chat.history.len());

    chat.say("Go on.").send().await;
    let next = upstream.last();
    assert!(next.extends(&turn) && !next.text().contains("SUGGESTION"));
    assert_eq!(archived(&proxy, "claude-code").await as usize, chat.history.len() - 1);
}

#[tokio::test]
async fn results_that_share_a_message_with_the_request_for_a_summary_are_archived() {
    let (_upstream, proxy) = pair().await;
    let mut chat = proxy.conversation((Format::Anthropic, false)).with(CLAUDE_CODE, "s");
    chat.say("Audit.").invent_round("last", "port 48213");
    let prompt = json!({"type": "text", "text": "CRITICAL: Respond with TEXT ONLY. Sum it up."});
    chat.history[2]["content"].as_array_mut().unwrap().push(prompt);
    chat.send().await;
    let archive = proxy.engine.export(&Address::session("s").on_host("claude-code"), None).await.unwrap().json;
    assert!(archive.contains("48213") && !archive.contains("Sum it up"));
}

#[tokio::test]
async fn a_subagent_that_starts_with_its_parents_history_goes_on_from_its_parents_request() {
    let (upstream, proxy) = pair().await;
    let parent = proxy.conversation((Format::Responses, true)).with("thread-id", "parent");
    let mut parent = compacted(&upstream, parent, "").await;
    upstream.say(&[Part::Thinking, search("table 3")]).say(&[Part::Thinking, text("Found.")]);
    parent.say("Look it up.").send().await;
    let last = upstream.last();

    let mut child = parent.with("thread-id", "s").with("x-codex-parent-thread-id", "parent");
    child.say("You are a helper.").send().await;
    assert!(upstream.last().extends(&last));
    assert_eq!(archived(&proxy, "codex").await, 4);
}

#[tokio::test]
async fn our_tools_are_not_offered_where_the_list_declares_them() {
    let (upstream, proxy) = pair().await;
    let mut chat = proxy.conversation((Format::Responses, false));
    let memory =
        json!({"type": "namespace", "name": "memory", "tools": [client::tool(Format::Responses, "history_search")]});
    chat.history.push(json!({"type": "additional_tools", "role": "developer", "tools": [memory]}));
    chat.say("Audit.").invent_work(0..40).send().await;
    let seen = upstream.last();
    assert!(seen.is_compacted());
    assert_eq!((seen.tools(), &seen.messages()[0]), (vec!["bash"], &chat.history[0]));
}

#[tokio::test]
async fn our_tools_are_taken_back_when_they_make_the_provider_demand_more() {
    let (upstream, proxy) = pair().await;
    upstream.behave(|seen| match seen.tools().len() {
        0 => Act::Say(vec![text("Done.")]),
        _ => Act::error(400, json!({"message": "reasoning_content is missing in an assistant message at index 2"})),
    });
    let mut chat = proxy.conversation((Format::Chat, false));
    chat.fields["tools"] = Value::Null;
    let mut chat = compacted(&upstream, chat, "").await;
    chat.say("Go on.").send().await;
    assert_eq!(proxy.metric(r#"retries_total{reason="no_tools"}"#).await, 1.0);
}

#[tokio::test]
async fn reasoning_comes_back_for_a_provider_that_demands_it() {
    let (upstream, proxy) = pair().await;
    upstream.trust_signatures();
    upstream.behave(|seen| {
        let is_bare_call = |message: &Value| message["content"][0]["type"] == "tool_use";
        match seen.messages().iter().any(is_bare_call) {
            true => Act::error(400, json!({"message": "The thinking of a tool turn must be passed back."})),
            false => Act::Say(vec![Part::Thinking, call("bash")]),
        }
    });
    let mut chat = proxy.conversation((Format::Anthropic, false));
    chat.say("Audit every table.");
    for round in 0..30 {
        let heard = chat.send().await;
        chat.answer(&heard.calls, &filler(round, 60));
    }
    assert!(upstream.take().windows(2).filter(|pair| !pair[1].extends(&pair[0])).count() > 2);
    assert_eq!(proxy.metric(r#"retries_total{reason="reasoning"}"#).await, 1.0);
}
