//! Reading another program's SQLite database without leaving a trace.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use futures::TryStreamExt;
use serde_json::Value;
use sqlx::{ConnectOptions, Connection, Row as _, SqliteConnection, sqlite::SqliteRow};
use throughline_core::{Error, ErrorKind, Result};

use super::row::{Columns, Row};
use crate::sqlite::options;

const ATTEMPTS: usize = 5;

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

pub(super) async fn read(path: &Path) -> Result<Vec<StoredSession>> {
    let unreadable = |why: &str| Error::new(ErrorKind::Input, format!("{}: {why}", path.display()));
    for _ in 0..ATTEMPTS {
        match read_unless_changed(path).await {
            Ok(Some(sessions)) => return Ok(sessions),
            Ok(None) => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(cause) => return Err(unreadable("cannot be read as Hermes' state.db").because(cause)),
        }
    }
    Err(unreadable("keeps changing while it is read; try again when Hermes is idle"))
}

/// Even a read-only connection would create the write-ahead log and the shared memory, and write to the latter.
async fn read_unless_changed(path: &Path) -> sqlx::Result<Option<Vec<StoredSession>>> {
    let path = &path.canonicalize()?;
    let log = beside(path, "-wal");
    let before = stamp(path)?;
    let outcome = if !log.exists() {
        read_with(path, "immutable=1").await
    } else if beside(path, "-shm").exists()
        && let Ok(sessions) = read_with(path, "readonly_shm=1").await
    {
        return Ok(Some(sessions));
    } else {
        read_copy(path, &log).await
    };
    // No lock kept a writer out.
    if stamp(path)? == before { outcome.map(Some) } else { Ok(None) }
}

/// SQLite cannot read a log without shared memory, which it may create beside a copy.
async fn read_copy(path: &Path, log: &Path) -> sqlx::Result<Vec<StoredSession>> {
    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = private.prefix("throughline").tempdir()?;
    let copy = folder.path().join("state.db");
    fs::copy(path, &copy)?;
    fs::copy(log, beside(&copy, "-wal"))?;
    read_with(&copy, "").await
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn stamp(path: &Path) -> std::io::Result<(u64, SystemTime)> {
    let metadata = path.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

async fn read_with(path: &Path, parameters: &str) -> sqlx::Result<Vec<StoredSession>> {
    let mut connection = options(path, parameters).read_only(true).connect().await?;
    let sessions = read_tables(&mut connection).await;
    connection.close().await?;
    sessions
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
