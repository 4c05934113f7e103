//! The archive on PostgreSQL.
//!
//! - Connections: Up to 8 a process, opened when needed and kept. One whose request gave up counts until the server has
//!   answered.
//! - A restart of the server: Calls are retried for 5 seconds. After that each fails at its first attempt, until the
//!   server is back.
//! - A silent server: Given up on after 5 seconds when connecting, and after 60 for a statement. The server itself ends
//!   a statement after 55.
//! - Advisory locks: Class 1953000558. They are per database, so archives in two schemas hold up each other's
//!   `maintain`.
//! - Poolers: PgBouncer works with its defaults, in session and transaction mode. It takes no `options` in the URL, so
//!   set the schema on the role.
//!
//! Anything that stands between a process and the server counts as a pooler, even a forwarded port. `maintain` does not
//! see that such a process has the archive open. It goes ahead, and the process waits until it is done. The same goes
//! for a process whose connections were lost.

mod security;
mod tunnel;

use std::{sync::OnceLock, time::Duration};

use async_trait::async_trait;
use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use throughline_core::{Error, Result};
use url::Url;

use self::tunnel::Tunnel;
use crate::sql::{
    backend::{Backend, Dialect, FailureKind},
    database::Database,
    impl_store,
    wire::{Connection, Wire, in_time},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts a transaction. The server gives up on a statement before we do, or it would keep the connection that we drop.
macro_rules! begin {
    ($isolation:literal, $($then:literal),*) => {
        concat!("BEGIN ISOLATION LEVEL ", $isolation, "; SET LOCAL statement_timeout = '55s'", $("; ", $then),*)
    };
}

// Our advisory locks have the class 1953000558, "thln" in ASCII. Connections share lock 1, and writers lock 2.
const DIALECT: Dialect = Dialect {
    begin_read: begin!("REPEATABLE READ READ ONLY",),
    begin_write: begin!("READ COMMITTED", "SELECT pg_advisory_xact_lock_shared(1953000558, 2)"),
    begin_sole_write: begin!("READ COMMITTED", "SELECT pg_advisory_xact_lock(1953000558, 2)"),
    count_version_tables: "SELECT count(*) FROM pg_class WHERE relname = 'throughline_version' AND pg_table_is_visible(oid)",
    prepare: None,
    schema_words: &[("BLOB", "BYTEA"), (" WITHOUT ROWID", "")],
    // The planner's statistics would keep samples of forgotten text.
    migrations: [
        "
        CREATE TABLE throughline_receipts (token BYTEA PRIMARY KEY, filed BIGINT NOT NULL);
        CREATE INDEX throughline_receipts_filed ON throughline_receipts (filed);
        ALTER TABLE throughline_sessions ALTER body SET STATISTICS 0;
        ALTER TABLE throughline_blocks ALTER body SET STATISTICS 0, ALTER body SET STORAGE EXTERNAL;
        ALTER TABLE throughline_views ALTER body SET STATISTICS 0, ALTER body SET STORAGE EXTERNAL;
        ALTER TABLE throughline_records ALTER body SET STATISTICS 0, ALTER name SET STATISTICS 0,
            ALTER slot SET STATISTICS 0;
        ALTER TABLE throughline_pins ALTER body SET STATISTICS 0;",
        include_str!("schema_2.sql"),
    ],
    size: "SELECT CAST(sum(pg_total_relation_size(oid)) AS BIGINT) FROM pg_class \
        WHERE relkind = 'r' AND starts_with(relname, 'throughline_') AND pg_table_is_visible(oid)",
    vacuum: "VACUUM FULL throughline_sessions, throughline_blocks, throughline_views, throughline_records, \
        throughline_marks, throughline_pins, throughline_callers, throughline_receipts",
    count_faults: None,
    empty_log: None,
    after_empty_log: "",
    connections: 8,
    server_timeout: Some(Duration::from_secs(60)),
    patience: Duration::from_secs(5),
};

/// A pooler may lend each transaction another session of the server, so each brings its settings along.
macro_rules! pooled {
    ($isolation:literal, $($then:literal)?) => {
        begin!(
            $isolation,
            "SET LOCAL idle_in_transaction_session_timeout = '60s'",
            "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
            $(, $then)?
        )
    };
}

const POOLED: Dialect = Dialect {
    begin_read: pooled!("REPEATABLE READ READ ONLY",),
    begin_write: pooled!("READ COMMITTED", "SELECT pg_advisory_xact_lock_shared(1953000558, 2)"),
    begin_sole_write: pooled!("READ COMMITTED", "SELECT pg_advisory_xact_lock(1953000558, 2)"),
    ..DIALECT
};

/// Commits are durable whatever the server's default, and a client that vanishes does not keep its locks.
const SETTINGS: &str = "SET LOCAL statement_timeout = '55s'; SET idle_in_transaction_session_timeout = '60s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT pg_advisory_lock_shared(1953000558, 1)";
const BE_ALONE: &str = "SET lock_timeout = '1s'; SELECT pg_advisory_lock(1953000558, 1); RESET lock_timeout";

/// The archive in a PostgreSQL database, which several machines can share, and an application too.
#[derive(Debug)]
pub struct PostgresStore(Database);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, and creates or migrates the tables if need be.
    /// The `PG*` variables and `~/.pgpass` fill in what the URL leaves out.
    pub async fn connect(url: &str) -> Result<Self> {
        connect(url).await?.migrated().await.map(Self)
    }
}

impl_store!(PostgresStore);

pub(crate) async fn connect(url: &str) -> Result<Database> {
    // The parser's own error may quote the URL.
    let unreadable = || {
        let form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded";
        Error::usage(format!("the store's URL cannot be read; {form}"))
    };
    let url = Url::parse(url).map_err(|_| unreadable())?;
    let options = PgConnectOptions::from_url(&url).map_err(|_| unreadable())?;
    let (options, tunnel) = security::apply(&url, options)?;
    // PgBouncer refuses a connection that sets the digits of floats, and we store none.
    let options = options.extra_float_digits(None).disable_statement_logging();
    Database::open(Postgres { options, tunnel, is_direct: OnceLock::new() }).await
}

struct Postgres {
    options: PgConnectOptions,
    /// Set where only the roots in a file may vouch for the server.
    tunnel: Option<Tunnel>,
    /// Whether each of our connections is one session of the server. The first connection tells.
    is_direct: OnceLock<bool>,
}

impl Postgres {
    async fn open(&self, options: &PgConnectOptions) -> sqlx::Result<Box<dyn Wire>> {
        let connection = match &self.tunnel {
            Some(tunnel) => in_time(Some(CONNECT_TIMEOUT), tunnel.connect(options)).await?,
            None => in_time(Some(CONNECT_TIMEOUT), options.connect()).await?,
        };
        Ok(Box::new(Connection::<sqlx::Postgres>(connection)))
    }

    /// Nothing says that a pooler is one. So whatever stands between us and the server counts as one.
    async fn is_the_server_itself(&self, wire: &mut dyn Wire) -> sqlx::Result<bool> {
        let host = self.options.get_host();
        let mut dialled = Vec::new();
        if self.options.get_socket().is_some() || host.starts_with('/') {
            // On a socket the server has no address.
            dialled.push(String::new());
        } else {
            let addresses = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await?;
            dialled.extend(addresses.map(|address| address.ip().to_string()));
        }
        // A script, since a prepared statement would outlast us in a pooler's session.
        let took_it_there = format!(
            "SELECT 1 WHERE current_setting('port') = '{}' AND coalesce(host(inet_server_addr()), '') IN ('{}')",
            self.options.get_port(),
            dialled.join("', '")
        );
        Ok(!in_time(DIALECT.server_timeout, wire.script(&took_it_there)).await?.is_empty())
    }
}

#[async_trait]
impl Backend for Postgres {
    fn dialect(&self) -> &'static Dialect {
        if self.is_direct.get() == Some(&true) { &DIALECT } else { &POOLED }
    }

    /// No part of the URL: a password with a stray `/` or `@` is read as a port or a host.
    fn name(&self) -> String {
        "the PostgreSQL archive".to_owned()
    }

    async fn connect(&self) -> sqlx::Result<Box<dyn Wire>> {
        // A statement that has a name stays in the server's session, which may be another client's next.
        let without_names = || self.options.clone().statement_cache_capacity(0);
        if self.is_direct.get() == Some(&false) {
            return self.open(&without_names()).await;
        }
        let mut wire = self.open(&self.options).await?;
        if self.is_direct.get().is_none() {
            let is_direct = self.is_the_server_itself(&mut *wire).await?;
            if !self.is_direct.get_or_init(|| is_direct) {
                wire.close().await;
                return self.open(&without_names()).await;
            }
        }
        in_time(DIALECT.server_timeout, wire.script(SETTINGS)).await?;
        Ok(wire)
    }

    /// Through a pooler nobody can be known to be alone. Upkeep is safe there all the same: others wait for its locks.
    async fn connect_alone(&self) -> sqlx::Result<Box<dyn Wire>> {
        let mut wire = self.connect().await?;
        if self.is_direct.get() == Some(&true) {
            in_time(DIALECT.server_timeout, wire.script(BE_ALONE)).await?;
        }
        Ok(wire)
    }

    fn failure_kind(&self, error: &sqlx::Error) -> FailureKind {
        let code = error.as_database_error().and_then(|error| error.code());
        match (error, code.as_deref()) {
            // Waiting mends no certificate.
            (sqlx::Error::Io(cause), _) if cause.kind() == std::io::ErrorKind::InvalidData => FailureKind::Other,
            // A server that is going down can also break off in the middle of the handshake.
            (sqlx::Error::Io(_) | sqlx::Error::Protocol(_), _) => FailureKind::Unreachable,
            // Shut down, crashed, starting, a session ended for idling, or no connection to spare.
            (_, Some("57P01" | "57P02" | "57P03" | "57P05" | "25P03" | "53300")) => FailureKind::Unreachable,
            (_, Some(code)) if code.starts_with("08") => FailureKind::Unreachable,
            // A lock's or a statement's timeout, a deadlock, or a failure to serialize.
            (_, Some("55P03" | "57014" | "40P01" | "40001")) => FailureKind::Locked,
            (_, Some("53100")) => FailureKind::Full,
            (_, Some("XX001" | "XX002")) => FailureKind::Damaged,
            _ => FailureKind::Other,
        }
    }
}
