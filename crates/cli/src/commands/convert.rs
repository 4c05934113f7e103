use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::Args;
use throughline_core::{Format, text::counted};

use crate::{input, output, settings};

#[derive(Args)]
#[command(after_help = "Example:\n  throughline convert session.jsonl --to anthropic > messages.json")]
pub struct Convert {
    /// A request, a list of messages or an agent's log; - for stdin
    file: PathBuf,
    /// Print a bare list in this format [default: the input's own format and envelope, repaired]
    #[arg(long, value_name = "FORMAT", value_parser = settings::format())]
    to: Option<Format>,
}

#[derive(Args)]
#[command(after_help = "It exits with 1 if there is a fault.\n\nExample:\n  throughline check request.json")]
pub struct Check {
    /// A request, a list of messages or an agent's log; - for stdin
    file: PathBuf,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let transcript = input::transcript(&self.file)?;
        let converted = throughline_formats::convert(&transcript, self.to).with_context(|| input::name(&self.file))?;
        output::line(&converted.json)?;
        output::notes(&transcript.notes);
        output::repairs(&converted.repairs);
        Ok(())
    }
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let transcript = input::transcript(&self.file)?;
        output::notes(&transcript.notes);
        let faults = throughline_formats::check(&transcript);
        let name = input::name(&self.file);
        let format = transcript.format;
        if faults.is_empty() {
            output::note(format_args!("{name}: valid {format}, {}", counted(transcript.messages.len(), "message")));
            return Ok(ExitCode::SUCCESS);
        }
        // The verdict stands even if the reader has left.
        faults.iter().try_for_each(output::line).ok();
        let remedy = match transcript.held_by_provider {
            true => "the provider holds its history, so it is not repaired",
            false => "`throughline convert` repairs it",
        };
        output::note(format_args!("{name}: invalid {format} (faults: {}); {remedy}", faults.len()));
        Ok(ExitCode::FAILURE)
    }
}
