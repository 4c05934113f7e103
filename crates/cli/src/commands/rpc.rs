use anyhow::Result;
use clap::Args;
use tokio::io::BufReader;

use crate::{args::Global, settings::SettingsArgs, summarizer::SummarizerArgs};

/// Each read of stdin is a trip to another thread, and a request holds a whole history.
const READ_BYTES: usize = 256 << 10;

#[derive(Args)]
#[command(after_help = r#"The flags hold for whatever a request leaves out.

Example:
  echo '{"v":1,"id":1,"method":"search","params":{"session":"demo","query":"staging port"}}' | throughline rpc"#)]
pub struct Rpc {
    /// Serve an agent's plugin, for which notes are on by default
    #[arg(long)]
    in_agent: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    summarizer: SummarizerArgs,
}

impl Rpc {
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut settings = self.settings.when_needed();
        settings.notes = global.notes.unwrap_or(self.in_agent);
        let engine = self.summarizer.equip(global.serving_engine().await?, &mut settings, |_| {})?;
        let rpc = throughline_server::rpc::Rpc::new(engine, global.address(None), settings);
        Ok(rpc.serve(BufReader::with_capacity(READ_BYTES, tokio::io::stdin()), tokio::io::stdout()).await?)
    }
}
