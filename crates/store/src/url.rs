use std::{path::Path, sync::Arc};

use throughline_core::{Error, Result, Store};

/// Opens the store that a URL names: `sqlite:PATH` or `sqlite://PATH`, `postgres://...` or `postgresql://...`, or
/// `memory:`. A path stands as it is, without escapes or parameters.
///
/// Errors never quote the URL, since it may hold a password.
pub async fn open(url: &str) -> Result<Arc<dyn Store>> {
    match Location::of(url)? {
        Location::Memory => Ok(Arc::new(crate::MemoryStore::default())),
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => Ok(Arc::new(crate::SqliteStore::open(path).await?)),
        #[cfg(not(feature = "sqlite"))]
        Location::Sqlite(_) => {
            Err(Error::usage("this build has no SQLite; enable the feature `sqlite` of throughline-store"))
        }
        #[cfg(feature = "postgres")]
        Location::Postgres => Ok(Arc::new(crate::PostgresStore::connect(url).await?)),
        #[cfg(not(feature = "postgres"))]
        Location::Postgres => {
            Err(Error::usage("this build has no PostgreSQL; enable the feature `postgres` of throughline-store"))
        }
    }
}

/// What a store's URL names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location<'a> {
    /// This process's memory.
    Memory,
    /// A SQLite file.
    Sqlite(&'a Path),
    /// A PostgreSQL database. The URL may hold its password.
    Postgres,
}

impl<'a> Location<'a> {
    /// Reads a URL as [`open`] does, and opens nothing.
    pub fn of(url: &'a str) -> Result<Self> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
            ("memory", "") | ("sqlite", ":memory:") => Ok(Self::Memory),
            ("sqlite", path) if !path.is_empty() => Ok(Self::Sqlite(path.as_ref())),
            ("postgres" | "postgresql", _) if rest.starts_with("//") => Ok(Self::Postgres),
            _ => Err(Error::usage(
                "the store's URL is of no known kind; write sqlite:PATH, postgres://HOST/DATABASE or memory:",
            )),
        }
    }
}
