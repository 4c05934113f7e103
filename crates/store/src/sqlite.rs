use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use async_trait::async_trait;
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};
use throughline_core::{Error, ErrorKind, Result};

use crate::sql::{
    backend::{Backend, Dialect, FailureKind},
    database::Database,
    impl_store,
    wire::{Connection, Wire},
};

const DIALECT: Dialect = Dialect {
    begin_read: "BEGIN",
    begin_write: "BEGIN IMMEDIATE",
    begin_sole_write: "BEGIN IMMEDIATE",
    count_version_tables: "SELECT count(*) FROM sqlite_schema WHERE name = 'throughline_version'",
    // Small pages keep a small archive small. The closing read takes the shared lock that `connect_alone` looks for.
    prepare: Some("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA schema_version"),
    schema_words: &[],
    migrations: ["", ""],
    size: "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    vacuum: "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
    count_faults: Some("SELECT count(*) FROM pragma_quick_check WHERE quick_check <> 'ok'"),
    // TRUNCATE holds the write lock while it waits for readers, so it waits only briefly. PASSIVE does most of its work
    // without that lock.
    empty_log: Some("PRAGMA busy_timeout = 30; PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)"),
    after_empty_log: "PRAGMA busy_timeout = 60000",
    connections: 4,
    server_timeout: None,
    patience: Duration::from_secs(60),
};

const SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 1048576; \
    PRAGMA secure_delete = ON; PRAGMA schema_version";

/// How to read a database beside which no file can be written. With a log, its index must stay in our own memory.
const WITHOUT_LOG: (&str, &str) = ("immutable=1", "PRAGMA schema_version");
const WITH_LOG: (&str, &str) = (
    if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" },
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version",
);

/// The archive in one SQLite file, which several processes on one machine can share.
#[derive(Debug)]
pub struct SqliteStore(Database);

impl SqliteStore {
    /// Opens the file, or creates it and its folders, private to the user. It waits while another process runs
    /// [`maintain`](throughline_core::Store::maintain).
    pub async fn open(path: &Path) -> Result<Self> {
        open(path).await?.migrated().await.map(Self)
    }

    /// The same as [`open`](Self::open) where that works. On a full or read-only disk it gives a store that only reads.
    /// That one takes no locks, so keep it only for a moment: it does not see what others write meanwhile.
    pub async fn open_for_reading(path: &Path) -> Result<Self> {
        open_for_reading(path).await?.migrated().await.map(Self)
    }
}

impl_store!(SqliteStore);

pub(crate) async fn open(path: &Path) -> Result<Database> {
    let path = std::path::absolute(path).and_then(create_privately).map_err(|cause| {
        let message = format!("the archive {} cannot be created; choose a folder that you can write", path.display());
        Error::new(ErrorKind::Storage, message).because(cause)
    })?;
    Database::open(Sqlite { path, is_read_only: false }).await
}

pub(crate) async fn open_for_reading(path: &Path) -> Result<Database> {
    match open(path).await {
        Err(refusal) if refusal.kind() == ErrorKind::Storage => {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            Database::open(Sqlite { path, is_read_only: true }).await.map_err(|_| refusal)
        }
        opened => opened,
    }
}

/// SQLite gives its other files the mode of this one.
fn create_privately(path: PathBuf) -> io::Result<PathBuf> {
    // Closing a file drops all of the process's locks on it, so no other store here may be using it yet.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    let mut folders = DirBuilder::new();
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    if !path.exists() {
        folders.recursive(true).create(path.parent().unwrap_or(&path))?;
        file.append(true).create(true).open(&path)?;
    }
    Ok(path)
}

/// Names the file by a URI, which can hold any path: one that is not UTF-8, or has `?` or `%` in it.
pub(crate) fn options(path: &Path, parameters: &str) -> SqliteConnectOptions {
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    SqliteConnectOptions::new().filename(format!("file:{escaped}?{parameters}")).disable_statement_logging()
}

struct Sqlite {
    path: PathBuf,
    is_read_only: bool,
}

impl Sqlite {
    fn has_log(&self) -> bool {
        let mut name = self.path.clone().into_os_string();
        name.push("-wal");
        Path::new(&name).metadata().is_ok_and(|log| log.len() > 0)
    }

    async fn connect_with(&self, wait: Duration, settings: &str) -> sqlx::Result<Box<dyn Wire>> {
        let (parameters, settings) = match self.is_read_only {
            false => ("", settings),
            true if self.has_log() => WITH_LOG,
            true => WITHOUT_LOG,
        };
        let options = options(&self.path, parameters).read_only(self.is_read_only).busy_timeout(wait);
        let mut wire = Connection::<sqlx::Sqlite>(options.connect().await?);
        match wire.script(settings).await {
            Ok(_) => Ok(Box::new(wire)),
            Err(error) => {
                Box::new(wire).close().await;
                Err(error)
            }
        }
    }
}

#[async_trait]
impl Backend for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        if self.is_read_only { &Dialect { prepare: None, ..DIALECT } } else { &DIALECT }
    }

    fn name(&self) -> String {
        format!("the archive {}", self.path.display())
    }

    async fn connect(&self) -> sqlx::Result<Box<dyn Wire>> {
        self.connect_with(DIALECT.patience, SETTINGS).await
    }

    /// With a write-ahead log every open connection holds a shared lock on the file, even an idle one.
    async fn connect_alone(&self) -> sqlx::Result<Box<dyn Wire>> {
        let settings = format!("PRAGMA locking_mode = EXCLUSIVE; {SETTINGS}; BEGIN EXCLUSIVE; COMMIT");
        self.connect_with(Duration::from_secs(1), &settings).await
    }

    fn failure_kind(&self, error: &sqlx::Error) -> FailureKind {
        const BUSY: u32 = 5;
        const IO: u32 = 10;
        const CORRUPT: u32 = 11;
        const FULL: u32 = 13;
        const PROTOCOL: u32 = 15;
        const NOT_A_DATABASE: u32 = 26;
        let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
        match code.map(|extended| extended & 0xFF) {
            Some(BUSY | PROTOCOL) => FailureKind::Locked,
            Some(IO | FULL) => FailureKind::Full,
            Some(CORRUPT | NOT_A_DATABASE) => FailureKind::Damaged,
            _ => FailureKind::Other,
        }
    }
}
