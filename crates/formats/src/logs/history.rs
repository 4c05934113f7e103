//! The transcript that a log's reader builds up.

use std::mem::take;

use serde::{Deserialize, Serialize};
use throughline_core::{Abandoned, Format, HostSummary, Message, Transcript};

/// Messages are those of the part being read. The rest outlives it in a cursor.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    #[serde(skip)]
    pub messages: Vec<Message>,
    #[serde(skip)]
    pub abandoned: Vec<Abandoned>,
    #[serde(skip)]
    pub base_instructions: Vec<Message>,
    #[serde(skip)]
    summaries: Vec<HostSummary>,
    /// Whether an earlier part was read before this one.
    pub resumed: bool,
    pub session: Option<String>,
    pub parent: Option<String>,
    pub model: Option<String>,
    pub window: Option<usize>,
    pub folder: Option<String>,
    pub branch: Option<String>,
}

/// Keeps the value last named.
pub(super) fn update<T>(known: &mut Option<T>, named: Option<T>) {
    if named.is_some() {
        *known = named;
    }
}

impl History {
    pub fn summary(&mut self, text: impl Into<String>) {
        // A boundary comes first, and its summary may follow.
        self.summaries.pop_if(|last| last.after == self.messages.len() && last.text.is_empty());
        self.summaries.push(HostSummary::new(self.messages.len(), text));
    }

    /// Abandons all but the first `keep` messages.
    pub fn rewind(&mut self, keep: usize) {
        if keep >= self.messages.len() {
            return;
        }
        let left = self.messages.split_off(keep);
        // A branch that left the abandoned part now leaves the current one earlier, by way of that part.
        for branch in self.abandoned.iter_mut().rev().take_while(|branch| branch.after > keep) {
            branch.messages.splice(0..0, left[..branch.after - keep].iter().cloned());
            branch.after = keep;
        }
        self.abandoned.push(Abandoned::new(keep, left));
        self.summaries.retain(|summary| summary.after <= keep);
    }

    /// Hands out the part that was read.
    pub fn finish(&mut self, format: Format) -> Transcript {
        let mut transcript = Transcript::new(format, take(&mut self.messages));
        transcript.preamble.unprinted = !self.base_instructions.is_empty();
        transcript.preamble.instructions = take(&mut self.base_instructions);
        transcript.abandoned = take(&mut self.abandoned);
        transcript.abandoned.retain(|branch| !branch.messages.is_empty());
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
