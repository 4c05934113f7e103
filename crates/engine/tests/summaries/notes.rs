//! The agent's own hand-over note.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{ErrorKind, Format, Usage};
use throughline_engine::{Address, Engine, HostContext, Ingest, NoteRequest, Policy, Prepared, Request, Settings};
use throughline_store::MemoryStore;

use crate::{script::*, support::*, targets::for_host};

const NOTE: &str = "Goal: audit every table.\nRunning total: 90417 rows.\nNext: the remaining tables.";
const WINDOW: usize = 16_000;

fn with_notes() -> Settings {
    let mut settings = in_window(WINDOW);
    settings.notes = true;
    settings
}

fn address() -> Address {
    Address::session("s")
}

async fn step(engine: &Engine, history: &[Value]) -> Prepared {
    prepare(engine, request("s", history, with_notes())).await
}

/// Works until a note is asked for, and says after how many rounds.
async fn until_asked(engine: &Engine) -> (usize, NoteRequest) {
    for rounds in 40.. {
        let prepared = step(engine, &task(rounds)).await;
        assert!(!prepared.report.compacted, "no note was asked for");
        if let Some(asked) = prepared.note {
            return (rounds, asked);
        }
    }
    unreachable!()
}

async fn until_compacted(engine: &Engine, from: usize) -> (usize, Prepared) {
    for rounds in from.. {
        let prepared = step(engine, &task(rounds)).await;
        assert_eq!(prepared.note, None, "asked again after {rounds} rounds");
        if prepared.report.compacted {
            return (rounds, prepared);
        }
    }
    unreachable!()
}

#[tokio::test]
async fn it_is_asked_for_once_and_stands_in_the_next_checkpoint_before_all_that_came_after_it() {
    let store = Arc::new(MemoryStore::default());
    let engine = engine_on(store.clone());
    let (asked_at, asked) = until_asked(&engine).await;
    assert!(asked.prompt.contains("hand-over note") && asked.max_tokens <= 1_500);
    let invented = format!("{NOTE}\nEdited src/invented_file.rs.\nThe user forbade naps on Sundays.");
    assert!(engine.observe_note(&address(), &asked.id, Some(&invented), Some(Usage::new(9_000, 40))).await.unwrap());
    assert!(engine.observe_note(&address(), &asked.id, None, None).await.unwrap(), "the first answer counts");

    let other_process = engine_on(store);
    let (rounds, prepared) = until_compacted(&other_process, asked_at).await;
    assert!((2..=6).contains(&(rounds - asked_at)), "{asked_at} and {rounds}");
    let text = checkpoint(&prepared);
    assert!(text.contains(&format!("The model's own hand-over note, up to #{}.", 2 * asked_at + 1)), "{text}");
    assert!(text.contains("90417 rows") && !text.contains("invented_file") && !text.contains("naps"), "{text}");
    assert!(sent(&prepared).ends_with(&work(asked_at..rounds)));
    let report = summary_of(&prepared);
    assert!(report.is_note && report.used && report.lines_removed == 2 && report.spent.input == 9_000, "{report:?}");
    assert_eq!(sent(&step(&engine, &task(rounds)).await), sent(&prepared));
    assert!(!text_of(&exported(&engine, "s").await).contains("hand-over"));
}

#[tokio::test]
async fn it_may_have_its_own_headings_and_name_a_range_the_next_item_or_a_tool_not_yet_called() {
    let kept = [
        "Rules: never wake the owner.",
        "Done so far: crates B01-B04, and B02/B03 were short.",
        "- The sum is 311.",
        "Constraints: none",
        "**Next step:** count B05, as docs/counting.md says.",
        "- Then call file_report.",
    ];
    let invented = ["- B13 is missing.", "- See C01-C04.", "Rules:", "- Only night shifts may count."];
    let history = |rounds| {
        let system = json!({"role": "system", "content": "Follow docs/counting.md."});
        [&[system, user("Count crates B01 to B12. Never wake the owner.")], &task(rounds)[1..]].concat()
    };
    let engine = engine();
    for rounds in 40.. {
        let mut request = request("s", &history(rounds), with_notes());
        let tools = json!([{"type": "function", "function": {"name": "file_report"}}]);
        request.transcript.preamble.tools = Some(tools.to_string());
        let prepared = prepare(&engine, request).await;
        if let Some(asked) = &prepared.note {
            let note = [&kept[..], &invented].concat().join("\n");
            engine.observe_note(&address(), &asked.id, Some(&note), None).await.unwrap();
        }
        if prepared.report.compacted {
            let text = checkpoint(&prepared);
            assert!(kept.iter().all(|line| text.contains(line)), "{text}");
            assert!(!["B13", "C01", "night shifts"].iter().any(|words| text.contains(words)), "{text}");
            return;
        }
    }
}

#[tokio::test]
async fn it_is_asked_for_in_time_where_one_step_takes_a_third_of_the_window() {
    let engine = engine();
    let mut history = task(0);
    let mut was_asked = false;
    for id in ["a", "b", "c", "d"] {
        let rows: Vec<String> = (0..800).map(|row| format!("{id} row {row}: fine")).collect();
        history.extend([call(id, json!({"table": id})), result(id, &rows.join("\n"))]);
        let prepared = step(&engine, &history).await;
        was_asked |= prepared.note.is_some();
        if prepared.report.compacted {
            return assert!(was_asked, "no note before step {id}");
        }
    }
    panic!("it never compacted");
}

#[tokio::test]
async fn each_compaction_has_its_own_and_goes_without_one_that_is_late_or_has_failed() {
    for fails in [false, true] {
        let engine = engine();
        let (asked_at, first) = until_asked(&engine).await;
        if fails {
            assert!(!engine.observe_note(&address(), &first.id, None, None).await.unwrap());
        }
        let (compacted_at, prepared) = until_compacted(&engine, asked_at).await;
        assert!(!checkpoint(&prepared).contains("hand-over") && summary_of(&prepared).failure.is_some());

        engine.observe_note(&address(), &first.id, Some(NOTE), None).await.unwrap();
        let mut asked = 0;
        for rounds in compacted_at + 1.. {
            let prepared = step(&engine, &task(rounds)).await;
            asked += usize::from(prepared.note.is_some());
            assert!(!checkpoint(&prepared).contains("90417"));
            if prepared.report.compacted {
                break;
            }
        }
        assert_eq!(asked, 1);
    }
}

#[tokio::test]
async fn one_that_tells_of_a_message_that_was_changed_is_left_out() {
    let engine = engine();
    let (asked_at, asked) = until_asked(&engine).await;
    engine.observe_note(&address(), &asked.id, Some(NOTE), None).await.unwrap();
    let mut history = task(asked_at + 8);
    history[2 * asked_at]["content"] = "another result".into();
    let prepared = step(&engine, &history).await;
    assert!(prepared.report.compacted && !checkpoint(&prepared).contains("90417"));
}

#[tokio::test]
async fn a_session_that_was_forgotten_takes_no_answer() {
    let engine = engine();
    let (_, asked) = until_asked(&engine).await;
    engine.forget(&address()).await.unwrap();
    until_asked(&engine).await;
    let refusal = engine.observe_note(&address(), &asked.id, Some(NOTE), None).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn none_is_asked_for_where_it_is_off_could_not_be_used_or_could_have_an_effect() {
    let (rounds, _) = until_asked(&engine()).await;
    let changes: [fn(&mut Request); 4] = [
        |request| request.settings.notes = false,
        |request| request.settings.policy = Policy::Tail,
        |request| request.dry_run = true,
        |request| request.transcript.preamble.tools = Some(json!([{"type": "web_search"}]).to_string()),
    ];
    for (at, change) in changes.into_iter().enumerate() {
        let mut request = request("s", &task(rounds), with_notes());
        change(&mut request);
        assert_eq!(prepare(&engine(), request).await.note, None, "change {at}");
    }
}

#[tokio::test]
async fn it_spares_the_summarizer_its_call() {
    let (engine, model) = Scripted::saying(ACCOUNT).on(engine());
    let (asked_at, asked) = until_asked(&engine).await;
    engine.observe_note(&address(), &asked.id, Some(NOTE), None).await.unwrap();
    assert!(checkpoint(&until_compacted(&engine, asked_at).await.1).contains("90417") && model.seen().is_empty());
}

#[tokio::test]
async fn a_host_asks_by_itself_and_the_default_budget_grows_for_what_came_after() {
    let engine = engine();
    engine.ingest(Ingest::new(transcript(Format::Chat, &task(40)), address())).await.unwrap();
    let ask = || async { engine.ask_for_note(&address(), &HostContext::default(), &with_notes()).await.unwrap() };
    let asked = ask().await.unwrap();
    assert_eq!(ask().await, None);
    engine.observe_note(&address(), &asked.id, Some(NOTE), None).await.unwrap();

    let compaction = for_host(&engine, Format::Chat, &task(60), &with_notes()).await;
    assert!(compaction.checkpoint.contains("90417") && compaction.tokens > WINDOW / 4, "{compaction:?}");
    assert!(compaction.kept.ends_with(&Vec::from_iter(79..121)), "{:?}", compaction.kept);
}
