//! The program as agents meet it. Claude Code and Codex are played by their documented contracts.
#![cfg(unix)]

mod archiving;
mod forgetting;
mod hermes;
mod hooks;
mod install;
mod logs;
mod plugins;
mod running;
mod seeing;
mod settings;
mod tools;
mod user;
