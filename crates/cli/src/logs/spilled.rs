//! Some agents log only a preview of a large result, and keep the result in a file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use throughline_core::{Codec, Edit, Item, Message, Transcript};
use throughline_formats::{Formats, MAX_RECORD_BYTES};
use throughline_hosts::files::Spill;

/// Escapes must not take the message past the limit of a record.
const MAX_BYTES: u64 = MAX_RECORD_BYTES as u64 / 8;

/// A result of several blocks is saved as their JSON.
#[derive(Deserialize)]
struct Block {
    text: String,
}

/// Puts each result in the place of its preview. A note tells of those whose file cannot be had.
///
/// `source` is the file that the transcript is from, by a path that has no links in it.
pub fn restore(transcript: &mut Transcript, source: Option<&Path>) {
    let Some(spill) = super::host_of(transcript).and_then(|host| host.files.spill.as_ref()) else { return };
    let Some(folder) = (spill.folder)(source) else { return };
    let abandoned = transcript.abandoned.iter_mut().flat_map(|branch| &mut branch.messages);
    let messages = transcript.messages.iter_mut().chain(abandoned);
    let previews: usize = messages.map(|message| fill(message, spill, &folder)).sum();
    if previews > 0 {
        let folder = folder.display();
        transcript.notes.push(format!("{previews} large results stay previews: {folder} has no readable copy of them"));
    }
}

/// Gives the number of previews that stay.
fn fill(message: &mut Message, spill: &Spill, folder: &Path) -> usize {
    let mut edits = Vec::new();
    let mut missing = 0;
    for (item, content) in message.items().iter().enumerate() {
        let Item::Result(result) = content else { continue };
        let Some((path, remarks)) = (spill.file_of)(message, result) else { continue };
        // Only the name counts: a tool can forge the path, and must not choose which folder we read from.
        let name = path.rsplit(['/', '\\', ':']).next().unwrap_or_default();
        match read(folder.join(name)) {
            Ok(text) => edits.push(Edit::Replace { item, text: text + &remarks }),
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
