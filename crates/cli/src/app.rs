//! The choice of backends.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use throughline_core::Store;
use throughline_engine::{Address, Engine};
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_store::{MemoryStore, SqliteStore};

use crate::args::Global;

const ARCHIVE_FILE: &str = "archive.db";

pub fn home(global: &Global) -> Result<PathBuf> {
    let given = global.home.clone().filter(|home| !home.as_os_str().is_empty());
    let usual = || dirs::data_local_dir().map(|folder| folder.join("throughline"));
    given.or_else(usual).context("this system names no data folder; give --home DIR")
}

impl Global {
    /// The engine on the chosen store, which is created if it is new.
    pub async fn engine(&self) -> Result<Engine> {
        let home = home(self)?;
        create_private(&home)
            .with_context(|| format!("cannot create the home {}; choose another with --home", home.display()))?;
        let store: Arc<dyn Store> = match &self.store {
            Some(url) => throughline_store::open(url).await?,
            None => Arc::new(SqliteStore::open(&home.join(ARCHIVE_FILE)).await?),
        };
        Ok(Engine::new(store, Arc::new(TantivyIndex::open(home.join("index"))), Arc::new(Formats)))
    }

    /// The engine for a command that adds nothing: where there is no archive yet, it leaves none behind.
    pub async fn engine_for_reading(&self) -> Result<Engine> {
        if self.store.is_some() || home(self)?.join(ARCHIVE_FILE).try_exists().unwrap_or(true) {
            return self.engine().await;
        }
        Ok(Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats)))
    }

    /// Refuses a `--parent` that is not archived, since a session cannot be given one later.
    pub async fn check_parent(&self, engine: &Engine, parent: Option<&str>) -> Result<()> {
        if parent.is_some() {
            engine.session(&self.address(parent)).await.context("--parent")?;
        }
        Ok(())
    }

    /// The session of this id, with the current folder as its project where its log names none.
    pub fn address(&self, session: Option<&str>) -> Address {
        let mut address = Address::default();
        address.host = self.host.clone().filter(|host| !host.is_empty());
        address.id = session.map(str::to_owned);
        address.project = std::env::current_dir().ok().map(|folder| folder.to_string_lossy().into_owned());
        address
    }
}

fn create_private(home: &std::path::Path) -> std::io::Result<()> {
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
