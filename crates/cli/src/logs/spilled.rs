//! Claude Code and opencode log only a preview of a large result, and keep the result in a file.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use throughline_core::{Codec, Edit, Item, Message, ToolResult, Transcript};
use throughline_formats::{Formats, MAX_RECORD_BYTES};

use super::find;
use crate::install::Agent;

const PREVIEW_START: &str = "<persisted-output>";
const BEFORE_PATH: &str = "saved to: ";
/// After a command's output, opencode tells here of a timeout or an abort. The file lacks that.
const SHELL_REMARKS: &str = "\n\n<shell_metadata>\n";
/// Escapes must not take the message past the limit of a record.
const MAX_BYTES: u64 = MAX_RECORD_BYTES as u64 / 8;

/// A result of several blocks is saved as their JSON.
#[derive(Deserialize)]
struct Block {
    text: String,
}

/// What opencode's reader leaves beside a message of results.
#[derive(Deserialize)]
struct Cut {
    /// The file of each result that was cut, by the id of its call.
    #[serde(rename = "outputPaths")]
    paths: HashMap<String, String>,
}

/// The folder in which a host keeps the results that its log has only previews of.
pub enum Spilled {
    ClaudeCode(PathBuf),
    Opencode(PathBuf),
}

impl Spilled {
    /// For a transcript from this file, whose path has no links in it. `None` for a host that keeps no such folder.
    pub fn of(transcript: &Transcript, log: Option<&Path>) -> Option<Self> {
        let host = transcript.host.as_deref()?;
        if host == Agent::ClaudeCode.name() {
            Some(Self::ClaudeCode(find::session_folder(log?).join("tool-results")))
        } else if host == Agent::Opencode.name() {
            let named = std::env::var_os("XDG_DATA_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
            let data = named.or_else(|| Some(dirs::home_dir()?.join(".local/share")))?;
            Some(Self::in_opencodes(&data.join(host)))
        } else {
            None
        }
    }

    /// For the folder that holds opencode's database.
    pub fn in_opencodes(data: &Path) -> Self {
        Self::Opencode(data.canonicalize().unwrap_or_else(|_| data.to_owned()).join("tool-output"))
    }

    /// Puts each result in the place of its preview. A note tells of those whose file cannot be had.
    pub fn restore(&self, transcript: &mut Transcript) {
        let abandoned = transcript.abandoned.iter_mut().flat_map(|branch| &mut branch.messages);
        let previews: usize = transcript.messages.iter_mut().chain(abandoned).map(|message| self.fill(message)).sum();
        if previews > 0 {
            let folder = self.folder().display();
            transcript
                .notes
                .push(format!("{previews} large results stay previews: {folder} has no readable copy of them"));
        }
    }

    fn folder(&self) -> &Path {
        let (Self::ClaudeCode(folder) | Self::Opencode(folder)) = self;
        folder
    }

    /// Gives the number of previews that stay.
    fn fill(&self, message: &mut Message) -> usize {
        let mut edits = Vec::new();
        let mut missing = 0;
        for (item, content) in message.items().iter().enumerate() {
            let Item::Result(result) = content else { continue };
            let Some((path, remarks)) = self.named_by(message, result) else { continue };
            // Only the name counts: a tool can forge the path, and must not choose which folder we read from.
            let name = path.rsplit(['/', '\\', ':']).next().unwrap_or_default();
            match read(self.folder().join(name)) {
                Ok(text) => edits.push(Edit::Replace { item, text: text + remarks }),
                Err(_) => missing += 1,
            }
        }
        if !edits.is_empty()
            && let Some(whole) = Formats.edit(message, &edits)
        {
            *message = whole;
        }
        missing
    }

    /// For a preview: the path of its file, and what the host said after the result.
    fn named_by<'a>(&self, message: &Message, result: &'a ToolResult) -> Option<(String, &'a str)> {
        match self {
            Self::ClaudeCode(_) => {
                let first_line = result.text.strip_prefix(PREVIEW_START)?.trim_start().lines().next()?;
                Some((first_line.split_once(BEFORE_PATH)?.1.trim_end().to_owned(), ""))
            }
            // All of its sessions share the folder, so a result's own words must not name the file.
            Self::Opencode(_) => {
                let mut cut: Cut = serde_json::from_str(message.provenance().extra.as_deref()?).ok()?;
                let remarks = result.text.rfind(SHELL_REMARKS).map_or("", |at| &result.text[at..]);
                Some((cut.paths.remove(&result.call_id)?, remarks))
            }
        }
    }
}

fn read(path: PathBuf) -> io::Result<String> {
    // The host's own path has no links in it, and one below it could lead out of the folder.
    let is_in_place = path.canonicalize()? == path;
    let metadata = fs::metadata(&path)?;
    if !is_in_place || !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
    let is_blocks = path.extension().is_some_and(|ending| ending == "json");
    Ok(match is_blocks.then(|| serde_json::from_str::<Vec<Block>>(&text)) {
        Some(Ok(blocks)) => blocks.into_iter().map(|block| block.text).collect::<Vec<_>>().join("\n"),
        _ => text,
    })
}
