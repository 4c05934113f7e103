use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use crate::{args::Global, input, output, page};

#[derive(Args)]
#[command(after_help = "Example:\n  throughline report --session demo --html demo.html")]
pub struct Report {
    /// The session
    #[arg(long, value_name = "ID")]
    session: String,
    /// The page to write; - for stdout
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
}

impl Report {
    pub async fn run(self, global: &Global) -> Result<()> {
        let inspection = global.engine_for_reading().await?.inspect(&global.address(Some(&self.session))).await?;
        let page = page::render(&inspection);
        if input::is_stdin(&self.html) {
            return Ok(output::text(&page)?);
        }
        let mut options = std::fs::File::options();
        // It holds the whole conversation.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(true).open(&self.html);
        file.and_then(|mut file| file.write_all(page.as_bytes()))
            .with_context(|| format!("cannot write {}", self.html.display()))?;
        output::note(format_args!("wrote {}", self.html.display()));
        Ok(())
    }
}
