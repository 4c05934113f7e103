use std::time::Duration;

use async_trait::async_trait;
use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use throughline_core::{Error, Result};

use crate::sql::{
    backend::{Backend, Dialect, FailureKind},
    database::Database,
    impl_store,
    wire::{Connection, Wire, in_time},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

// Our advisory locks have the class 1953000558, "thln" in ASCII. Connections share lock 1, and writers lock 2.
const DIALECT: Dialect = Dialect {
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared(1953000558, 2)",
    begin_sole_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1953000558, 2)",
    count_version_tables: "SELECT count(*) FROM pg_class WHERE relname = 'throughline_version' AND pg_table_is_visible(oid)",
    prepare: None,
    schema_words: &[("BLOB", "BYTEA"), (" WITHOUT ROWID", "")],
    // The planner's statistics would keep samples of forgotten text.
    migrations: ["
        CREATE TABLE throughline_receipts (token BYTEA PRIMARY KEY, filed BIGINT NOT NULL);
        CREATE INDEX throughline_receipts_filed ON throughline_receipts (filed);
        ALTER TABLE throughline_sessions ALTER body SET STATISTICS 0;
        ALTER TABLE throughline_blocks ALTER body SET STATISTICS 0, ALTER body SET STORAGE EXTERNAL;
        ALTER TABLE throughline_views ALTER body SET STATISTICS 0, ALTER body SET STORAGE EXTERNAL;
        ALTER TABLE throughline_records ALTER body SET STATISTICS 0, ALTER name SET STATISTICS 0,
            ALTER slot SET STATISTICS 0;
        ALTER TABLE throughline_pins ALTER body SET STATISTICS 0;"],
    size: "SELECT CAST(sum(pg_total_relation_size(oid)) AS BIGINT) FROM pg_class \
        WHERE relkind = 'r' AND starts_with(relname, 'throughline_') AND pg_table_is_visible(oid)",
    vacuum: "VACUUM FULL throughline_sessions, throughline_blocks, throughline_views, throughline_records, \
        throughline_marks, throughline_pins, throughline_receipts",
    connections: 8,
    server_timeout: Some(Duration::from_secs(60)),
    patience: Duration::from_secs(5),
};

/// Commits are durable whatever the server's default, and a client that vanishes does not keep its locks.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT pg_advisory_lock_shared(1953000558, 1)";
const BE_ALONE: &str = "SET lock_timeout = '1s'; SELECT pg_advisory_lock(1953000558, 1); RESET lock_timeout";

/// The archive in a PostgreSQL database, which several machines can share, and an application too.
#[derive(Debug)]
pub struct PostgresStore(Database);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, and creates the tables if they are missing.
    /// The `PG*` variables and `~/.pgpass` fill in what the URL leaves out.
    pub async fn connect(url: &str) -> Result<Self> {
        // The parser's own error may quote the URL.
        let options: PgConnectOptions = url.parse().map_err(|_| {
            let form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded";
            Error::usage(format!("the store's URL cannot be read; {form}"))
        })?;
        Database::open(Postgres(options.disable_statement_logging())).await.map(Self)
    }
}

impl_store!(PostgresStore);

struct Postgres(PgConnectOptions);

#[async_trait]
impl Backend for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    /// No part of the URL: a password with a stray `/` or `@` is read as a port or a host.
    fn name(&self) -> String {
        "the PostgreSQL archive".to_owned()
    }

    async fn connect(&self) -> sqlx::Result<Box<dyn Wire>> {
        let mut wire = Connection::<sqlx::Postgres>(in_time(Some(CONNECT_TIMEOUT), self.0.connect()).await?);
        in_time(DIALECT.server_timeout, wire.script(SETTINGS)).await?;
        Ok(Box::new(wire))
    }

    async fn connect_alone(&self) -> sqlx::Result<Box<dyn Wire>> {
        let mut wire = self.connect().await?;
        in_time(DIALECT.server_timeout, wire.script(BE_ALONE)).await?;
        Ok(wire)
    }

    fn failure_kind(&self, error: &sqlx::Error) -> FailureKind {
        let code = error.as_database_error().and_then(|error| error.code());
        match (error, code.as_deref()) {
            // A server that is going down can also break off in the middle of the handshake.
            (sqlx::Error::Io(_) | sqlx::Error::Protocol(_), _) => FailureKind::Unreachable,
            // Shut down, crashed, starting, a session ended for idling, or no connection to spare.
            (_, Some("57P01" | "57P02" | "57P03" | "57P05" | "25P03" | "53300")) => FailureKind::Unreachable,
            (_, Some(code)) if code.starts_with("08") => FailureKind::Unreachable,
            // A lock's timeout, a deadlock, or a failure to serialize.
            (_, Some("55P03" | "40P01" | "40001")) => FailureKind::Locked,
            (_, Some("53100")) => FailureKind::Full,
            (_, Some("XX001" | "XX002")) => FailureKind::Damaged,
            _ => FailureKind::Other,
        }
    }
}
