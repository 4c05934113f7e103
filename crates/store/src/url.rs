use std::sync::Arc;

use throughline_core::{Result, Store, internal::usage};

/// Opens the store that a URL names: `sqlite:PATH` or `sqlite://PATH`, `postgres://...` or `postgresql://...`, or
/// `memory:`. A path stands as it is, without escapes or parameters.
///
/// Errors never quote the URL, since it may hold a password.
pub async fn open(url: &str) -> Result<Arc<dyn Store>> {
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
        ("memory", "") | ("sqlite", ":memory:") => Ok(Arc::new(crate::MemoryStore::default())),
        #[cfg(feature = "sqlite")]
        ("sqlite", path) if !path.is_empty() => Ok(Arc::new(crate::SqliteStore::open(path.as_ref()).await?)),
        #[cfg(not(feature = "sqlite"))]
        ("sqlite", _) => Err(usage("this build has no SQLite; enable the feature `sqlite` of throughline-store")),
        #[cfg(feature = "postgres")]
        ("postgres" | "postgresql", _) if rest.starts_with("//") => {
            Ok(Arc::new(crate::PostgresStore::connect(url).await?))
        }
        #[cfg(not(feature = "postgres"))]
        ("postgres" | "postgresql", _) => {
            Err(usage("this build has no PostgreSQL; enable the feature `postgres` of throughline-store"))
        }
        _ => Err(usage("the store's URL is of no known kind; write sqlite:PATH, postgres://HOST/DATABASE or memory:")),
    }
}
