//! The engine and the session that the global flags name.

use std::path::PathBuf;

use anyhow::{Context, Result};
use throughline::{Address, Engine, ErrorKind};
use throughline_engine::Tenant;
use throughline_store::Location;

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

    /// The engine of a server on stdio, which lives long enough for other machines to forget what it has indexed.
    pub async fn serving_engine(&self) -> Result<Engine> {
        let engine = self.engine().await?;
        let sweeper = engine.clone();
        tokio::spawn(async move { sweeper.keep_dropping_forgotten_indexes().await });
        Ok(engine)
    }

    /// The engine for a command that adds nothing: where there is no archive yet, it leaves none behind.
    pub async fn existing_engine(&self) -> Result<Engine> {
        if self.has_archive()? { self.engine().await } else { Ok(throughline::in_memory()) }
    }

    /// The same for a command that changes nothing, and so must work on a full or read-only disk.
    pub async fn engine_for_reading(&self) -> Result<Engine> {
        let home = home(self)?;
        let engine = match self.store.as_deref().map(Location::of).transpose()? {
            None if self.has_archive()? => {
                throughline::open_for_reading(&home, throughline::archive_file(&home)).await?
            }
            Some(Location::Sqlite(file)) => throughline::open_for_reading(&home, file).await?,
            _ => self.existing_engine().await?,
        };
        if self.store.is_some() {
            // Other homes can share this store. On a disk that takes no change, the next command does it.
            engine.drop_forgotten_indexes().await.ok();
        }
        Ok(engine)
    }

    fn has_archive(&self) -> Result<bool> {
        Ok(self.store.is_some() || throughline::archive_file(home(self)?).try_exists().unwrap_or(true))
    }

    /// Inside an agent they are on by default, since each takes the place of the agent's own, larger summary.
    pub fn notes_in_agents(&self) -> bool {
        self.notes.unwrap_or(true)
    }

    pub fn tenant(&self) -> Tenant {
        let mut tenant = Tenant::caller(self.caller.clone().unwrap_or_default());
        tenant.end_user.clone_from(&self.end_user);
        tenant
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
        address.caller = self.tenant().name();
        address.host = self.host.clone().filter(|host| !host.is_empty());
        address.id = session.map(str::to_owned);
        address.project = std::env::current_dir().ok().map(|folder| folder.to_string_lossy().into_owned());
        address
    }
}
