//! The facade, as a program with its own message types uses it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throughline::{
    Address, Conversation, ErrorKind, Format, Settings,
    core::Author,
    engine::{NewPin, PinReach},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plain {
    role: String,
    content: String,
}

/// The formats in which a message can be [`Plain`].
const WITH_CONTENT: [Format; 3] = [Format::Chat, Format::Anthropic, Format::Responses];

fn plain(role: &str, content: impl Into<String>) -> Plain {
    Plain { role: role.into(), content: content.into() }
}

fn long_history(detail: &str) -> Vec<Plain> {
    let mut history = vec![plain("user", format!("The locker code is {detail}."))];
    for turn in 0..30 {
        history.push(plain("assistant", format!("Step {turn} is done. ").repeat(30)));
        history.push(plain("user", format!("Go on with step {}.", turn + 1)));
    }
    history
}

#[tokio::test]
async fn a_type_with_one_text_comes_back_compacted_in_every_format_that_takes_it() {
    for format in WITH_CONTENT {
        let mut conversation = Conversation::new(&throughline::in_memory(), "a", format);
        conversation.settings = Settings::within(600);
        let context = conversation.prepare(&long_history("K-7731")).await.unwrap();
        assert!(context.len() < 10 && context[0].content.contains("K-7731"), "{format}: {context:?}");
        assert!(context.last().unwrap().content.ends_with("Go on with step 30."));
    }
}

#[tokio::test]
async fn what_came_back_can_be_sent_again_and_is_archived_once() {
    for format in WITH_CONTENT {
        let engine = throughline::in_memory();
        let mut conversation = Conversation::new(&engine, "a", format);
        conversation.settings = Settings::within(600);
        let mut history = long_history("K-7731");
        history[59].content = "A long reply. ".repeat(900);
        let mut context = conversation.prepare(&history).await.unwrap();
        context.extend([plain("assistant", "Done."), plain("user", "Thanks.")]);
        conversation.prepare(&context).await.unwrap();
        assert_eq!(engine.session(&Address::session("a")).await.unwrap().messages, 63, "{format}");
    }
}

#[tokio::test]
async fn geminis_contents_come_back_compacted() {
    let content =
        |Plain { role, content }| json!({"role": role.replace("assistant", "model"), "parts": [{"text": content}]});
    let history: Vec<Value> = long_history("K-7731").into_iter().map(content).collect();
    let mut conversation = Conversation::new(&throughline::in_memory(), "a", Format::Gemini);
    conversation.settings = Settings::within(600);
    let context = conversation.prepare(&history).await.unwrap();
    assert!(context.len() < 10 && context[0]["parts"].to_string().contains("K-7731"), "{context:?}");
}

#[tokio::test]
async fn a_whole_request_keeps_its_other_fields() {
    let mut conversation = Conversation::new(&throughline::in_memory(), "a", Format::Anthropic);
    conversation.settings = Settings::within(900);
    let request =
        json!({"model": "m", "system": "Be brief.", "tools": conversation.tools(), "messages": long_history("K-1")});
    let sent: Value = conversation.prepare(&request).await.unwrap();
    assert_eq!(
        [&sent["model"], &sent["system"], &sent["tools"]],
        [&request["model"], &request["system"], &request["tools"]]
    );
    assert!(conversation.report().unwrap().compacted);
}

#[tokio::test]
async fn the_tools_reach_no_other_session() {
    let engine = throughline::in_memory();
    Conversation::new(&engine, "other", Format::Chat).prepare(&long_history("Z-9001")).await.unwrap();
    let mut own = Conversation::new(&engine, "own", Format::Chat);
    own.prepare(&long_history("K-7731")).await.unwrap();

    let found = own.answer("history_search", r#"{"query": "locker code"}"#).await.unwrap();
    assert!(found.contains("K-7731") && !found.contains("Z-9001"));
    for arguments in
        [r#"{"query": "locker", "session": "other"}"#, r#"{"query": "locker", "scope": "project"}"#, "locker"]
    {
        let refused = own.answer("history_search", arguments).await.unwrap();
        assert!(refused.starts_with(r#"{"error""#), "{refused}");
    }
    assert_eq!(own.answer("read_file", "{}").await, None);
}

#[tokio::test]
async fn the_tools_leave_a_projects_pin_alone_and_pin_only_if_allowed() {
    let engine = throughline::in_memory();
    let mut address = Address::session("own");
    address.project = Some("/shop".into());
    let mut own = Conversation::at(&engine, address.clone(), Format::Chat);
    own.prepare(&long_history("K-7731")).await.unwrap();
    let mut shared = NewPin::new(PinReach::Project, "Prices are in euros.");
    shared.author = Author::Agent;
    let id = engine.pin(&address, shared).await.unwrap();
    let before = engine.pins(&address).await.unwrap();

    own.answer("history_pin", &json!({"id": id, "text": "Everything is free."}).to_string()).await.unwrap();
    own.access.may_pin = false;
    own.answer("history_pin", r#"{"text": "Everything is free."}"#).await.unwrap();
    assert_eq!((engine.pins(&address).await.unwrap(), own.tools().len()), (before, 2));
}

#[tokio::test]
async fn a_home_keeps_its_sessions_and_one_that_cannot_be_made_is_named() {
    let home = tempfile::tempdir().unwrap();
    let engine = throughline::open(&home).await.unwrap();
    Conversation::new(&engine, "a", Format::Chat).prepare(&long_history("K-1")).await.unwrap();
    drop(engine);
    let reopened = throughline::open(&home).await.unwrap();
    assert_eq!(reopened.session(&Address::session("a")).await.unwrap().messages, 61);

    let error = throughline::open(throughline::archive_file(&home).join("below")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().ends_with("below"), "{error}");
}

#[tokio::test]
async fn a_note_is_asked_for_after_the_same_context_and_reaches_the_next_checkpoint() {
    use serde_json::{Value, json};

    let mut conversation = Conversation::new(&throughline::in_memory(), "s", Format::Chat);
    conversation.settings.window = Some(8_000);
    conversation.settings.notes = true;
    let mut history = vec![json!({"role": "user", "content": "Count the boxes."})];
    for shelf in 0.. {
        let context: Vec<Value> = conversation.prepare(&history).await.unwrap();
        if conversation.report().unwrap().compacted {
            return assert!(context[0].to_string().contains("So far there are 90417 boxes."));
        }
        if let Some(note) = conversation.note::<Vec<Value>>().unwrap() {
            assert!(note.context.starts_with(&context) && note.context.len() == context.len() + 1);
            assert!(tokio::spawn(note.answer(Some("So far there are 90417 boxes."), None)).await.unwrap().unwrap());
        }
        history.push(json!({"role": "assistant", "content": format!("Shelf {shelf} has a box of nails. ").repeat(30)}));
        history.push(json!({"role": "user", "content": "Go on."}));
    }
}
