use serde_json::Value;
use throughline_core::{ErrorKind, Format, Summary, SummaryRequest, SummaryStyle};
use throughline_engine::{Address, Policy, Prepared, Request};

use crate::{script::*, support::*};

const PEERS: [Policy; 3] = [Policy::Lean, Policy::Legacy, Policy::Handoff];

/// About 85K tokens, with a request after every ten rounds.
fn history() -> Vec<Value> {
    let stretch =
        |at: usize| [vec![user(&format!("Now audit group {at}, in src/group_{at}.rs."))], work(at * 10..at * 10 + 10)];
    (0..33).flat_map(stretch).flatten().collect()
}

fn section(prepared: &Prepared, name: &str) -> usize {
    prepared.report.sections.iter().filter(|section| section.name == name).map(|section| section.tokens).sum()
}

async fn natural(policy: Policy, history: &[Value]) -> (Prepared, SummaryRequest) {
    let (engine, model) = Scripted::saying(ACCOUNT).on(engine());
    let prepared = prepare(&engine, request("s", history, under(policy, None))).await;
    assert!(summary_of(&prepared).used && model.seen().len() == 1 && prepared.report.policy == policy.name());
    (prepared, model.seen().remove(0))
}

#[tokio::test]
async fn lean_keeps_a_short_tail_with_older_results_demoted() {
    let bulky =
        |at: usize| [call(&format!("big{at}"), serde_json::json!({})), result(&format!("big{at}"), &filler(at, 60))];
    let named = [call("n", serde_json::json!({"command": "cat src/deep/needle.rs"})), result("n", "ok")];
    let history = [vec![user("Begin.")], named.to_vec(), history(), (0..10).flat_map(bulky).collect()].concat();
    let (prepared, asked) = natural(Policy::Lean, &history).await;
    let sent = sent(&prepared);
    let text = checkpoint(&prepared);
    assert!((9_000..=10_000).contains(&section(&prepared, "tail")) && asked.style == SummaryStyle::WithLog);
    assert!(!sent.ends_with(&history[history.len() - 13..]) && sent.ends_with(&history[history.len() - 12..]));
    for wanted in [ACCOUNT, "src/deep/needle.rs", "Now audit group 0,", "history_search"] {
        assert!(text.contains(wanted), "{wanted}");
    }
}

#[tokio::test]
async fn legacy_keeps_three_messages_a_summary_of_the_middle_and_a_fifth_of_the_threshold() {
    let history = history();
    let (prepared, asked) = natural(Policy::Legacy, &history).await;
    let sent = sent(&prepared);
    assert!(sent[..2] == history[..2] && sent[2]["content"].as_str().unwrap().len() <= 200);
    assert!(sent[3]["content"].as_str().unwrap().contains(ACCOUNT) && history.ends_with(&sent[4..]));
    assert!((29_000..=30_000).contains(&section(&prepared, "tail")));
    assert!(asked.rounds[0].starts_with("[#4 call]") && !asked.rounds.concat().contains("is in order"));
}

#[tokio::test]
async fn legacy_keeps_twenty_messages_however_large() {
    let round =
        |at: usize| [call(&format!("c{at}"), serde_json::json!({})), result(&format!("c{at}"), &filler(at, 700))];
    let history = [vec![user("Begin.")], (0..30).flat_map(round).collect()].concat();
    assert_eq!(natural(Policy::Legacy, &history).await.0.messages.len(), 3 + 1 + 20);
}

#[tokio::test]
async fn handoff_keeps_the_users_messages_a_summary_and_the_newest_round() {
    let (prepared, _) = natural(Policy::Handoff, &history()).await;
    let text = checkpoint(&prepared);
    assert!((0..32).all(|at| text.contains(&format!("Now audit group {at},"))) && !text.contains("is in order\n"));
    assert!(text.find("group 31").unwrap() < text.find(ACCOUNT).unwrap() && prepared.messages.len() == 3);
}

#[tokio::test]
async fn without_a_model_lean_works_and_the_others_say_what_they_need() {
    let engine = engine();
    let history = history();
    let lean = prepare(&engine, request("s", &history, under(Policy::Lean, None))).await;
    assert!(lean.report.compacted && lean.report.summary.is_none() && checkpoint(&lean).contains("group 0,"));
    for policy in [Policy::Legacy, Policy::Handoff] {
        let error = engine.prepare(request("s", &history, under(policy, None))).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains("summarizer"));
    }
}

#[tokio::test]
async fn when_the_model_fails_excerpt_stands_in_and_says_so() {
    let history = history();
    let excerpt = compact(&engine(), "s", &history, 6_000).await;
    for policy in [Policy::Legacy, Policy::Handoff] {
        let (engine, _) = Scripted::new(|_, _| refusal()).on(engine());
        let prepared = prepare(&engine, request("s", &history, under(policy, Some(6_000)))).await;
        assert!(sent(&prepared) == excerpt && summary_of(&prepared).fell_back && prepared.report.policy == "excerpt");
        assert!(prepared.report.notes[0].contains(&format!("{policy} fell back to excerpt")));
    }
}

#[tokio::test]
async fn in_every_format_and_budget_a_peer_is_valid_fits_and_archives_once() {
    let full = |request: &SummaryRequest, _| Ok(Summary::new(format!("{ACCOUNT}\n").repeat(request.max_tokens / 12)));
    let chat = transcript(Format::Chat, &history()[..210]);
    for (&format, policy) in Format::ALL.iter().flat_map(|format| PEERS.map(|policy| (format, policy))) {
        let converted: Value =
            serde_json::from_str(&throughline_formats::convert(&chat, Some(format)).unwrap().json).unwrap();
        let history = converted.get("messages").or(converted.get("contents")).unwrap_or(&converted);
        let history = history.as_array().unwrap();
        for budget in [150, 600, 2_500, 9_000] {
            let (engine, _) = Scripted::new(full).on(engine());
            let compact = async |messages: &[Value]| {
                let request = Request::new(transcript(format, messages), Address::session("s"));
                let prepared = prepare(&engine, request.with(under(policy, Some(budget)))).await;
                assert!(prepared.report.tokens_after <= budget, "{policy} {format} {budget}");
                prepared
            };
            let first = compact(history).await;
            assert!(
                budget < 2_500 || (summary_of(&first).used && !summary_of(&first).fell_back),
                "{policy} {format} {budget}"
            );
            assert!(text_of(&sent(&first)).contains("Now audit group 9,"));
            let question = filler(1, budget / 40);
            let content = |role: &str, text: &str| serde_json::json!({"role": role, "parts": [{"text": text}]});
            let more = match format {
                Format::Gemini => [content("model", "Done."), content("user", &question)],
                _ => [assistant("Done."), user(&question)],
            };
            assert_eq!(
                compact(&[&sent(&first), &more[..]].concat()).await.report.archived,
                2,
                "{policy} {format} {budget}"
            );
        }
    }
}

#[tokio::test]
async fn in_an_agents_loop_a_peer_compacts_seldom_and_extends_its_output_between() {
    for policy in PEERS {
        let (engine, model) = Scripted::saying(ACCOUNT).on(engine());
        let mut settings = in_window(16_000);
        let mut last = Vec::new();
        let mut compactions = 0;
        settings.policy = policy;
        for rounds in (5..150).step_by(5) {
            let prepared = prepare(&engine, request("s", &task(rounds), settings.clone())).await;
            assert!(prepared.report.compacted || sent(&prepared).starts_with(&last), "{policy} {rounds}");
            last = sent(&prepared);
            compactions += usize::from(prepared.report.compacted);
        }
        assert!((2..=6).contains(&compactions) && model.seen().len() == compactions, "{policy} {compactions}");
    }
}
