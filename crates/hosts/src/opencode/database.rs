//! opencode's `opencode.db`. Each session becomes the JSON that `opencode export` prints.

use std::collections::HashMap;

use serde_json::{Value, json};
use throughline_core::{Error, ErrorKind, Result, Transcript, raw_json::Object};

use crate::{
    files::{Database, Row, Tables},
    log::{Refusal, Wire},
};

pub(super) const DATABASE: Database = Database {
    name: "opencode.db",
    tables: &[("session", "time_created, id"), ("message", "time_created, id"), ("part", "id")],
    sessions,
};

struct Session {
    id: String,
    messages: Vec<Value>,
}

fn sessions(mut tables: Tables, wire: &dyn Wire) -> Result<Vec<Transcript>> {
    let mut rows = |table: &str| tables.remove(table).unwrap_or_default();
    let mut parts: HashMap<String, Vec<Value>> = HashMap::new();
    for part in rows("part") {
        parts.entry(text(&part, "message_id")).or_default().push(data(&part)?);
    }
    let mut messages: HashMap<String, Vec<Value>> = HashMap::new();
    for message in rows("message") {
        let exported =
            json!({"info": data(&message)?, "parts": parts.remove(&text(&message, "id")).unwrap_or_default()});
        messages.entry(text(&message, "session_id")).or_default().push(exported);
    }

    let mut earlier = Vec::new();
    let mut transcripts = Vec::new();
    for row in rows("session") {
        let id = text(&row, "id");
        let session = Session { messages: messages.remove(&id).unwrap_or_default(), id };
        let parent = row.get("parent_id").map(String::as_str).or_else(|| forked_from(&session, &earlier));
        let info = json!({"id": session.id, "parentID": parent, "directory": row.get("directory")});
        let export = json!({"info": info, "messages": session.messages}).to_string();
        let refused = |Refusal(_, cause)| Error::new(ErrorKind::Input, format!("session {:?}: {cause}", session.id));
        transcripts.push(super::log::read(&Object::parse(&export).unwrap_or_default(), wire).map_err(refused)?);
        earlier.push(session);
    }
    Ok(transcripts)
}

/// A fork names no parent, but the messages that it copied keep their times.
fn forked_from<'a>(fork: &Session, earlier: &'a [Session]) -> Option<&'a str> {
    let is_copy = |(ours, theirs): &(&Value, &Value)| {
        let time = &ours["info"]["time"]["created"];
        time.is_number() && *time == theirs["info"]["time"]["created"]
    };
    let shared = |other: &Session| fork.messages.iter().zip(&other.messages).take_while(is_copy).count();
    // Of several that share as much, the oldest is the one that the others copied.
    let closest = earlier.iter().rev().max_by_key(|other| shared(other))?;
    (shared(closest) > 0).then_some(&closest.id)
}

fn text(row: &Row, column: &str) -> String {
    row.get(column).cloned().unwrap_or_default()
}

fn data(row: &Row) -> Result<Value> {
    serde_json::from_str(&text(row, "data"))
        .map_err(|_| Error::new(ErrorKind::Input, format!("the row {:?} holds no valid JSON", text(row, "id"))))
}
