use std::fmt;

/// The result of any Throughline call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that must act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A transcript or request cannot be read.
    Input,
    /// The input is no transcript at all, as against a damaged one.
    NoTranscript,
    /// An argument or setting is wrong.
    Usage,
    /// No such session.
    NoSession,
    /// No such reference, view or pin.
    NotFound,
    /// More than one session fits.
    Ambiguous,
    /// What cannot shrink is larger than the budget.
    CannotFit,
    /// The session changed after the revision that a commit planned from.
    Conflict,
    /// Exclusive access was needed and someone else is using the archive.
    Busy,
    /// The stored data was written by a newer version.
    NewerVersion,
    /// The store failed.
    Storage,
    /// The index failed.
    Index,
    /// A model call failed.
    Model,
    /// A socket, a stream or the runtime failed.
    Io,
    /// A planner's plan breaks a rule that every request must keep.
    Plan,
}

/// A failure, with its cause and remedy in words. It never holds conversation text, since errors reach logs.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// The error for a wrong argument or setting.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Keeps the underlying error as [`source`](std::error::Error::source).
    #[must_use]
    pub fn because(mut self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.source = Some(source.into());
        self
    }

    /// Says where it happened, such as a file's name.
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// `{:#}` adds the underlying error.
impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) if formatter.alternate() => write!(formatter, "{}: {source}", self.message),
            _ => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
