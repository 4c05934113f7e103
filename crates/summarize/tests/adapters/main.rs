//! The adapters against scripted servers on loopback.

mod chunking;
#[cfg(unix)]
mod command;
mod failures;
mod protocol;
mod server;
