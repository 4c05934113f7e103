use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use clap::Args;

use crate::{args::Global, chosen, input, output, page};

#[derive(Args)]
#[command(after_help = "Examples:\n  throughline report\n  throughline report --session demo --html demo.html")]
pub struct Report {
    /// The session, or the start of its id [default: this folder's latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The page to write; - for stdout [default: a private file, which opens in your browser]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Report {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let address = chosen::session(&engine, global, self.session.as_deref()).await?;
        let page = page::render(&engine.inspect(&address).await?);
        let path = match &self.html {
            Some(path) if input::is_stdin(path) => return Ok(output::text(&page)?),
            Some(path) => path.clone(),
            None => tempfile::Builder::new().prefix("throughline-").suffix(".html").tempfile()?.keep()?.1,
        };
        let mut options = std::fs::File::options();
        // It holds the whole conversation.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(true).open(&path);
        file.and_then(|mut file| file.write_all(page.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::note(format_args!("wrote {}", path.display()));
        if self.html.is_none() && open_in_browser(&path).is_err() {
            output::note("no browser was found; open that file yourself, or set BROWSER");
        }
        Ok(())
    }
}

fn open_in_browser(page: &Path) -> std::io::Result<()> {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let program = throughline_hosts::requests::variable("BROWSER").unwrap_or_else(|| usual.to_owned());
    Command::new(program).arg(page).stdin(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
