//! Sessions that go on from others, and forgetting.

use std::{sync::Arc, time::Duration};

use throughline_core::{ErrorKind, Reference};
use throughline_engine::{Address, Reach, Search};
use throughline_store::MemoryStore;

use crate::support::*;

#[tokio::test]
async fn a_child_goes_on_from_its_parents_checkpoint_and_stores_nothing_twice() {
    for parent in [Some("parent".to_owned()), None] {
        let engine = engine();
        let output = compact(&engine, "parent", &task(30), 2_000).await;
        let mut switched = request("child", &[output, work(30..60)].concat(), within(2_000));
        switched.address.parent = parent;
        assert!(prepare(&engine, switched).await.report.notes.is_empty());
        assert_eq!((stored(&engine, "parent").await, stored(&engine, "child").await), (61, 60));
        assert_eq!(exported(&engine, "child").await, task(60));
        assert_eq!(engine.read(&Address::session("child"), Reference(3), 0).await.unwrap().text, filler(0, 22));
    }
}

#[tokio::test]
async fn a_subagent_searches_its_parent_but_keeps_its_own_history() {
    let engine = engine();
    compact(&engine, "parent", &[user("The vault is called juniper."), assistant("Noted.")], 2_000).await;
    let mut delegated = request("child", &[user("List the tables.")], within(2_000));
    delegated.address.parent = Some("parent".into());
    prepare(&engine, delegated).await;
    assert_eq!(exported(&engine, "child").await, [user("List the tables.")]);
    assert!(search(&engine, &Address::session("child"), "vault").await.contains("juniper"));
    assert!(!search(&engine, &Address::session("parent"), "tables").await.contains("List"));
}

#[tokio::test]
async fn forgetting_is_at_once_visible_to_another_engine_and_spares_a_childs_own_messages() {
    let store = Arc::new(MemoryStore::default());
    let one = engine_on(store.clone());
    let other = engine_on(store);
    let history = [vec![user("The vault is called juniper."), assistant("Noted.")], task(30)].concat();
    let output = compact(&one, "parent", &history, 2_000).await;
    compact(&one, "child", &[output, vec![user("Only the child has this.")]].concat(), 2_500).await;
    let mut everywhere = Search::new("juniper");
    everywhere.reach = Reach::Archive;
    assert_eq!(one.search(&Address::default(), &everywhere).await.unwrap().hits.len(), 1);

    other.forget(&Address::session("parent")).await.unwrap();
    assert!(one.search(&Address::default(), &everywhere).await.unwrap().hits.is_empty());
    assert_eq!(one.export(&Address::session("parent"), None).await.unwrap_err().kind(), ErrorKind::NoSession);
    assert_eq!(exported(&one, "child").await, [user("Only the child has this.")]);
    compact(&one, "parent", &task(1), 2_000).await;
    assert_eq!(exported(&one, "parent").await, task(1));
}

#[tokio::test]
async fn forgetting_by_age_spares_what_a_live_session_inherits() {
    let engine = engine();
    for (session, parent, time) in
        [("old", None, Some(1_000)), ("parent", None, Some(1_000)), ("child", Some("parent"), None)]
    {
        let mut request = request(session, &[user(session)], within(2_000));
        request.address.parent = parent.map(str::to_owned);
        request.time = time;
        prepare(&engine, request).await;
    }
    let forgotten = engine.forget_older(&Address::default(), Duration::from_secs(3_600)).await.unwrap();
    assert_eq!(forgotten.iter().map(|key| key.id.as_str()).collect::<Vec<_>>(), ["old"]);
}

#[tokio::test]
async fn forgetting_a_hosts_sessions_spares_what_another_hosts_inherits() {
    let engine = engine();
    let mut child = request("child", &compact(&engine, "parent", &task(30), 2_000).await, within(2_000));
    child.address.host = Some("other".into());
    prepare(&engine, child).await;
    assert_eq!(engine.forget_older(&Address::default().on_host("default"), Duration::ZERO).await.unwrap(), []);
    assert_eq!(exported(&engine, "child").await, task(30));
}
