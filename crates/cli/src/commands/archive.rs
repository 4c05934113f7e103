use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use throughline_core::{Format, Session};

use crate::{args::Global, output, settings};

#[derive(Args)]
#[command(after_help = "Example:\n  throughline export --session demo --to openai-chat > history.json")]
pub struct Export {
    /// The session
    #[arg(long, value_name = "ID")]
    session: String,
    /// The format [default: that of its last message]
    #[arg(long, value_name = "FORMAT", value_parser = settings::format())]
    to: Option<Format>,
}

#[derive(Args)]
#[command(after_help = "Example:\n  throughline sessions --host claude-code --json")]
pub struct Sessions {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Export {
    pub async fn run(self, global: &Global) -> Result<()> {
        let exported = global.engine_for_reading().await?.export(&global.address(Some(&self.session)), self.to).await?;
        output::line(&exported.json)?;
        output::repairs(&exported.repairs);
        Ok(())
    }
}

impl Sessions {
    pub async fn run(self, global: &Global) -> Result<()> {
        let sessions = global.engine_for_reading().await?.sessions(&global.address(None)).await?;
        if self.json {
            return output::json(&sessions.iter().map(Session::listing).collect::<Vec<_>>());
        }
        if sessions.is_empty() {
            output::note("no sessions yet; `throughline compact` and `throughline ingest` add them");
            return Ok(());
        }
        let heading = ["SESSION", "HOST", "MESSAGES", "CHANGED", "PARENT", "PROJECT"].map(str::to_owned);
        let rows: Vec<[String; 6]> = [heading].into_iter().chain(sessions.iter().map(as_row)).collect();
        let widths: [usize; 6] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
        for row in &rows {
            let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            output::line(cells.trim_end())?;
        }
        Ok(())
    }
}

fn timestamp(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

fn as_row(session: &Session) -> [String; 6] {
    let messages = session.messages.to_string();
    let updated = timestamp(session.updated);
    let parent = session.parent.as_ref().map_or("-", |parent| &parent.key.id);
    let project = session.project.as_deref().unwrap_or("-");
    [session.key.id.as_str(), &session.key.host, &messages, &updated, parent, project].map(output::one_line)
}
