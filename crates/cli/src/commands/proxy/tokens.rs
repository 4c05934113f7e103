//! Where the proxy's access tokens come from.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use throughline_server::proxy::{Access, AccessTokens};

use crate::failure::usage;

/// It is no flag, since any user of a machine can read a command line.
const VARIABLE: &str = "THROUGHLINE_TOKENS";
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub fn at_start(file: Option<&Path>) -> Result<AccessTokens> {
    let (source, text) = match (file, std::env::var_os(VARIABLE)) {
        (Some(_), Some(_)) => return Err(usage(format!("give --tokens-file or {VARIABLE}, not both"))),
        (Some(path), None) => (path.display().to_string(), read(path)?),
        (None, Some(text)) => (VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
        (None, None) => return Ok(AccessTokens::default()),
    };
    // Whoever asked for tokens must not get an open proxy.
    let tokens: AccessTokens = text.parse().with_context(|| source.clone())?;
    if tokens.is_empty() { Err(usage(format!("{source} holds no CALLER=TOKEN pair"))) } else { Ok(tokens) }
}

/// Keeps the proxy's tokens those of the file. It compares contents, which also follows a replaced file or link.
pub async fn follow(file: PathBuf, access: Access) {
    let mut last_seen = None;
    let mut in_force = None;
    loop {
        let seen = Some(read(&file).map_err(|error| format!("{error:#}")));
        // A file that is being written differs from one look to the next, and half a token must not count.
        let is_settled = seen == last_seen;
        if let Some(content) = seen.as_ref().filter(|_| is_settled && seen != in_force) {
            match content.clone().and_then(|text| text.parse::<AccessTokens>().map_err(|error| error.to_string())) {
                Ok(tokens) => take(tokens, &access, in_force.is_some()),
                Err(problem) => tracing::warn!("the earlier access tokens still hold: {problem}"),
            }
            in_force.clone_from(&seen);
        }
        last_seen = seen;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn take(tokens: AccessTokens, access: &Access, is_change: bool) {
    let is_empty = tokens.is_empty();
    access.replace(tokens);
    if is_empty {
        tracing::warn!("the tokens file holds no token now, so nobody is let in");
    } else if is_change {
        tracing::info!("reloaded the access tokens");
    }
}

fn read(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(throughline_formats::decode(&bytes)?.into_owned())
}
