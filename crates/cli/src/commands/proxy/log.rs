//! The proxy's log, on stderr.

use std::time::SystemTime;

use clap::ValueEnum;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

use crate::output;

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub fn start(self, level: LevelFilter) {
        // Only our own lines: a library's may hold a URL's query or a statement's values.
        let ours = Targets::new().with_target("throughline", level);
        let log = tracing_subscriber::registry().with(ours);
        let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        match self {
            Self::Text => log.with(lines).init(),
            Self::Json => log.with(lines.json().flatten_event(true).with_span_list(false)).init(),
        }
    }

    /// A line that scripts wait for, and so is written at every level.
    pub fn announce(self, message: &str) {
        let timestamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        match self {
            Self::Text => output::note(message),
            Self::Json => {
                output::note(serde_json::json!({"timestamp": timestamp, "level": "INFO", "message": message}))
            }
        }
    }
}
