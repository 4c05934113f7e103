use std::time::Duration;

use async_trait::async_trait;
use throughline_core::{Error, ErrorKind};

use super::wire::Wire;

/// What a transaction may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Read one snapshot.
    Read,
    /// Write, perhaps beside other writers.
    Write,
    /// Write while nobody else does.
    SoleWrite,
}

/// Why a database refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// Someone else holds a lock.
    Locked,
    /// The server is away, perhaps for a moment.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    Unreachable,
    /// There is no room left.
    Full,
    /// Its files are not what it wrote.
    Damaged,
    Other,
}

/// The SQL and the limits in which the databases differ.
pub(crate) struct Dialect {
    /// Starts a transaction of each kind.
    pub(crate) begin_read: &'static str,
    pub(crate) begin_write: &'static str,
    pub(crate) begin_sole_write: &'static str,
    /// Counts the tables named `throughline_version`.
    pub(crate) count_version_tables: &'static str,
    /// Runs outside a transaction on opening, once the database is known not to be newer.
    pub(crate) prepare: Option<&'static str>,
    /// Words of the shared schema, and what they are here.
    pub(crate) schema_words: &'static [(&'static str, &'static str)],
    /// What this database adds to each migration.
    pub(crate) migrations: [&'static str; super::schema::VERSION],
    /// Gives the archive's size in bytes.
    pub(crate) size: &'static str,
    /// Rewrites the files without what was deleted.
    pub(crate) vacuum: &'static str,
    /// Gives how many faults the database finds in its own files, where it can look.
    pub(crate) count_faults: Option<&'static str>,
    /// Empties a log that still has what was just deleted. It ends on a row that starts with 0 if it could.
    pub(crate) empty_log: Option<&'static str>,
    /// Undoes the settings that `empty_log` changed.
    pub(crate) after_empty_log: &'static str,
    /// The most connections that one store opens.
    pub(crate) connections: u32,
    /// For a server, how long a statement may stay unanswered.
    pub(crate) server_timeout: Option<Duration>,
    /// How long calls are retried while the database is locked or away.
    pub(crate) patience: Duration,
}

impl Dialect {
    pub(crate) fn translate(&self, shared: &str) -> String {
        self.schema_words.iter().fold(shared.to_owned(), |sql, (word, here)| sql.replace(word, here))
    }

    /// A server takes several writers at once, and its answer to a commit can be lost.
    pub(crate) fn is_server(&self) -> bool {
        self.server_timeout.is_some()
    }
}

/// A kind of database, and where one is.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    /// Names it in errors, without any password.
    fn name(&self) -> String;

    /// A connection, which keeps [`connect_alone`](Self::connect_alone) from succeeding while it is open.
    async fn connect(&self) -> sqlx::Result<Box<dyn Wire>>;

    /// The only connection, or soon an error that is [`FailureKind::Locked`].
    async fn connect_alone(&self) -> sqlx::Result<Box<dyn Wire>>;

    fn failure_kind(&self, error: &sqlx::Error) -> FailureKind;

    fn explain(&self, error: sqlx::Error) -> Error {
        let what = match self.failure_kind(&error) {
            FailureKind::Locked => "is locked by another process; try again when that has finished",
            FailureKind::Unreachable => "cannot be reached; check that the server runs, and the store's URL",
            FailureKind::Full => "cannot be written, and the disk may be full; free some space and try again",
            FailureKind::Damaged => {
                "is damaged or is no database; restore it from a backup, or move it away to start anew"
            }
            FailureKind::Other => "cannot be used; check its settings and permissions",
        };
        Error::new(ErrorKind::Storage, format!("{} {what}", self.name())).because(error)
    }

    /// Whether trying again may help.
    fn is_passing(&self, error: &Error) -> bool {
        let cause = std::error::Error::source(error).and_then(|source| source.downcast_ref());
        cause.is_some_and(|cause| matches!(self.failure_kind(cause), FailureKind::Locked | FailureKind::Unreachable))
    }
}
