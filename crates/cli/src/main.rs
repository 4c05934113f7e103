//! The `throughline` command: arguments, configuration and printing.

mod app;
mod args;
mod commands;
mod config;
mod cues;
mod failure;
mod hosts;
mod input;
mod install;
mod logs;
mod open_files;
mod output;
mod page;
mod settings;
mod shield;
mod signals;
mod summarizer;
mod tenants;

use std::process::ExitCode;

fn main() -> ExitCode {
    if shield::is_hook() {
        return shield::run(config::parse, commands::run);
    }
    match config::parse().and_then(commands::run) {
        Ok(code) => code,
        Err(error) => failure::report(&error),
    }
}
