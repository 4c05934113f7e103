use anyhow::Result;
use clap::Args;

use super::recover::AccessArgs;
use crate::{args::Global, caller};

#[derive(Args)]
#[command(after_help = r#"An MCP client starts this in the project's folder.

Example, in a client's settings:
  {"mcpServers": {"throughline": {"command": "throughline", "args": ["mcp"]}}}"#)]
pub struct Mcp {
    /// The session of calls that name none [default: the calling agent's, else the only one of this folder]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
}

impl Mcp {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.serving_engine().await?;
        let address = caller::with_callers_session(&engine, global.address(self.session.as_deref())).await;
        let access = self.access.access();
        Ok(throughline_server::mcp::serve(engine, address, access, tokio::io::stdin(), tokio::io::stdout()).await?)
    }
}
