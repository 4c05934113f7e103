//! Reading another program's SQLite database without leaving a trace.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sqlx::{ConnectOptions, Connection, SqliteConnection};
use throughline_core::{Error, ErrorKind, Result};

use crate::sqlite::options;

const ATTEMPTS: usize = 5;

/// What is wanted of one program's database.
pub(crate) trait Tables: Sized {
    /// What an error calls the database.
    const NAME: &str;

    fn read(connection: &mut SqliteConnection) -> impl Future<Output = sqlx::Result<Self>> + Send;
}

pub(crate) async fn read<T: Tables>(path: &Path) -> Result<T> {
    let unreadable = |why: &str| Error::new(ErrorKind::Input, format!("{}: {why}", path.display()));
    for _ in 0..ATTEMPTS {
        match read_unless_changed(path).await {
            Ok(Some(tables)) => return Ok(tables),
            Ok(None) => tokio::time::sleep(Duration::from_millis(50)).await,
            Err(cause) => return Err(unreadable(&format!("cannot be read as {}", T::NAME)).because(cause)),
        }
    }
    Err(unreadable("keeps changing while it is read; try again when the agent is idle"))
}

/// Even a read-only connection would create the write-ahead log and the shared memory, and write to the latter.
async fn read_unless_changed<T: Tables>(path: &Path) -> sqlx::Result<Option<T>> {
    let path = &path.canonicalize()?;
    let log = beside(path, "-wal");
    let before = stamp(path)?;
    let outcome = if !log.exists() {
        read_with(path, "immutable=1").await
    } else if beside(path, "-shm").exists()
        && let Ok(tables) = read_with(path, "readonly_shm=1").await
    {
        return Ok(Some(tables));
    } else {
        read_copy(path, &log).await
    };
    // No lock kept a writer out.
    if stamp(path)? == before { outcome.map(Some) } else { Ok(None) }
}

/// SQLite cannot read a log without shared memory, which it may create beside a copy.
async fn read_copy<T: Tables>(path: &Path, log: &Path) -> sqlx::Result<T> {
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

async fn read_with<T: Tables>(path: &Path, parameters: &str) -> sqlx::Result<T> {
    let mut connection = options(path, parameters).read_only(true).connect().await?;
    let tables = T::read(&mut connection).await;
    connection.close().await?;
    tables
}
