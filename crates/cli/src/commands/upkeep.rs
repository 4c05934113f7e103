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
    /// Every session that has not changed for this long, such as 12h or 90d
    #[arg(long, value_name = "AGE")]
    older_than: Option<humantime::Duration>,
}

impl Forget {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (engine, address) = (global.engine_for_reading().await?, global.address(self.session.as_deref()));
        let forgotten = match self.older_than {
            Some(age) => engine.forget_older(&address, age.into()).await?,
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
