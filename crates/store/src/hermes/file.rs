//! The tables of Hermes' database.

use std::collections::HashMap;

use futures::TryStreamExt;
use serde_json::Value;
use sqlx::{Connection, Row as _, SqliteConnection, sqlite::SqliteRow};

use super::row::{Columns, Row};
use crate::foreign::Tables;

pub(super) struct StoredSession {
    pub(super) id: String,
    pub(super) parent: Option<String>,
    pub(super) model: Option<String>,
    pub(super) folder: Option<String>,
    pub(super) system_prompt: Option<String>,
    pub(super) delegated_by: Option<String>,
    pub(super) branched_from: Option<String>,
    pub(super) end_reason: Option<String>,
    pub(super) started: Option<f64>,
    pub(super) ended: Option<f64>,
    pub(super) rows: Vec<Row>,
}

/// A column that an older Hermes lacks reads as empty.
impl Columns for SqliteRow {
    fn text(&self, column: &str) -> Option<String> {
        let bytes = self.try_get_unchecked::<Option<&[u8]>, _>(column).ok()??;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    fn number(&self, column: &str) -> Option<f64> {
        self.try_get_unchecked(column).ok()?
    }
}

impl Tables for Vec<StoredSession> {
    const NAME: &str = "Hermes' state.db";

    async fn read(connection: &mut SqliteConnection) -> sqlx::Result<Self> {
        read_tables(connection).await
    }
}

async fn read_tables(connection: &mut SqliteConnection) -> sqlx::Result<Vec<StoredSession>> {
    let mut snapshot = connection.begin().await?;
    let sessions = sqlx::query("SELECT * FROM sessions ORDER BY started_at, id").fetch_all(&mut *snapshot).await?;
    let mut rows: HashMap<String, Vec<Row>> = HashMap::new();
    let mut messages = sqlx::query("SELECT * FROM messages ORDER BY id").fetch(&mut *snapshot);
    while let Some(message) = messages.try_next().await? {
        rows.entry(message.try_get("session_id")?).or_default().extend(Row::read(&message));
    }
    let session = |session: &SqliteRow| {
        let id: String = session.try_get("id")?;
        let filled = |column| session.text(column).filter(|text| !text.is_empty());
        let config: Value = serde_json::from_str(&filled("model_config").unwrap_or_default()).unwrap_or_default();
        Ok(StoredSession {
            rows: rows.remove(&id).unwrap_or_default(),
            id,
            parent: filled("parent_session_id"),
            model: filled("model"),
            folder: filled("cwd").or_else(|| filled("git_repo_root")),
            system_prompt: filled("system_prompt"),
            delegated_by: config["_delegate_from"].as_str().map(String::from),
            branched_from: config["_branched_from"].as_str().map(String::from),
            end_reason: filled("end_reason"),
            started: session.number("started_at"),
            ended: session.number("ended_at"),
        })
    };
    sessions.iter().map(session).collect()
}
