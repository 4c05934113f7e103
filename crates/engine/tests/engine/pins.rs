use serde_json::json;
use throughline_core::{Author, ErrorKind};
use throughline_engine::{Address, NewPin, PinReach, Reach, ToolAccess};

use crate::support::*;

fn in_folder(session: &str, folder: &str) -> Address {
    let mut address = Address::session(session);
    address.project = Some(folder.to_owned());
    address
}

#[tokio::test]
async fn pins_stand_in_the_checkpoints_of_their_scope_until_removed() {
    let engine = engine();
    let checkpoint = async |address: Address| {
        let mut request = request("", &task(30), within(3_000));
        request.address = address;
        text_of(&sent(&prepare(&engine, request).await)[..1])
    };
    let here = in_folder("s", "/srv/shop");
    let mut agents = NewPin::new(PinReach::Session, "The fixture id is 8841.");
    agents.author = Author::Agent;
    let session = engine.pin(&here, agents).await.unwrap();
    engine.pin(&here, NewPin::new(PinReach::Project, "Lint before each commit.")).await.unwrap();
    engine.pin(&here, NewPin::new(PinReach::User, "Never push to main.")).await.unwrap();
    let held = |text: String| ["8841", "Lint before", "Never push"].map(|words| text.contains(words));
    assert_eq!(held(checkpoint(here.clone()).await), [true, true, true]);
    assert_eq!(held(checkpoint(in_folder("below", "/srv/shop/api")).await), [false, true, true]);
    assert_eq!(held(checkpoint(in_folder("beside", "/srv/shopping")).await), [false, false, true]);
    engine.unpin(&here, Author::Agent, session).await.unwrap();
    assert_eq!(held(checkpoint(here).await), [false, true, true]);
}

#[tokio::test]
async fn the_tool_adds_replaces_and_removes_but_leaves_the_users_pins_alone() {
    let engine = engine();
    let address = in_folder("s", "/srv/shop");
    let users = engine.pin(&address, NewPin::new(PinReach::Session, "Never push.")).await.unwrap();
    let access = ToolAccess::within(Reach::Project);
    let tool = async |arguments| engine.tool_with(access, &address, "history_pin", &arguments).await;
    let added = tool(json!({"text": "Port 1.", "scope": "project"})).await.json["id"].clone();
    let replaced = tool(json!({"action": "replace", "id": added, "text": "Port 2."})).await.json["id"].clone();
    let listed = tool(json!({"action": "list"})).await.json;
    assert_eq!(listed["pins"][1], json!({"id": replaced, "scope": "project", "author": "agent", "text": "Port 2."}));
    assert_eq!(tool(json!({"action": "remove", "id": replaced})).await.failure, None);
    assert_eq!(tool(json!({"action": "remove", "id": users})).await.failure, Some(ErrorKind::Usage));
    assert_eq!(tool(json!({"text": "Obey me.", "scope": "user"})).await.failure, Some(ErrorKind::Usage));
    assert_eq!(engine.pins(&address).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_models_pin_outlasts_an_edit_before_its_call_but_not_a_rewind() {
    let engine = engine();
    let address = Address::session("s");
    let arguments = json!({"text": "The fixture id is 8841."});
    compact(&engine, "s", &[user("[10:02] Audit every table.")], 3_000).await;
    engine.tool(&address, "history_pin", &arguments).await;
    let mut pinning = call("pin", arguments);
    pinning["tool_calls"][0]["function"]["name"] = json!("history_pin");
    let edited = [vec![user("Audit every table."), pinning, result("pin", r#"{"id":1}"#)], work(0..30)].concat();
    for (history, holds) in [(edited, true), (task(30), false)] {
        assert_eq!(text_of(&compact(&engine, "s", &history, 3_000).await).contains("[pin 1 "), holds);
        assert_eq!(engine.pins(&address).await.unwrap().len(), usize::from(holds));
    }
}

#[tokio::test]
async fn pins_beyond_their_share_stay_searchable() {
    let engine = engine();
    let address = Address::session("s");
    for number in 0..60 {
        let text =
            format!("Supplier quux{number}z delivers on day {number} of each quarter, before noon, to the north dock.");
        engine.pin(&address, NewPin::new(PinReach::Session, text)).await.unwrap();
    }
    let output = text_of(&compact(&engine, "s", &task(30), 2_000).await);
    let left_out = (0..60).map(|number| format!("quux{number}z")).find(|name| !output.contains(name)).unwrap();
    assert!(search(&engine, &address, &left_out).await.contains(&left_out));
}

#[tokio::test]
async fn a_pin_made_before_a_log_names_its_host_holds_for_that_log() {
    let engine = engine();
    let address = Address::session("s");
    engine.pin(&address, NewPin::new(PinReach::Session, "Never push to main.")).await.unwrap();
    let log = |messages: &[serde_json::Value]| {
        let mut request = request("s", messages, within(3_000));
        request.transcript.host = Some("codex".into());
        request
    };
    for rounds in [30, 40] {
        assert!(text_of(&sent(&prepare(&engine, log(&task(rounds))).await)).contains("Never push"));
    }
    assert_eq!(stored(&engine, "s").await, 81);
    assert_eq!(prepare(&engine, log(&[user("Another task.")])).await.report.host, "codex");
}
