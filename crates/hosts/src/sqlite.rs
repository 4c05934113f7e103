//! Reading an agent's SQLite database without leaving a trace.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use futures::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Connection, Row as _,
    sqlite::{SqliteConnectOptions, SqliteRow},
};
use throughline_core::{Error, ErrorKind, Result, Transcript};

use crate::{
    files::{Database, Row, Tables},
    log::Wire,
};

const ATTEMPTS: usize = 5;

/// What a database holds.
struct Contents {
    host: &'static str,
    database: &'static Database,
    tables: Tables,
}

/// Every session in the database of Hermes or opencode, parents before children.
///
/// It works while the agent has the database open, and never changes it or creates a file beside it.
pub async fn read(path: &Path, wire: &dyn Wire) -> Result<Vec<Transcript>> {
    let unreadable = |why: &str| Error::new(ErrorKind::Input, format!("{}: {why}", path.display()));
    for _ in 0..ATTEMPTS {
        match read_unless_changed(path).await {
            Ok(Some(Contents { host, database, tables })) => {
                let mut sessions = (database.sessions)(tables, wire)?;
                sessions.iter_mut().for_each(|session| session.host = Some(host.to_owned()));
                return Ok(sessions);
            }
            Ok(None) => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(cause) => return Err(unreadable("cannot be read as the database of Hermes or opencode").because(cause)),
        }
    }
    Err(unreadable("keeps changing while it is read; try again when the agent is idle"))
}

/// Even a read-only connection would create the write-ahead log and the shared memory, and write to the latter.
async fn read_unless_changed(path: &Path) -> sqlx::Result<Option<Contents>> {
    let path = &path.canonicalize()?;
    let log = beside(path, "-wal");
    let before = stamp(path)?;
    let outcome = if !log.exists() {
        read_with(path, "immutable=1").await
    } else if beside(path, "-shm").exists()
        && let Ok(contents) = read_with(path, "readonly_shm=1").await
    {
        return Ok(Some(contents));
    } else {
        read_copy(path, &log).await
    };
    // No lock kept a writer out.
    if stamp(path)? == before { outcome.map(Some) } else { Ok(None) }
}

/// SQLite cannot read a log without shared memory, which it may create beside a copy.
async fn read_copy(path: &Path, log: &Path) -> sqlx::Result<Contents> {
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

async fn read_with(path: &Path, parameters: &str) -> sqlx::Result<Contents> {
    // A URI can hold any path: one that is not UTF-8, or has `?` or `%` in it.
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let options = SqliteConnectOptions::new().filename(format!("file:{escaped}?{parameters}")).read_only(true);
    let mut connection = options.disable_statement_logging().connect().await?;
    let contents = contents(&mut connection).await;
    connection.close().await?;
    contents
}

async fn contents(connection: &mut sqlx::SqliteConnection) -> sqlx::Result<Contents> {
    let mut snapshot = connection.begin().await?;
    let names: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_master").fetch_all(&mut *snapshot).await?;
    for host in crate::ALL {
        let Some(database) = &host.files.database else { continue };
        if database.tables.iter().all(|(table, _)| names.iter().any(|name| name == table)) {
            let mut tables = Tables::new();
            for &(table, order) in database.tables {
                let query = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table} ORDER BY {order}")));
                tables.insert(table, query.fetch(&mut *snapshot).map_ok(|row| columns(&row)).try_collect().await?);
            }
            return Ok(Contents { host: host.name, database, tables });
        }
    }
    Err(std::io::Error::other("it has other tables").into())
}

fn columns(row: &SqliteRow) -> Row {
    // SQLite's own text of a time would lose its microseconds.
    let text = |at: usize| match row.try_get::<Option<f64>, _>(at) {
        Ok(number) => number.map(|number| number.to_string()),
        Err(_) => row.try_get_unchecked::<&[u8], _>(at).ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
    };
    row.columns().iter().filter_map(|column| Some((column.name().to_owned(), text(column.ordinal())?))).collect()
}
