use anyhow::Result;
use clap::Args;
use throughline_core::tools::{READ, SEARCH};

use crate::{args::Global, chosen, output, settings::SettingsArgs};

#[derive(Args)]
#[command(after_help = r#"Examples:
  throughline handoff > HANDOFF.md
  codex "$(throughline handoff --session 4f1c --budget 8k)""#)]
pub struct Handoff {
    /// The session, or the start of its id [default: this folder's latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Handoff {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.existing_engine().await?;
        let address = chosen::session(&engine, global, self.session.as_deref()).await?;
        output::line(engine.handoff(&address, &self.settings.now()).await?)?;
        let id = address.id.unwrap_or_default();
        Ok(output::line(format_args!(
            "That is a record of an earlier session, which this one takes over. To look up the rest of it, give {SEARCH} \
             or {READ} \"session\": {}, or run `throughline search --session {} QUERY`.",
            serde_json::json!(id),
            shlex::try_quote(&id)?
        ))?)
    }
}
