use throughline_core::{Entry, Format, Repair, Result, Transcript};

use crate::{Address, Engine, runtime, session::preamble};

/// A session's whole current branch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// A bare list, or for Anthropic an object with `system` and `messages`.
    pub json: String,
    /// What it took to make the list valid.
    pub repairs: Vec<Repair>,
}

impl Engine {
    /// The original history, in `to` or else in the format of its last message. Nothing is redacted.
    pub async fn export(&self, address: &Address, to: Option<Format>) -> Result<Exported> {
        let session = self.session(address).await?;
        let ledger = self.ledger_of(&session.key).await?;
        let leaf = address.branch.unwrap_or(ledger.session.leaf);
        let mut entries: Vec<Entry> = ledger.branch(leaf).map(|step| step.entry.clone()).collect();
        drop(ledger);
        let own_format = entries.last().map_or(Format::Chat, |entry| entry.message.format());
        let mut source = Transcript::new(own_format, Vec::new());
        source.preamble = self.preamble_of(&session).await?;
        let codec = self.codec.clone();
        runtime::blocking(move || {
            let among_instructions = |entry: &&Entry| preamble::stands_for(&source, &entry.message);
            entries.drain(..entries.iter().take_while(among_instructions).count());
            let format = to.unwrap_or(own_format);
            let adapted = codec.adapt(entries, format, None);
            let messages: Vec<_> = adapted.entries.into_iter().map(|entry| entry.message).collect();
            Ok(Exported { json: codec.write(&source, &messages, Some(format))?, repairs: adapted.repairs })
        })
        .await
    }
}
