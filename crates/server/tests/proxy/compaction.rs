//! What the upstream gets once the history is long.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_engine::Address;

use crate::support::*;

#[tokio::test]
async fn each_request_extends_the_last_but_at_a_compaction() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        upstream.behave(|_| Act::Say(vec![Part::Thinking, text("Next."), call("bash")]));
        let mut chat = proxy.conversation(way);
        chat.say("Audit every table, and never touch the ledger.");
        for round in 0..30 {
            let heard = chat.send().await;
            chat.answer(&heard.calls, &filler(round, 60));
        }
        let seen = upstream.take();
        let rewrites = seen.windows(2).filter(|pair| !pair[1].extends(&pair[0])).count();
        assert!((2..=5).contains(&rewrites), "{rewrites}");
        let by_gate = async |gate| proxy.metric(&format!("compactions_total{{gate=\"{gate}\"}}")).await;
        assert_eq!(by_gate("ceiling").await + by_gate("safety_net").await + by_gate("rot").await, rewrites as f64);
        assert!(seen.iter().all(|seen| seen.text().contains("never touch the ledger")));
        let first = 1 + seen.windows(2).position(|pair| !pair[1].extends(&pair[0])).unwrap();
        assert!(seen.iter().enumerate().all(|(at, seen)| seen.tools().contains(&"history_search") == (at >= first)));
        assert_eq!(upstream.rejections(), [""; 0]);
        assert!(proxy.metric("tokens_saved_total").await > 50_000.0);
        assert_eq!(proxy.metric("added_latency_seconds_count").await, 30.0);
        assert_eq!(proxy.engine.sessions(&Address::default()).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_moving_cache_breakpoint_stays_on_the_newest_message() {
    let (upstream, proxy) = pair().await;
    let mut chat = compacted(&upstream, proxy.conversation((Format::Anthropic, true)), "").await;
    chat.say("Go on.");
    for round in 0..8 {
        let mut marked = chat.clone();
        let newest = &mut marked.history.last_mut().unwrap()["content"];
        if newest.is_string() {
            *newest = json!([{"type": "text", "text": newest}]);
        }
        newest[0]["cache_control"] = json!({"type": "ephemeral"});
        // A mixed turn's results are joined with ours, and keep the marker of the request that brought them.
        upstream.say(&[Part::Thinking, search("table 3"), call("bash")]);
        let heard = marked.send().await;
        let seen = upstream.last();
        let is_marked = |message: &Value| message.to_string().contains("cache_control");
        assert!(is_marked(seen.messages().last().unwrap()), "round {round}");
        chat.history.push(marked.history.pop().unwrap());
        chat.answer(&heard.calls, "fine");
    }
    assert_eq!(upstream.rejections(), [""; 0]);
}

#[tokio::test]
async fn a_huge_result_is_capped_and_can_be_read_before_any_compaction() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = proxy.conversation(way);
        chat.say("Show the log.").invent_round("call_log", &filler(1, 1_000));
        upstream.say(&[read(3)]).say(&[text("It is in order.")]);
        assert_eq!(chat.send().await.text, "It is in order.");
        let [capped, continued] = &upstream.take()[..] else { panic!("not two requests") };
        assert!(!capped.text().contains("row 500 ") && capped.text().contains("history_read"));
        assert_eq!(capped.tools(), ["bash"]);
        assert!(continued.extends(capped) && continued.messages().last().unwrap().to_string().contains("row 5 of"));
    }
}

#[tokio::test]
async fn recall_attaches_what_a_new_message_points_to_and_keeps_it() {
    for way in ways() {
        let (upstream, proxy) = pair_with(|options| options.settings.policy = throughline_engine::Policy::Tail).await;
        let mut chat = proxy.conversation(way);
        chat.say("The staging bucket is called heron-7731, in the Lisbon region.").invent_work(0..2);
        chat.say("Audit every table.").invent_work(2..40).send().await;
        assert!(!upstream.last().text().contains("heron-7731"));
        chat.say("What is the staging bucket in the Lisbon region called?").send().await;
        let recalled = upstream.last();
        assert!(recalled.messages().last().unwrap().to_string().contains("heron-7731"));
        chat.say("Thanks.").send().await;
        assert!(upstream.last().extends(&recalled));
    }
}

#[tokio::test]
async fn a_budget_that_cannot_be_met_gives_way_to_the_default() {
    for way in ways() {
        let (upstream, proxy) = pair_with(|options| options.settings.budget = Some(10)).await;
        compacted(&upstream, proxy.conversation(way), "").await;
        assert_eq!(upstream.rejections(), [""; 0]);
    }
}

#[tokio::test]
async fn instructions_that_outgrow_the_window_are_left_to_the_upstream() {
    let (upstream, proxy) = pair().await;
    upstream.set_window(usize::MAX);
    let mut chat = proxy.conversation((Format::Anthropic, false));
    chat.fields["system"] = filler(0, 1_000).into();
    let body = chat.say("Hello.").body();
    assert_eq!(chat.send().await.text, "Done.");
    assert_eq!(upstream.last().text(), body);
}

#[tokio::test]
async fn a_host_s_own_compaction_works_through_it() {
    for way in ways() {
        let (upstream, proxy) = pair().await;
        let mut chat = compacted(&upstream, proxy.conversation(way).with("x-claude-code-session-id", "s"), "").await;
        upstream.say(&[text("Forty tables were audited.")]);
        let summary = chat.say("Summarize this conversation.").send().await.text;
        chat.history.clear();
        let body = chat.say(&summary).say("Go on.").body();
        chat.send().await;
        assert_eq!(upstream.last().text(), body);
    }
}
