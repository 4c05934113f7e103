//! How a failure reads, and which exit code it gets.

use std::{io, process::ExitCode};

use throughline_core::{Error, ErrorKind};

use crate::output::note;

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    throughline_core::Error::usage(message).into()
}

/// The archive has it all, so this is only worth a note.
pub fn index_behind(error: &Error) -> String {
    format!("the index is behind, and the next search catches up: {error:#}")
}

pub fn exit_code(kind: ErrorKind) -> ExitCode {
    ExitCode::from(match kind {
        ErrorKind::Usage | ErrorKind::Ambiguous => 2,
        ErrorKind::CannotFit => 3,
        _ => 1,
    })
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(error) = error.downcast_ref::<clap::Error>() {
        error.exit();
    }
    // The reader has all that it wanted, as `head` does.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let kind = error.downcast_ref::<Error>().map(Error::kind);
    let flag = match kind {
        Some(ErrorKind::CannotFit) => " (--budget N, --window N)",
        Some(ErrorKind::Ambiguous) => " (--host NAME, --session ID)",
        Some(ErrorKind::NoSession) => "; `throughline sessions` lists them",
        _ => "",
    };
    note(format_args!("error: {error:#}{flag}"));
    kind.map_or(ExitCode::FAILURE, exit_code)
}
