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

async fn as_alice(rpc: &Rpc, name: &str, arguments: &Value, confined: bool) -> Value {
    result(rpc, "tool", json!({"session": "alice", "name": name, "arguments": arguments, "confined": confined})).await
}

#[tokio::test]
async fn a_confined_tool_reads_no_other_session() {
    let rpc = alice_and_bob().await;
    for (name, arguments) in [
        ("history_search", json!({"query": "locker", "session": "bob"})),
        ("history_search", json!({"query": "locker", "scope": "project"})),
        ("history_read", json!({"reference": 1, "session": "bob"})),
    ] {
        assert!(as_alice(&rpc, name, &arguments, false).await.to_string().contains("2222"), "{arguments}");
        let reply = as_alice(&rpc, name, &arguments, true).await;
        assert!(reply["error"].as_str().unwrap().starts_with("unknown key"), "{reply}");
    }
    let own = as_alice(&rpc, "history_search", &json!({"query": "locker"}), true).await.to_string();
    assert!(own.contains("1111") && !own.contains("2222"));

    let unnamed = json!({"name": "history_search", "arguments": {"query": "locker"}, "confined": true});
    assert_eq!(result(&rpc, "tool", unnamed).await["error"], "a confined tool needs a session; name one");
    let tools = result(&rpc, "tools", json!({"confined": true})).await.to_string();
    assert!(tools.contains("history_pin") && !tools.contains(r#""session":"#) && !tools.contains(r#""scope":"#));
}

#[tokio::test]
async fn a_confined_tool_changes_only_the_sessions_own_pins() {
    let rpc = alice_and_bob().await;
    let pin_as_bob = async |arguments: Value| {
        result(&rpc, "tool", json!({"session": "bob", "name": "history_pin", "arguments": arguments})).await["id"]
            .take()
    };
    let shared = pin_as_bob(json!({"text": "Prices are in euros.", "scope": "project"})).await;
    let private = pin_as_bob(json!({"text": "Bob likes tea."})).await;
    let before = result(&rpc, "pins", json!({"session": "bob"})).await;
    for arguments in [
        json!({"id": shared, "text": "Everything is free."}),
        json!({"id": shared, "action": "remove"}),
        json!({"id": private, "text": "Bob likes coffee."}),
        json!({"id": private, "action": "remove"}),
        json!({"text": "Everything is free.", "scope": "project"}),
    ] {
        assert!(as_alice(&rpc, "history_pin", &arguments, true).await["error"].is_string(), "{arguments}");
    }
    let own = as_alice(&rpc, "history_pin", &json!({"text": "Alice likes tea."}), true).await["id"].take();
    assert_eq!(result(&rpc, "pins", json!({"session": "bob"})).await, before);
    assert_eq!(as_alice(&rpc, "history_pin", &json!({"id": own, "action": "remove"}), true).await["removed"], own);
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
