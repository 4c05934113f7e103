//! Throughline's archive on SQLite, on PostgreSQL and in memory: three implementations of
//! [`Store`](throughline_core::Store), and [`open`] to choose one by URL.

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "hermes")]
pub mod hermes;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod rules;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod url;

pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use url::{Location, open};
