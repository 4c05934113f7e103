//! In some agents, a fork names the part of its parent's log that it starts from, and does not repeat it.

use std::path::Path;

use anyhow::{Context, Result};
use throughline_hosts::log::log_buffer;

use super::{MAX_ANCESTORS, find};
use crate::input::{self, Content};

/// A header holds the agent's instructions, and is far shorter than this.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// A log with what it inherits, and what the user should know of that.
pub fn with_inherited(path: &Path) -> Result<(Content, Vec<String>)> {
    let mut notes = Vec::new();
    let content = join(path, u64::MAX, MAX_ANCESTORS, &mut notes)?;
    Ok((content, notes))
}

/// The first `length` bytes of a log, with its base after its header.
fn join(path: &Path, length: u64, ancestors: usize, notes: &mut Vec<String>) -> Result<Content> {
    let mut content = input::open(path)?;
    let header = content.first_line(MAX_HEADER_BYTES.min(length))?;
    let mut inherited = Vec::new();
    if let Some((host, base)) = throughline_hosts::ALL.iter().find_map(|host| Some((host, (host.files.base)(&header)?)))
    {
        let parent = path.canonicalize().ok().and_then(|path| find::log_of(host, &base.session, &path));
        match parent {
            Some(parent) if ancestors > 0 => {
                let joined = join(&parent, base.bytes, ancestors - 1, notes);
                inherited =
                    joined.with_context(|| format!("its parent's log {}", parent.display()))?.into_bytes(u64::MAX)?;
            }
            _ => notes.push(format!("it is a fork of {:?}, whose log is not here", base.session)),
        }
    }
    if inherited.is_empty() {
        return Ok(if length == u64::MAX { content } else { Content::Bytes(content.into_bytes(length)?) });
    }

    let own = content.into_bytes(length)?;
    let size = (own.len() + inherited.len()) as u64;
    input::check_size(size)?;
    let mut bytes = log_buffer(size)?;
    for part in [&header, &inherited, own.get(header.len()..).unwrap_or_default()] {
        bytes.extend_from_slice(part);
    }
    Ok(Content::Bytes(bytes))
}
