//! A request's leading instructions and tools, versioned beside the tree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use throughline_core::{
    Codec, Error, ErrorKind, Format, Message, Preamble, Record, RecordScope, Result, Session, TokenCounter, Transcript,
    effects::DirectiveKind,
    tools::{loaded_subject, without_deferred},
};

use crate::{Engine, archive::records, session::align::holds_providers_summary};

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

impl Engine {
    /// A session's latest instructions and tools.
    pub(crate) async fn preamble_of(&self, session: &Session) -> Result<Preamble> {
        let Some(key) = &session.preamble else { return Ok(Preamble::default()) };
        match self.record(&RecordScope::Session(session.archive), key).await? {
            Some(record) => read(&record, &*self.codec),
            None => Ok(Preamble::default()),
        }
    }
}

fn read(record: &Record, codec: &dyn Codec) -> Result<Preamble> {
    let stored: Stored = serde_json::from_str(&record.value)
        .map_err(|cause| Error::new(ErrorKind::Storage, "the session's instructions are damaged").because(cause))?;
    let mut preamble = Preamble::default();
    preamble.instructions =
        stored.instructions.iter().map(|(format, raw)| codec.parse(*format, raw)).collect::<Result<_>>()?;
    preamble.tools = stored.tools;
    preamble.unprinted = stored.unprinted;
    Ok(preamble)
}

/// The tokens of what is printed. Of the deferred tools, only those in `loaded` reach the model.
pub(crate) fn size(preamble: &Preamble, loaded: &BTreeSet<&str>, counter: &dyn TokenCounter) -> usize {
    if preamble.unprinted {
        return 0;
    }
    let is_loaded = |name: &str| loaded.contains(loaded_subject(name).as_str());
    // A client's indentation never reaches the model either.
    let as_shown = |json: &String| match serde_json::from_str(json) {
        Ok(tools) => without_deferred(&tools, &is_loaded).to_string(),
        Err(_) => json.clone(),
    };
    let tools = preamble.tools.as_ref().map_or(0, |tools| counter.count(&as_shown(tools)));
    tools + preamble.instructions.iter().map(|message| counter.message(message)).sum::<usize>()
}

/// The subjects of the deferred tools that a history has loaded.
pub(crate) fn loaded_tools(messages: &[Message]) -> BTreeSet<&str> {
    let directives = messages.iter().flat_map(|message| &message.effects().directives);
    let loading = directives.filter(|directive| directive.kind == DirectiveKind::LoadedTools);
    loading.flat_map(|directive| &directive.subjects).map(String::as_str).collect()
}

/// Whether a message at the start of a branch or view is one that this request has among its instructions. A log has
/// some of those as history, and a client that sends our output back moves a carried summary there.
pub(crate) fn stands_for(request: &Transcript, message: &Message) -> bool {
    let Preamble { instructions, unprinted, .. } = &request.preamble;
    if *unprinted || instructions.is_empty() {
        return false;
    }
    let leads_here = request.messages.first().is_some_and(|first| !first.can_lead());
    let is_same = |instruction: &Message| instruction.fingerprints() == message.fingerprints();
    let is_in_force = message.can_lead() || holds_providers_summary(message);
    (message.can_lead() && leads_here) || (is_in_force && instructions.iter().any(is_same))
}
