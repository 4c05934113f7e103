//! Throughline's archive on SQLite, on PostgreSQL and in memory: three implementations of
//! [`Store`](throughline_core::Store), and [`open`] to choose one by URL.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> throughline_core::Result<()> {
//! let store = throughline_store::open("memory:").await?; // Or "sqlite:archive.db", or "postgres://host/database".
//! let local_user = "";
//! assert!(store.sessions(local_user, None).await?.is_empty());
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod copying;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod rules;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod url;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use copying::{Copied, copy};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use url::{Location, open};
