//! The `throughline` command: arguments, configuration and printing.

mod app;
mod args;
mod caller;
mod chosen;
mod commands;
mod config;
mod cues;
mod failure;
mod hook_deadline;
mod input;
mod install;
mod logs;
mod open_files;
mod output;
mod overview;
mod page;
mod settings;
mod signals;
mod summarizer;
mod tenants;

use std::process::ExitCode;

fn main() -> ExitCode {
    if hook_deadline::is_hook() {
        return hook_deadline::run(config::parse, commands::run);
    }
    match config::parse().and_then(commands::run) {
        Ok(code) => code,
        Err(error) => failure::report(&error),
    }
}
