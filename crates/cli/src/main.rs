//! The `throughline` command: arguments, configuration, the choice of backends, and printing.

mod app;
mod args;
mod commands;
mod config;
mod failure;
mod input;
mod logs;
mod output;
mod settings;

use std::process::ExitCode;

fn main() -> ExitCode {
    match config::parse().and_then(commands::run) {
        Ok(code) => code,
        Err(error) => failure::report(&error),
    }
}
