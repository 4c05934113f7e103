//! The engine and the session that the global flags name.

use std::path::PathBuf;

use anyhow::{Context, Result};
use throughline::{Address, Engine, ErrorKind};

use crate::args::Global;

pub fn home(global: &Global) -> Result<PathBuf> {
    let given = global.home.clone().filter(|home| !home.as_os_str().is_empty());
    let usual = || dirs::data_local_dir().map(|folder| folder.join("throughline"));
    given.or_else(usual).context("this system names no data folder; give --home DIR")
}

impl Global {
    /// The engine on the chosen store, which is created if it is new.
    pub async fn engine(&self) -> Result<Engine> {
        let home = home(self)?;
        let opened = match &self.store {
            Some(url) => throughline::open_with_store(&home, url).await,
            None => throughline::open(&home).await,
        };
        match opened {
            Err(error) if error.kind() == ErrorKind::Io => anyhow::bail!("{error:#}; choose another with --home"),
            opened => Ok(opened?),
        }
    }

    /// The engine for a command that adds nothing: where there is no archive yet, it leaves none behind.
    pub async fn engine_for_reading(&self) -> Result<Engine> {
        if self.store.is_some() || throughline::archive_file(home(self)?).try_exists().unwrap_or(true) {
            return self.engine().await;
        }
        Ok(throughline::in_memory())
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
