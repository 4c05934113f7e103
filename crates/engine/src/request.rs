use throughline_core::{Format, Transcript};

use crate::{Address, Settings};

/// A history that is about to be sent to a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The whole history, or our last output and what came since.
    pub transcript: Transcript,
    /// Its session.
    pub address: Address,
    /// How to compact.
    pub settings: Settings,
    /// The format to write, as a bare list. By default the request keeps its own format and envelope.
    pub to: Option<Format>,
    /// Whether to store nothing.
    pub dry_run: bool,
    /// The time in seconds since 1970, for replays. By default the clock's.
    pub time: Option<u64>,
}

impl Request {
    /// A request with the default settings.
    pub fn new(transcript: Transcript, address: Address) -> Self {
        Self { transcript, address, settings: Settings::default(), to: None, dry_run: false, time: None }
    }

    /// The same request with these settings.
    #[must_use]
    pub fn with(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Whether it must go on as the request whose reply it resumes did. In another format its token means nothing.
    pub(crate) fn resumes(&self) -> bool {
        self.transcript.resumes && self.to.is_none()
    }

    pub(crate) fn format(&self) -> Format {
        self.to.unwrap_or(self.transcript.format)
    }
}
