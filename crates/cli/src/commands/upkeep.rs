use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;

use crate::{args::Global, output};

#[derive(Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "\
The text leaves the files with the next `throughline maintain`.

Examples:
  throughline forget --session demo
  throughline forget --older-than 90d")]
pub struct Forget {
    /// This session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Every session that has not changed for this long, such as 12h, 90d or 6months
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Option<Duration>,
}

impl Forget {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let address = global.address(self.session.as_deref());
        let forgotten = match self.older_than {
            Some(age) => engine.forget_older(&address, age).await?,
            None => vec![engine.forget(&address).await?],
        };
        for key in &forgotten {
            output::line(format_args!("forgot {} ({})", output::one_line(&key.id), output::one_line(&key.host)))?;
        }
        output::note(match forgotten.len() {
            0 => "no session is that old",
            _ => "`throughline maintain` clears the text from the files and reclaims the space",
        });
        Ok(())
    }
}

/// Forgetting cannot be undone, so minutes that were meant as months must not pass.
fn age(text: &str) -> Result<Duration, &'static str> {
    if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
        return Err("m could be minutes or months; write min or months");
    }
    humantime::parse_duration(text).map_err(|_| "give an age with its unit, such as 12h, 90d or 6months")
}

pub async fn maintain(global: &Global) -> Result<()> {
    let spinner = output::spinner("verifying, reclaiming and indexing");
    let done = global.engine_for_reading().await?.maintain(&global.address(None)).await?;
    drop(spinner);
    output::line(format_args!(
        "verified {} messages, reclaimed {} bytes, rebuilt the index",
        done.verified, done.reclaimed_bytes
    ))?;
    for (session, reference) in &done.damaged {
        output::line(format_args!("damaged: #{reference} of {} ({})", output::one_line(&session.id), session.host))?;
    }
    if !done.damaged.is_empty() {
        bail!(
            "{} messages no longer match their digests; restore a backup, or forget their sessions and ingest the logs again",
            done.damaged.len()
        );
    }
    Ok(())
}
