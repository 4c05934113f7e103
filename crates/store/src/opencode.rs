//! Reads opencode's `opencode.db`.

use std::{collections::HashMap, path::Path};

use futures::TryStreamExt;
use serde_json::{Value, json};
use sqlx::{Connection, Row, SqliteConnection, sqlite::SqliteRow};
use throughline_core::Result;

use crate::foreign::{self, Tables};

struct Session {
    id: String,
    parent: Option<String>,
    folder: String,
    messages: Vec<Value>,
}

/// The oldest first. `None` for the database of another program.
struct Sessions(Option<Vec<Session>>);

/// Every session as the JSON that `opencode export` prints, parents before children. `None` if the database is not
/// opencode's.
///
/// It works while opencode has the database open, and never changes it or creates a file beside it.
pub async fn read_sessions(path: &Path) -> Result<Option<Vec<String>>> {
    let Sessions(Some(sessions)) = foreign::read(path).await? else { return Ok(None) };
    let export = |(at, session): (usize, &Session)| {
        let parent = session.parent.as_deref().or_else(|| forked_from(session, &sessions[..at]));
        let info = json!({"id": session.id, "parentID": parent, "directory": session.folder});
        json!({"info": info, "messages": session.messages}).to_string()
    };
    Ok(Some(sessions.iter().enumerate().map(export).collect()))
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

fn data(row: &SqliteRow) -> sqlx::Result<Value> {
    serde_json::from_str(row.try_get("data")?).map_err(|cause| sqlx::Error::Decode(cause.into()))
}

impl Tables for Sessions {
    const NAME: &str = "the database of Hermes or opencode";

    async fn read(connection: &mut SqliteConnection) -> sqlx::Result<Self> {
        let mut snapshot = connection.begin().await?;
        let ours = "SELECT count(*) FROM sqlite_master WHERE name IN ('session', 'message', 'part')";
        if sqlx::query_scalar::<_, i64>(ours).fetch_one(&mut *snapshot).await? < 3 {
            return Ok(Self(None));
        }

        let mut parts: HashMap<String, Vec<Value>> = HashMap::new();
        let mut rows = sqlx::query("SELECT message_id, data FROM part ORDER BY id").fetch(&mut *snapshot);
        while let Some(row) = rows.try_next().await? {
            parts.entry(row.try_get("message_id")?).or_default().push(data(&row)?);
        }
        drop(rows);

        let mut messages: HashMap<String, Vec<Value>> = HashMap::new();
        let in_order = "SELECT id, session_id, data FROM message ORDER BY time_created, id";
        for row in sqlx::query(in_order).fetch_all(&mut *snapshot).await? {
            let parts = parts.remove(row.try_get::<&str, _>("id")?).unwrap_or_default();
            messages.entry(row.try_get("session_id")?).or_default().push(json!({"info": data(&row)?, "parts": parts}));
        }

        let mut sessions = Vec::new();
        let in_order = "SELECT id, parent_id, directory FROM session ORDER BY time_created, id";
        for row in sqlx::query(in_order).fetch_all(&mut *snapshot).await? {
            let id: String = row.try_get("id")?;
            let messages = messages.remove(&id).unwrap_or_default();
            sessions.push(Session {
                id,
                parent: row.try_get("parent_id")?,
                folder: row.try_get("directory")?,
                messages,
            });
        }
        Ok(Self(Some(sessions)))
    }
}
