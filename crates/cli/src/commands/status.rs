use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use throughline_engine::Request;

use crate::{args::Global, chosen, input, output, overview, settings::SettingsArgs};

#[derive(Args)]
#[command(after_help = "Examples:\n  throughline status\n  throughline status session.jsonl --window 200k --json")]
pub struct Status {
    /// A request, a list of messages or an agent's log; - for stdin [default: an archived session]
    file: Option<PathBuf>,
    /// The session [default: the log's own, else the one that the history continues; without a file, this folder's latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Print JSON
    #[arg(long, requires = "file")]
    json: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Status {
    pub async fn run(self, global: &Global) -> Result<()> {
        let Some(file) = &self.file else {
            let engine = global.engine_for_reading().await?;
            let address = chosen::session(&engine, global, self.session.as_deref()).await?;
            return Ok(output::line(overview::of(&engine.inspect(&address).await?))?);
        };
        let transcript = input::transcript(file)?;
        output::notes(&transcript.notes);
        let request =
            Request::new(transcript, global.address(self.session.as_deref())).with(self.settings.when_needed());
        let engine = global.engine_for_reading().await?;
        let status = engine.status(request).await.with_context(|| input::name(file))?;
        if self.json {
            return output::json(&status);
        }
        let decision = &status.decision;
        let tokens = decision.tokens;
        let window = decision.window;
        output::line(format_args!("{}: {}", decision.verdict, decision.reason))?;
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
