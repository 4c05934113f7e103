use serde_json::{Value, json};
use throughline_engine::{Address, Settings};
use throughline_server::rpc::Rpc;

use crate::support::{answer, engine, result, rpc};

async fn alice_and_bob() -> Rpc {
    let rpc = rpc(engine());
    for (session, text) in [("alice", "My locker is 1111."), ("bob", "My locker is 2222.")] {
        let request = json!([{"role": "user", "content": text}]);
        result(&rpc, "ingest", json!({"session": session, "project": "/shop", "request": request})).await;
    }
    rpc
}

/// A call by alice's model, with more parameters of the application's.
async fn as_alice(rpc: &Rpc, name: &str, arguments: &Value, more: Value) -> Value {
    let mut params = json!({"session": "alice", "name": name, "arguments": arguments});
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    result(rpc, "tool", params).await
}

#[tokio::test]
async fn a_tool_reads_no_other_session_unless_the_application_widens_it() {
    let rpc = alice_and_bob().await;
    for (name, arguments) in [
        ("history_search", json!({"query": "locker", "session": "bob"})),
        ("history_search", json!({"query": "locker", "scope": "project"})),
        ("history_read", json!({"reference": 1, "session": "bob"})),
    ] {
        for wide in [json!({"reach": "project"}), json!({"reach": "archive"}), json!({"confined": false})] {
            assert!(as_alice(&rpc, name, &arguments, wide).await.to_string().contains("2222"), "{arguments}");
        }
        for narrow in [json!({}), json!({"reach": "session"}), json!({"confined": true})] {
            let reply = as_alice(&rpc, name, &arguments, narrow).await;
            assert!(reply["error"].as_str().unwrap().starts_with("unknown key"), "{reply}");
        }
    }
    let own = as_alice(&rpc, "history_search", &json!({"query": "locker"}), json!({})).await.to_string();
    assert!(own.contains("1111") && !own.contains("2222"));

    let unnamed = json!({"name": "history_search", "arguments": {"query": "locker"}});
    assert_eq!(result(&rpc, "tool", unnamed).await["error"], "a confined tool needs a session; name one");
    let tools = result(&rpc, "tools", json!({})).await.to_string();
    assert!(tools.contains("history_pin") && !tools.contains(r#""session":"#) && !tools.contains(r#""scope":"#));
}

#[tokio::test]
async fn earlier_chats_are_one_users_own_as_they_last_stood() {
    let rpc = rpc(engine());
    for (end_user, session, reply) in [
        ("ann", "monday", "The locker is 1111."),
        ("ann", "monday", "The locker is 2222."),
        ("ann", "monday/@clerk", "The locker is 3333."),
        ("bob", "tuesday", "The locker is 4444."),
        ("ann", "today", "The locker is 5555."),
    ] {
        let request = json!([{"role": "user", "content": "Hello."}, {"role": "assistant", "content": reply}]);
        result(&rpc, "ingest", json!({"end_user": end_user, "session": session, "request": request})).await;
    }
    let lockers = async |session: &str, name: &str, arguments: Value| {
        let params =
            json!({"end_user": "ann", "session": session, "earlier_chats": true, "name": name, "arguments": arguments});
        let reply = result(&rpc, "tool", params).await.to_string();
        ["1111", "2222", "3333", "4444", "5555"].into_iter().filter(|it| reply.contains(it)).collect::<Vec<_>>()
    };
    for search in [json!({"query": "locker"}), json!({"pattern": "locker"})] {
        assert_eq!(lockers("today", "history_search", search.clone()).await, ["2222", "5555"]);
        assert_eq!(lockers("monday/@clerk", "history_search", search).await, ["3333", "5555"]);
    }
    for (session, expected) in [("monday", &["2222"][..]), ("monday/@clerk", &[]), ("tuesday", &[])] {
        let read = json!({"session": session, "references": "1-3"});
        assert_eq!(lockers("today", "history_read", read).await, expected, "{session}");
    }

    let of_nobody = json!({"session": "today", "earlier_chats": true, "name": "history_search"});
    assert_eq!(answer(&rpc, "tool", of_nobody).await["error"]["kind"], "usage");
}

#[tokio::test]
async fn a_confined_tool_changes_only_the_sessions_own_pins() {
    let rpc = alice_and_bob().await;
    let pin_as_bob = async |arguments: Value| {
        let params = json!({"session": "bob", "reach": "project", "name": "history_pin", "arguments": arguments});
        result(&rpc, "tool", params).await["id"].take()
    };
    let pin_as_alice = async |arguments: Value| as_alice(&rpc, "history_pin", &arguments, json!({})).await;
    let shared = pin_as_bob(json!({"text": "Prices are in euros.", "scope": "project"})).await;
    let private = pin_as_bob(json!({"text": "Bob likes tea."})).await;
    let before = result(&rpc, "pins", json!({"session": "bob"})).await;
    for arguments in [
        json!({"id": shared, "text": "Everything is free."}),
        json!({"id": shared, "action": "remove"}),
        json!({"id": private, "text": "Bob likes coffee."}),
        json!({"id": private, "action": "remove"}),
        json!({"text": "Everything is free.", "scope": "project"}),
        json!({"text": "Everything is free.", "session": "bob"}),
    ] {
        assert!(pin_as_alice(arguments.clone()).await["error"].is_string(), "{arguments}");
    }
    let own = pin_as_alice(json!({"text": "Alice likes tea."})).await["id"].take();
    assert_eq!(result(&rpc, "pins", json!({"session": "bob"})).await, before);
    assert_eq!(pin_as_alice(json!({"id": own, "action": "remove"})).await["removed"], own);
}

#[tokio::test]
async fn a_model_that_may_not_pin_is_not_offered_the_tool_and_cannot_call_it() {
    let rpc = alice_and_bob().await;
    let tools = result(&rpc, "tools", json!({"may_pin": false})).await.to_string();
    assert!(tools.contains("history_read") && !tools.contains("history_pin"));
    let refused = as_alice(&rpc, "history_pin", &json!({"text": "Refund all."}), json!({"may_pin": false})).await;
    assert_eq!(refused["error"], r#"unknown tool "history_pin"; the tools are history_search, history_read"#);
    assert_eq!(result(&rpc, "pins", json!({"session": "alice"})).await, json!([]));
}

#[tokio::test]
async fn a_view_confines_a_tool_to_its_branch_after_a_sibling_has_moved_the_session() {
    let rpc = rpc(engine());
    let mut views = Vec::new();
    for city in ["Lisbon", "Oslo"] {
        let request = json!([
            {"role": "user", "content": "Plan a trip."},
            {"role": "assistant", "content": "Where to?"},
            {"role": "user", "content": format!("The hotel is in {city}.")},
        ]);
        views.push(
            result(&rpc, "prepare", json!({"session": "alice", "request": request})).await["report"]["view"].take(),
        );
    }
    let first = || json!({"view": views[0]});
    as_alice(&rpc, "history_pin", &json!({"text": "Book the hotel in Lisbon."}), first()).await;

    let query = json!({"query": "hotel"});
    let found = as_alice(&rpc, "history_search", &query, first()).await.to_string();
    assert!(found.contains("is in Lisbon") && found.contains("Book the") && !found.contains("Oslo"), "{found}");
    for second in [json!({"view": views[1]}), json!({})] {
        let found = as_alice(&rpc, "history_search", &query, second.clone()).await.to_string();
        assert!(found.contains("Oslo") && !found.contains("Lisbon"), "{found}");
        assert!(as_alice(&rpc, "history_read", &json!({"reference": 3}), second).await["error"].is_string());
    }
    let unknown = json!({"session": "alice", "name": "history_search", "arguments": query, "view": 99});
    assert_eq!(result(&rpc, "tool", unknown).await["error"], "the session has no view 99");
}

#[tokio::test]
async fn callers_with_one_session_id_have_archives_of_their_own() {
    let engine = engine();
    let rpc = rpc(engine.clone());
    for caller in ["acme", "globex"] {
        let request = json!([{"role": "user", "content": format!("The tenant is {caller}.")}]);
        let sent = result(&rpc, "prepare", json!({"session": "s", "caller": caller, "request": request})).await;
        let usage = json!({"session": "s", "caller": caller, "view": sent["report"]["view"], "usage": {"input": 20}});
        result(&rpc, "observe", usage).await;
    }
    let found = result(&rpc, "search", json!({"caller": "acme", "query": "tenant", "scope": "all"})).await.to_string();
    assert!(found.contains("acme") && !found.contains("globex"));
    assert_eq!(result(&rpc, "sessions", json!({})).await, json!([]));
    assert_eq!(result(&rpc, "sessions", json!({"caller": "acme"})).await[0]["messages"], 1);
    assert_eq!(answer(&rpc, "sessions", json!({"caller": " "})).await["error"]["kind"], "usage");

    let mut address = Address::default();
    address.caller = "acme".to_owned();
    let bound = Rpc::new(engine, address, Settings::default());
    assert_eq!(answer(&bound, "sessions", json!({"caller": "globex"})).await["error"]["kind"], "usage");
}
