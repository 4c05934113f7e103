//! A request's leading instructions and tools, versioned beside the tree.

use serde::{Deserialize, Serialize};
use throughline_core::{Codec, Error, ErrorKind, Format, Preamble, Record, Result, TokenCounter};

use crate::records;

#[derive(Serialize, Deserialize)]
struct Stored {
    instructions: Vec<(Format, String)>,
    tools: Option<String>,
    unprinted: bool,
}

/// The key of the record that holds this version, unless there is nothing to hold.
pub(crate) fn key(preamble: &Preamble) -> Option<String> {
    let mut hasher = blake3::Hasher::new();
    for part in preamble.instructions.iter().map(|message| message.raw()).chain(preamble.tools.as_deref()) {
        hasher.update(part.as_bytes()).update(&[0]);
    }
    (hasher.count() > 0).then(|| records::preamble(&hasher.finalize()))
}

pub(crate) fn record(key: &str, preamble: &Preamble) -> Record {
    let instructions = preamble.instructions.iter().map(|message| (message.format(), message.raw().to_owned()));
    let stored =
        Stored { instructions: instructions.collect(), tools: preamble.tools.clone(), unprinted: preamble.unprinted };
    records::record(key, &stored)
}

pub(crate) fn read(record: &Record, codec: &dyn Codec) -> Result<Preamble> {
    let stored: Stored = serde_json::from_str(&record.value)
        .map_err(|cause| Error::new(ErrorKind::Storage, "the session's instructions are damaged").because(cause))?;
    let mut preamble = Preamble::default();
    preamble.instructions =
        stored.instructions.iter().map(|(format, raw)| codec.parse(*format, raw)).collect::<Result<_>>()?;
    (preamble.tools, preamble.unprinted) = (stored.tools, stored.unprinted);
    Ok(preamble)
}

/// The tokens of what is printed.
pub(crate) fn size(preamble: &Preamble, counter: &dyn TokenCounter) -> usize {
    if preamble.unprinted {
        return 0;
    }
    // A client's indentation never reaches the model.
    let compact = |tools: &String| {
        serde_json::from_str(tools).map_or(tools.clone(), |tools: serde_json::Value| tools.to_string())
    };
    let tools = preamble.tools.as_ref().map_or(0, |tools| counter.count(&compact(tools)));
    tools + preamble.instructions.iter().map(|message| counter.message(message)).sum::<usize>()
}
