//! What the proxy learns from a provider's usage, and from what a request carries.

use serde_json::{Value, json};
use throughline_core::{Format, O200k, TokenCounter};
use throughline_engine::Trigger;

use crate::support::*;

fn prompt_tokens(format: Format, reply: &mut Value) -> &mut Value {
    match format {
        Format::Chat => &mut reply["usage"]["prompt_tokens"],
        Format::Gemini => &mut reply["usageMetadata"]["promptTokenCount"],
        _ => &mut reply["usage"]["input_tokens"],
    }
}

/// A reply whose usage has what this function makes of the prompt's true size.
fn reporting(reported: impl FnOnce(&upstream::Seen, u64) -> u64 + Send + 'static) -> Act {
    Act::alter(&[text("Done.")], |seen, mut reply| {
        let tokens = prompt_tokens(seen.format.unwrap(), &mut reply);
        *tokens = reported(seen, tokens.as_u64().unwrap()).into();
        seen.answer(reply)
    })
}

/// A reply for which the provider searched the web, and counts what it found.
fn searched() -> Act {
    Act::alter(&[text("Found it.")], |seen, mut reply| {
        let format = seen.format.unwrap();
        *prompt_tokens(format, &mut reply) = 7_500.into();
        match format {
            Format::Anthropic => reply["usage"]["server_tool_use"] = json!({"web_search_requests": 2}),
            Format::Responses => reply["output"][0] = json!({"type": "web_search_call", "id": "ws_1"}),
            Format::Gemini => reply["usageMetadata"]["toolUsePromptTokenCount"] = 4_000.into(),
            _ => reply["usage"]["num_sources_used"] = 9.into(),
        }
        seen.answer(reply)
    })
}

#[tokio::test]
async fn a_providers_own_search_makes_no_session_compact_early() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut searching = proxy.conversation(way).named("searching");
        searching.say("Audit every table.").invent_work(0..12);
        upstream.then(searched());
        searching.post().await.text().await.unwrap();
        searching.invent_work(12..14).send().await;
        proxy.conversation(way).named("other").say("Audit them again.").invent_work(0..14).send().await;
        assert!(upstream.take().iter().all(|seen| !seen.is_compacted()));
    }
}

/// What Ollama reads: the newest messages that fit.
fn newest_within(window: u64, seen: &upstream::Seen) -> u64 {
    let sizes = seen.messages().iter().rev().map(|message| O200k.count(&message.to_string()) as u64);
    let sums = sizes.scan(0, |sum, size| {
        *sum += size;
        Some(*sum)
    });
    sums.take_while(|&sum| sum <= window).last().unwrap_or(window)
}

/// Which of 30 requests were compacted, each about 550 tokens longer than the last.
async fn compacted_under(way: (Format, bool), window: Option<usize>, act: fn() -> Act) -> Vec<bool> {
    let upstream = Upstream::start(usize::MAX).await;
    upstream.behave(move |_| act());
    let proxy = Running::start(&upstream, memory(), |options| options.settings.window = window).await;
    let mut conversation = proxy.conversation(way);
    conversation.say("Audit every table.");
    let mut compacted = Vec::new();
    for turn in 0..30 {
        conversation.invent_work(turn * 2..turn * 2 + 2);
        let reply = conversation.post().await;
        compacted.push(reply.headers()["x-throughline-compacted"] == "now");
        reply.text().await.unwrap();
    }
    compacted
}

#[tokio::test]
async fn a_server_that_cuts_silently_soon_gets_only_what_it_reads() {
    let at_the_limit: fn() -> Act = || reporting(|_, tokens| tokens.min(4_096));
    let by_whole_messages: fn() -> Act = || reporting(|seen, _| newest_within(4_096, seen));
    for act in [at_the_limit, by_whole_messages] {
        for way in [(Format::Chat, false), (Format::Anthropic, true)] {
            let compacted = compacted_under(way, None, act).await;
            let first = compacted.iter().position(|&is| is).unwrap();
            assert!((7..12).contains(&first), "{compacted:?}");
            assert!(compacted[first..].windows(7).all(|run| run.contains(&true)), "{compacted:?}");
        }
    }
    let beyond_a_given_window = compacted_under((Format::Chat, false), Some(12_000), at_the_limit).await;
    assert!(beyond_a_given_window.contains(&true));
}

#[tokio::test]
async fn steady_uncached_tokens_are_no_ceiling() {
    let mostly_cached = || {
        Act::alter(&[text("Done.")], |seen, mut reply| {
            let tokens = reply["usage"]["input_tokens"].as_u64().unwrap();
            reply["usage"]["input_tokens"] = tokens.min(4_096).into();
            reply["usage"]["cache_read_input_tokens"] = tokens.saturating_sub(4_096).into();
            seen.answer(reply)
        })
    };
    assert!(!compacted_under((Format::Anthropic, false), None, mostly_cached).await.contains(&true));
}

#[tokio::test]
async fn economy_waits_longer_before_it_rewrites_a_cache_that_costs_more() {
    let first_compaction = async |ttl: &str| {
        let (upstream, proxy) = pair_with(|options| options.settings.trigger = Some(Trigger::Economy)).await;
        let mut conversation = proxy.conversation((Format::Anthropic, false));
        conversation.fields["cache_control"] = json!({"type": "ephemeral", "ttl": ttl});
        conversation.say("Audit every table.");
        for round in 0..30 {
            conversation.invent_work(round..round + 1).post().await;
        }
        upstream.take().iter().position(|seen| seen.is_compacted()).unwrap()
    };
    assert!(first_compaction("5m").await < first_compaction("1h").await);
}

#[tokio::test]
async fn a_chatgpt_sign_in_is_known_by_the_request_and_goes_to_its_own_host() {
    let chatgpt = Upstream::start(WINDOW).await;
    let backend = format!("{}/backend-api/codex", chatgpt.url);
    let (api, proxy) = pair_with(|options| options.chatgpt_upstream = Some(backend)).await;
    let targets = |upstream: &Upstream| upstream.take().iter().map(|seen| seen.target.clone()).collect::<Vec<_>>();
    let codex = |header, value| proxy.conversation((Format::Responses, false)).with(header, value);

    codex("authorization", "Bearer sk-test").say("Hello.").post().await;
    codex("authorization", "Bearer eyJhbGciOiJub25lIn0.e30.").say("Hello.").post().await;
    http().get(format!("{}/v1/models?v=1", proxy.url)).header("chatgpt-account-id", "a").send().await.unwrap();
    assert_eq!(targets(&api), ["/v1/responses"]);
    assert_eq!(targets(&chatgpt), ["/backend-api/codex/responses", "/backend-api/codex/models?v=1"]);
}
