use anyhow::{Result, bail};
use throughline_core::{Reference, SessionKey};

use crate::{args::Global, output, tenants};

pub async fn run(global: &Global) -> Result<()> {
    let spinner = output::spinner("verifying, reclaiming and indexing");
    let done = global.existing_engine().await?.maintain(&global.address(None)).await?;
    drop(spinner);
    output::line(format_args!(
        "verified {} messages, reclaimed {} bytes, rebuilt the index",
        done.verified, done.reclaimed_bytes
    ))?;
    list_damage(&done.damaged)
}

/// Prints each damaged original, and fails if there is one.
pub fn list_damage(damaged: &[(SessionKey, Reference)]) -> Result<()> {
    for (session, reference) in damaged {
        output::line(format_args!("damaged: #{reference} of {}", tenants::described(session)))?;
    }
    if !damaged.is_empty() {
        bail!(
            "{} messages no longer match their digests; restore a backup, or run `forget --session ID --allow-ingest` \
             and ingest the logs again",
            damaged.len()
        );
    }
    Ok(())
}
