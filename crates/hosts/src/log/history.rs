//! The transcript that a log's reader builds up.

use std::mem::take;

use serde::{Deserialize, Serialize};
use throughline_core::{Abandoned, Format, HostSummary, Message, Transcript};

/// Messages are those of the part being read. The rest outlives it in a cursor.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// The current branch.
    #[serde(skip)]
    pub messages: Vec<Message>,
    #[serde(skip)]
    pub(crate) abandoned: Vec<Abandoned>,
    /// The indexes of those that leave the current branch, in its order.
    #[serde(skip)]
    forks: Vec<usize>,
    #[serde(skip)]
    pub(crate) base_instructions: Vec<Message>,
    #[serde(skip)]
    summaries: Vec<HostSummary>,
    /// Whether an earlier part was read before this one.
    pub resumed: bool,
    /// The log's own session id.
    pub session: Option<String>,
    /// The session that it goes on from.
    pub parent: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) window: Option<usize>,
    pub(crate) folder: Option<String>,
    pub(crate) branch: Option<String>,
}

/// Keeps the value last named.
pub(crate) fn update<T>(known: &mut Option<T>, named: Option<T>) {
    if named.is_some() {
        *known = named;
    }
}

impl History {
    pub(crate) fn summary(&mut self, text: impl Into<String>) {
        // A boundary comes first, and its summary may follow.
        self.summaries.pop_if(|last| last.after == self.messages.len() && last.text.is_empty());
        self.summaries.push(HostSummary::new(self.messages.len(), text));
    }

    /// Abandons all but the first `keep` messages.
    pub(crate) fn rewind(&mut self, keep: usize) {
        if keep >= self.messages.len() {
            return;
        }
        let left = self.messages.split_off(keep);
        // The branches that left the abandoned part stay with it.
        while let Some(fork) = self.forks.pop_if(|fork| self.abandoned[*fork].after > keep) {
            self.abandoned[fork].after -= keep;
            self.abandoned[fork].leaves = Some(self.abandoned.len());
        }
        self.branch_off(left);
        self.summaries.truncate(self.summaries.partition_point(|summary| summary.after <= keep));
    }

    /// Starts an abandoned branch after the messages so far, and gives its index.
    pub(crate) fn branch_off(&mut self, messages: Vec<Message>) -> usize {
        self.forks.push(self.abandoned.len());
        self.abandoned.push(Abandoned::new(self.messages.len(), messages));
        self.abandoned.len() - 1
    }

    /// Hands out the part that was read.
    pub fn finish(&mut self, format: Format) -> Transcript {
        let mut transcript = Transcript::new(format, take(&mut self.messages));
        transcript.preamble.unprinted = !self.base_instructions.is_empty();
        transcript.preamble.instructions = take(&mut self.base_instructions);
        transcript.abandoned = take(&mut self.abandoned);
        self.forks.clear();
        transcript.host_summaries = take(&mut self.summaries);
        transcript.session = self.session.clone();
        transcript.parent = self.parent.clone();
        transcript.model = self.model.clone();
        transcript.window = self.window;
        transcript.folder = self.folder.clone();
        transcript.branch = self.branch.clone();
        self.resumed = true;
        transcript
    }
}
