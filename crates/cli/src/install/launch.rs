//! The command by which an agent starts us, whatever its folder, PATH and variables are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use throughline_hosts::install::Step;
use throughline_store::Location;

use crate::{app, args::Global, config, failure::usage};

const STORE_FILE: &str = "throughline-store-url";

pub struct Launch {
    program: String,
    options: Vec<String>,
    /// A server's URL may hold a password, so it stays out of settings and process lists, in a private file.
    store_file: Option<(PathBuf, String)>,
}

impl Launch {
    pub fn of(global: &Global, agent_folder: &Path) -> Result<Self> {
        let program = absolute(&std::env::current_exe().context("cannot tell where this program is")?)?;
        let mut options = vec!["--home".to_owned(), absolute(&app::home(global)?)?];
        let mut store_file = None;
        if let Some(url) = &global.store {
            let store = match Location::of(url)? {
                Location::Sqlite(path) => format!("sqlite:{}", absolute(path)?),
                Location::Postgres => {
                    let (file, _) = store_file.insert((agent_folder.join(STORE_FILE), format!("{url}\n")));
                    format!("@{}", absolute(file)?)
                }
                _ => {
                    return Err(usage("an agent needs a store that lasts; give --store sqlite:PATH or postgres://..."));
                }
            };
            options.extend(["--store".to_owned(), store]);
        }
        if let Some(config) = &global.config {
            options.extend(["--config".to_owned(), absolute(config)?]);
        }
        // A value from the file must not be fixed here, or a later change of the file would do nothing.
        if config::is_typed("notes") {
            options.extend(["--notes", if global.notes_in_agents() { "on" } else { "off" }].map(str::to_owned));
        }
        Ok(Self { program, options, store_file })
    }

    pub fn store_step(&self) -> Option<Step> {
        self.store_file.as_ref().map(|(path, url)| Step::file(path.clone(), url))
    }

    pub fn command<'a>(&'a self, subcommand: &[&'a str]) -> Vec<&'a str> {
        [&self.program].into_iter().chain(&self.options).map(String::as_str).chain(subcommand.iter().copied()).collect()
    }

    /// The command, quoted for a POSIX shell.
    pub fn line(&self, subcommand: &[&str]) -> Result<String> {
        Ok(shlex::try_join(self.command(subcommand))?)
    }
}

fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path)?.into_os_string().into_string().ok();
    let unfit = || usage(format!("{path:?} cannot stand in a settings file; choose a path of printable Unicode"));
    text.filter(|text| !text.contains(char::is_control)).ok_or_else(unfit)
}
