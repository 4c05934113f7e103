use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use throughline_engine::Request;

use crate::{args::Global, input, output, settings::SettingsArgs};

#[derive(Args)]
#[command(after_help = "Example:\n  throughline status session.jsonl --window 200k --json")]
pub struct Status {
    /// A request, a list of messages or an agent's log; - for stdin
    file: PathBuf,
    /// The session [default: the log's own, else the one that the history continues]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Status {
    pub async fn run(self, global: &Global) -> Result<()> {
        let transcript = input::transcript(&self.file)?;
        output::notes(&transcript.notes);
        let request =
            Request::new(transcript, global.address(self.session.as_deref())).with(self.settings.when_needed());
        let engine = global.engine_for_reading().await?;
        let status = engine.status(request).await.with_context(|| input::name(&self.file))?;
        if self.json {
            return output::json(&status);
        }
        let decision = &status.decision;
        let tokens = decision.tokens;
        let window = decision.window;
        output::line(format_args!("{}: {} (gate {})", decision.verdict, decision.reason, decision.gate))?;
        let percent = tokens.saturating_mul(100) / window;
        output::line(format_args!("{tokens} of {window} tokens ({percent}%), rot {} of 100", decision.rot))?;
        if let Some(session) = &status.session {
            let session = output::one_line(session);
            let given = status.tokens_given;
            output::line(format_args!(
                "that is the context of session {session}; the history as given has {given} tokens"
            ))?;
        }
        Ok(())
    }
}
