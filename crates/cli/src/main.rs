//! The `throughline` command: arguments, configuration, the choice of backends, and printing.

mod app;
mod args;
mod commands;
mod config;
mod failure;
mod input;
mod install;
mod logs;
mod output;
mod page;
mod settings;
mod summarizer;

use std::process::ExitCode;

fn main() -> ExitCode {
    if commands::hook::is_invoked() {
        return commands::hook::shield(config::parse, commands::run);
    }
    match config::parse().and_then(commands::run) {
        Ok(code) => code,
        Err(error) => failure::report(&error),
    }
}
