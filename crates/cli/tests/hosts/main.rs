//! The program as agents meet it. Claude Code and Codex are played by their documented contracts.
#![cfg(unix)]

mod hooks;
mod install;
mod logs;
mod settings;
mod tools;
mod user;
