//! The default backends.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use throughline_core::{Error, ErrorKind, Result, Store};
use throughline_engine::Engine;
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_store::{MemoryStore, SqliteStore};

/// An engine with its SQLite archive and its index in the folder `home`, which is created if it is new.
///
/// The command line reads the same layout: `throughline --home HOME sessions` lists what your program archived.
pub async fn open(home: impl AsRef<Path>) -> Result<Engine> {
    let home = home.as_ref();
    create_home(home)?;
    Ok(on_disk(home, Arc::new(SqliteStore::open(&archive_file(home)).await?)))
}

/// The same with the archive at `url`: `postgres://...`, `sqlite:PATH` or `memory:`. The index stays in `home`.
pub async fn open_with_store(home: impl AsRef<Path>, url: &str) -> Result<Engine> {
    let home = home.as_ref();
    create_home(home)?;
    Ok(on_disk(home, throughline_store::open(url).await?))
}

/// An engine for reading the SQLite archive in `file`, with its index in `home`. It works on a full or read-only disk
/// too; see [`SqliteStore::open_for_reading`].
pub async fn open_for_reading(home: impl AsRef<Path>, file: impl AsRef<Path>) -> Result<Engine> {
    let home = home.as_ref();
    // Without a home, a search indexes in memory.
    create_private(home).ok();
    Ok(on_disk(home, Arc::new(SqliteStore::open_for_reading(file.as_ref()).await?)))
}

/// An engine that keeps nothing once it and its clones are dropped.
pub fn in_memory() -> Engine {
    Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats))
}

/// Where [`open`] keeps the archive. This is the file to back up; the index can be rebuilt from it.
pub fn archive_file(home: impl AsRef<Path>) -> PathBuf {
    home.as_ref().join("archive.db")
}

fn on_disk(home: &Path, store: Arc<dyn Store>) -> Engine {
    Engine::new(store, Arc::new(TantivyIndex::open(home.join("index"))), Arc::new(Formats))
}

fn create_home(home: &Path) -> Result<()> {
    let failed = |cause| Error::new(ErrorKind::Io, format!("cannot create the home {}", home.display())).because(cause);
    create_private(home).map_err(failed)
}

fn create_private(home: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        // A folder that already holds something may be shared on purpose. Our own files are private in any case.
        if std::fs::read_dir(home).map_or(true, |mut entries| entries.next().is_none()) {
            std::fs::create_dir_all(home)?;
            return std::fs::set_permissions(home, std::fs::Permissions::from_mode(0o700));
        }
    }
    std::fs::create_dir_all(home)
}
