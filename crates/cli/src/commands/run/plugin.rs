//! Loads an agent's plugin for one run. Its requests go where they always do.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{CommandFactory, parser::ValueSource};
use tempfile::TempDir;
use throughline_hosts::{Host, install::OneRun};
use tokio::process::Command;

use crate::{
    args::{Cli, Global},
    cues::SEPARATOR,
    install::{self, Launch},
};

/// The plugin's files last as long as the folder that this gives.
pub fn load(agent: &Host, one_run: OneRun, global: &Global, command: &mut Command) -> Result<TempDir> {
    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = private.prefix("throughline-run-").tempdir().context("cannot make a folder for the plugin")?;
    install::write_into(agent, &Launch::of(global, folder.path())?, folder.path())?;
    command.arg(one_run.flag).arg(folder.path().join(one_run.plugin));
    command.envs(flags_as_variables());
    Ok(folder)
}

/// The plugin starts us anew for each question, and so gets the flags of `run` through the agent's environment.
fn flags_as_variables() -> Vec<(OsString, OsString)> {
    let cli = Cli::command();
    let matches = cli.clone().ignore_errors(true).get_matches();
    let Some((run, given)) = cli.find_subcommand("run").zip(matches.subcommand_matches("run")) else {
        return Vec::new();
    };
    let mut variables = Vec::new();
    for flag in run.get_arguments() {
        let id = flag.get_id().as_str();
        if let Some(name) = flag.get_env()
            && given.value_source(id) == Some(ValueSource::CommandLine)
        {
            let values: Vec<_> = given.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy()).collect();
            variables.push((name.to_owned(), values.join(&SEPARATOR.to_string()).into()));
        }
    }
    variables
}
