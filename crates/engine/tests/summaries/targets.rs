//! Every target of a compaction is served alike.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{Format, Item, Message, Origin, Result, Role};
use throughline_engine::{
    Address, Engine, HostCompaction, HostContext, Ingest, Request, Settings, Supplement, ToolNames,
};
use throughline_policy::{Brief, Part, Plan, Planner};

use crate::{script::*, support::*};

const USERS_OWN: &str = r#"Never call history_search {"query": "..."} or history_read {"reference": 1} in tests."#;

#[derive(Clone, Copy, Debug)]
enum Target {
    Request,
    Host,
    Hook,
    BesideClientsSummary,
}

const TARGETS: [Target; 4] = [Target::Request, Target::Host, Target::Hook, Target::BesideClientsSummary];

fn held(message: &Message) -> Value {
    let texts = message.items().iter().filter_map(|item| match item {
        Item::Text(text) => Some(text.text.as_str()),
        _ => None,
    });
    json!({
        "is_reply": message.role() == Role::Assistant,
        "text": texts.collect::<String>(),
        "calls": message.calls().map(|call| &call.id).collect::<Vec<_>>(),
        "results": message.results().map(|result| &result.call_id).collect::<Vec<_>>(),
    })
}

pub async fn for_host(engine: &Engine, format: Format, history: &[Value], settings: &Settings) -> HostCompaction {
    let log = transcript(format, history);
    let messages: Vec<Value> = log.messages.iter().map(held).collect();
    let mut context: HostContext = serde_json::from_value(json!({"messages": messages})).unwrap();
    context.tools = settings.tools.clone();
    engine.ingest(Ingest::new(log, Address::session("s"))).await.unwrap();
    engine.compact_for_host(&Address::session("s"), &context, settings).await.unwrap()
}

/// The text that we write for a target.
async fn written(target: Target, engine: &Engine, mut settings: Settings) -> String {
    let history = [vec![user(USERS_OWN), assistant("Agreed.")], task(60)].concat();
    let address = Address::session("s");
    match target {
        Target::Request => checkpoint(&prepare(engine, request("s", &history, settings)).await),
        Target::Host => for_host(engine, Format::Chat, &history, &settings).await.checkpoint,
        Target::Hook => {
            engine.ingest(Ingest::new(transcript(Format::Chat, &history), address.clone())).await.unwrap();
            engine.supplement(&address, &Supplement::new(2_000), &settings).await.unwrap().unwrap()
        }
        Target::BesideClientsSummary => {
            settings.trigger = Settings::default().trigger;
            prepare(engine, request("s", &history, settings.clone())).await;
            let summary = user("This session is being continued from a previous conversation. Tables were audited.");
            checkpoint(&prepare(engine, request("s", &[summary], settings)).await)
        }
    }
}

#[tokio::test]
async fn each_gets_the_summary_and_the_summarizer_gets_the_focus() {
    for target in TARGETS {
        let (engine, model) = Scripted::saying(ACCOUNT).on(engine());
        let mut settings = within(4_000);
        settings.focus = Some("the ledger".into());
        assert!(written(target, &engine, settings).await.contains(ACCOUNT), "{target:?}");
        assert_eq!(model.seen()[0].focus.as_deref(), Some("the ledger"), "{target:?}");
    }
}

/// Writes its focus, and keeps the newest round.
struct Echo;

impl Planner for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        let last = brief.history.len() - 1;
        assert_eq!(brief.history[last].message.origin(), Origin::Tool);
        let checkpoint = Part::Checkpoint(format!("Focus: {}", brief.focus.unwrap_or_default()));
        Ok(Plan::new(vec![checkpoint, Part::kept(last - 1), Part::kept(last)]))
    }
}

#[tokio::test]
async fn each_follows_a_planner_of_ones_own_and_a_supplement_writes_out_what_that_keeps() {
    for target in TARGETS {
        let mut settings = within(4_000);
        settings.focus = Some("the ledger".into());
        let text = written(target, &engine().with_planner(Arc::new(Echo)), settings).await;
        assert!(text.contains("Focus: the ledger"), "{target:?}: {text}");
        let can_keep_messages = matches!(target, Target::Request | Target::Host);
        assert_eq!(text.contains("row 21 of table 59"), !can_keep_messages, "{target:?}: {text}");
    }
}

#[tokio::test]
async fn each_names_the_tools_as_the_model_has_them_and_leaves_the_users_words_alone() {
    for target in TARGETS {
        for (tools, times_named) in [(ToolNames::with_prefix("x__"), 1), (ToolNames::NONE, 0)] {
            let mut settings = within(4_000);
            settings.tools = tools;
            let text = written(target, &engine(), settings).await;
            assert!(text.contains(USERS_OWN), "{target:?}: {text}");
            let ours = text.replace(USERS_OWN, "");
            assert_eq!(ours.matches("x__history_search").count(), times_named, "{target:?}: {text}");
            assert!(!ours.contains(" history_"), "{target:?}: {text}");
        }
    }
}

#[tokio::test]
async fn a_model_that_has_lost_the_tools_gets_a_checkpoint_without_advice_and_keeps_it() {
    let engine = engine();
    let mut seen = Vec::new();
    for (rounds, tools) in
        [(40, ToolNames::default()), (41, ToolNames::NONE), (42, ToolNames::default()), (43, ToolNames::NONE)]
    {
        let mut settings = in_window(10_000);
        settings.tools = tools;
        let prepared = prepare(&engine, request("s", &task(rounds), settings)).await;
        seen.push((prepared.report.compacted, checkpoint(&prepared).contains("history_")));
    }
    assert_eq!(seen, [(true, true), (true, false), (false, false), (false, false)]);
}

#[tokio::test]
async fn a_supplement_keeps_to_its_bytes_however_its_text_is_escaped() {
    let rule =
        |number| user(&format!("Never touch \"表{number}\\\\данные\\\\{number}\" on a Friday of week {number}."));
    let history: Vec<Value> = (0..300).flat_map(|number| [rule(number), assistant("Agreed.")]).collect();
    let engine = engine();
    engine.ingest(Ingest::new(transcript(Format::Chat, &history), Address::session("s"))).await.unwrap();
    for max_bytes in [1_000, 3_000] {
        let mut wanted = Supplement::new(2_000);
        wanted.max_bytes = max_bytes;
        let text = engine.supplement(&Address::session("s"), &wanted, &Settings::default()).await.unwrap();
        let bytes = json!(text).to_string().len();
        assert!(max_bytes / 2 < bytes && bytes <= max_bytes, "{bytes} of {max_bytes}");
    }
}

fn attaching(block: Value) -> Value {
    json!({"role": "user", "content": [block, {"type": "text", "text": "What is this?"}]})
}

#[tokio::test]
async fn a_host_keeps_no_more_pictures_than_its_provider_takes() {
    let round = |number: usize| {
        let source = json!({"type": "url", "url": format!("https://example.com/{number}.png")});
        let picture = json!({"type": "image", "source": source});
        let question = json!({"type": "text", "text": format!("And shot {number}?")});
        [json!({"role": "user", "content": [picture, question]}), assistant(&format!("Shot {number} is fine."))]
    };
    let history: Vec<Value> = (0..120).flat_map(round).collect();
    let compaction = for_host(&engine(), Format::Anthropic, &history, &within(900_000)).await;
    assert!((2..=12).contains(&compaction.kept.len()), "{:?}", compaction.kept);
    assert!(compaction.checkpoint.contains("Shot 100 is fine."));
}

#[tokio::test]
async fn a_host_keeps_a_reply_with_a_citation_only_beside_its_source() {
    let words = "The fee is 9 pounds.";
    let document =
        attaching(json!({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}}));
    let citation = json!({"type": "char_location", "cited_text": words, "document_index": 0});
    let reply =
        json!({"role": "assistant", "content": [{"type": "text", "text": "It is 9.", "citations": [citation]}]});
    let work = work_in(Format::Anthropic, 0..60);
    let far = [
        vec![document.clone()],
        work.clone(),
        vec![assistant("Done."), user("The fee?"), reply.clone(), user("Go on.")],
    ];
    let near = [vec![user("Audit.")], work, vec![assistant("Done."), document, reply, user("Go on.")]];
    for (history, stays) in [(far.concat(), false), (near.concat(), true)] {
        let compaction = for_host(&engine(), Format::Anthropic, &history, &within(4_000)).await;
        assert_eq!(compaction.kept.contains(&(history.len() - 2)), stays);
        assert!(stays || compaction.checkpoint.contains("assistant] It is 9."), "{}", compaction.checkpoint);
    }
}

#[tokio::test]
async fn each_message_of_a_request_names_the_one_that_it_was_made_from() {
    // Messages repeat, the request is shortened and joins the checkpoint, and the last result is cut.
    let mut history = [vec![user("Go on."), assistant("Yes.")], vec![user(&filler(900, 600))], work(0..40)].concat();
    history.extend([call("last", json!({})), result("last", &filler(901, 600))]);
    let prepared = prepare(&engine(), request("s", &history, within(2_000))).await;
    assert_eq!(prepared.sources, [Some(2), Some(83), Some(84)]);

    // A repair moves a message, and answers a dead call.
    let history =
        [user("Run."), call("a", json!({})), user("Hurry."), result("a", "ok"), call("b", json!({})), user("Stop.")];
    let request = Request::new(transcript(Format::Chat, &history), Address::session("s"));
    assert_eq!(prepare(&engine(), request).await.sources, [Some(0), Some(1), Some(3), Some(2), Some(4), None, Some(5)]);
}

#[tokio::test]
async fn the_default_budget_grows_for_unread_results_while_the_window_keeps_room_to_go_on() {
    // The usual budget is 10K tokens here, and a line takes about eleven. A host grants 18K, and a request 20K.
    for (lines, budget, stays_whole) in [(1_400, None, true), (3_000, None, false), (1_400, Some(10_000), false)] {
        let unread = [call("last", json!({})), result("last", &filler(900, lines))];
        let history = [task(100), unread.to_vec()].concat();
        let mut settings = in_window(40_000);
        settings.budget = budget;
        settings.result_cap = None;
        let prepared = prepare(&engine(), request("s", &history, settings.clone())).await;
        assert!(prepared.report.compacted && prepared.report.tokens_after <= prepared.report.budget);
        assert_eq!(sent(&prepared).ends_with(&unread), stays_whole, "{lines} lines");
        assert_eq!(prepared.report.budget > 10_000, stays_whole);

        let for_host = for_host(&engine(), Format::Chat, &history, &settings).await;
        assert_eq!(for_host.kept.contains(&(history.len() - 1)), stays_whole, "{lines} lines");
    }
}
