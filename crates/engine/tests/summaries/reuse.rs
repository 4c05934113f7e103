use std::sync::Arc;

use throughline_core::{RecordScope, Store, Summary};
use throughline_engine::Address;
use throughline_store::MemoryStore;

use crate::{script::*, support::*};

/// Each summary differs from the last, as a model's do.
fn fickle() -> Scripted {
    Scripted::new(|_, before| Ok(Summary::new(format!("{ACCOUNT} It was{} dull.", " very".repeat(before)))))
}

#[tokio::test]
async fn the_same_input_gives_the_same_bytes_for_one_call_even_in_another_process() {
    let store = Arc::new(MemoryStore::default());
    let (engine, model) = fickle().on(engine_on(store.clone()));
    let first = run(&engine, &task(60)).await;
    let again = run(&engine_on(store).with_summarizer(model.clone()), &task(60)).await;
    assert_eq!((sent(&first), model.seen().len()), (sent(&again), 1));
    assert!(summary_of(&again).reused && summary_of(&again).spent.requests == 0);
}

#[tokio::test]
async fn later_compactions_send_each_round_once_and_skip_none() {
    let (engine, model) = fickle().on(engine());
    let mut context = task(40);
    for step in 1..12 {
        context = [sent(&run(&engine, &context).await), work(step * 40..step * 40 + 40)].concat();
    }
    let seen = model.seen();
    let shown = seen.iter().flat_map(|request| &request.rounds).cloned().collect::<String>();
    let visible = text_of(&context[1..]);
    for table in 0..480 {
        let times = shown.matches(&format!("show table {table}\"")).count();
        assert_eq!(times + visible.matches(&format!("show table {table}\\\"")).count(), 1, "{table}");
    }
    assert!(seen.len() == 11 && seen[1].earlier.is_empty() && seen[1].background.is_some());
}

#[tokio::test]
async fn an_earlier_summary_is_rewritten_only_when_its_room_is_needed() {
    let full = |request: &throughline_core::SummaryRequest, _| {
        Ok(Summary::new(format!("{ACCOUNT}\n").repeat(request.max_tokens / 13)))
    };
    let (engine, model) = Scripted::new(full).on(engine());
    run(&engine, &task(60)).await;
    let later = run(&engine, &task(120)).await;
    let second = &model.seen()[1];
    assert!(
        second.earlier.len() == 1 && second.background.is_none() && !second.rounds.concat().contains("Audit every")
    );
    assert!(summary_of(&later).used && summary_of(&later).failure.is_none());
}

#[tokio::test]
async fn another_branch_or_focus_gets_its_own_summary() {
    let (engine, model) = fickle().on(engine());
    run(&engine, &task(60)).await;
    run(&engine, &[task(10), work(200..260)].concat()).await;
    let mut focused = within(4_000);
    focused.focus = Some("indexes".into());
    prepare(&engine, request("s", &task(60), focused)).await;
    let seen = model.seen();
    assert!(seen.iter().all(|request| request.background.is_none() && request.rounds[0].contains("Audit every")));
    assert_eq!(seen[2].focus.as_deref(), Some("indexes"));
}

#[tokio::test]
async fn a_child_session_goes_on_from_its_parents_summary() {
    let (engine, model) = fickle().on(engine());
    let context = [sent(&run(&engine, &task(60)).await), work(60..120)].concat();
    prepare(&engine, request("child", &context, within(4_000))).await;
    assert!(model.seen()[1].background.is_some());
}

#[tokio::test]
async fn a_dry_run_shows_the_summary_and_stores_nothing() {
    let store = Arc::new(MemoryStore::default());
    let (engine, model) = fickle().on(engine_on(store.clone()));
    let mut dry = request("s", &task(60), within(4_000));
    dry.dry_run = true;
    assert!(summary_of(&prepare(&engine, dry.clone()).await).used);
    assert!(store.sessions("", None).await.unwrap().is_empty() && model.seen().len() == 1);

    run(&engine, &task(2)).await;
    let before = engine.session(&Address::session("s")).await.unwrap();
    prepare(&engine, dry).await;
    assert_eq!(engine.session(&Address::session("s")).await.unwrap(), before);
    assert!(store.records(&RecordScope::Session(before.archive), "summary/").await.unwrap().is_empty());
}
