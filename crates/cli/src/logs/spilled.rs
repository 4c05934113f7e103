//! Claude Code logs only a preview of a large result, and keeps the result in a file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use throughline_core::{Codec, Edit, Item, Message, Transcript};
use throughline_formats::{Formats, MAX_RECORD_BYTES};

use super::find;

const PREVIEW_START: &str = "<persisted-output>";
const BEFORE_PATH: &str = "saved to: ";
const FOLDER: &str = "tool-results";
/// Escapes must not take the message past the limit of a record.
const MAX_BYTES: u64 = MAX_RECORD_BYTES as u64 / 8;

/// A result of several blocks is saved as their JSON.
#[derive(Deserialize)]
struct Block {
    text: String,
}

/// Puts each result in the place of its preview. It gives the number of those that stay, since their file cannot be had.
pub fn restore(transcript: &mut Transcript, log: &Path) -> usize {
    let folder = folder_of(log);
    let abandoned = transcript.abandoned.iter_mut().flat_map(|branch| &mut branch.messages);
    transcript.messages.iter_mut().chain(abandoned).map(|message| fill(message, &folder)).sum()
}

/// What the user should know if previews stayed.
pub fn note(previews: usize, log: &Path) -> Option<String> {
    let folder = folder_of(log);
    let folder = folder.display();
    (previews > 0).then(|| format!("{previews} large results stay previews: {folder} has no readable copy of them"))
}

fn folder_of(log: &Path) -> PathBuf {
    find::session_folder(log).join(FOLDER)
}

/// Gives the number of previews that stay.
fn fill(message: &mut Message, folder: &Path) -> usize {
    let mut edits = Vec::new();
    let mut missing = 0;
    for (item, content) in message.items().iter().enumerate() {
        let Item::Result(result) = content else { continue };
        match file_name(&result.text).map(|name| read(folder.join(name))) {
            Some(Ok(text)) => edits.push(Edit::Replace { item, text }),
            Some(Err(_)) => missing += 1,
            None => {}
        }
    }
    if !edits.is_empty()
        && let Some(whole) = Formats.edit(message, &edits)
    {
        *message = whole;
    }
    missing
}

/// Only the name counts: any tool can print such a preview, and must not choose which folder we read from.
fn file_name(result: &str) -> Option<&str> {
    let first_line = result.strip_prefix(PREVIEW_START)?.trim_start().lines().next()?;
    let (_, path) = first_line.split_once(BEFORE_PATH)?;
    path.trim_end().rsplit(['/', '\\', ':']).next()
}

fn read(path: PathBuf) -> io::Result<String> {
    // The log's path has no links in it, and one below it could lead out of the session's folder.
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
