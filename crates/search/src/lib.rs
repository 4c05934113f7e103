//! Full-text search over an agent's archived history.
//!
//! [`TantivyIndex`] is a [`RecoveryIndex`](throughline_core::RecoveryIndex) to give to the engine. It is only a cache:
//! whatever it lacks, it reads from the archive when it is searched.
//!
//! ```
//! let folder = std::env::temp_dir().join("throughline-index");
//! let index: std::sync::Arc<dyn throughline_core::RecoveryIndex> =
//!     std::sync::Arc::new(throughline_search::TantivyIndex::open(folder));
//! assert_eq!(index.rank(&["Never deploy on Fridays.", "Use tabs."], "deploying"), [0]);
//! ```

mod analysis;
mod analyzed;
mod checksums;
mod folder;
mod index;
mod numbers;
mod rank;
mod schema;
mod snapshot;
mod storage;
mod writer;

pub use index::TantivyIndex;
