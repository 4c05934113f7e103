use std::fmt;

use serde::Serialize;
use throughline_core::{Repair, Spent, ViewId};
use throughline_policy::{Decision, Section};

pub(crate) const REPORT_VERSION: u32 = 1;

/// What [`Engine::prepare`](crate::Engine::prepare) did. It holds no conversation text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this JSON's layout.
    pub version: u32,
    /// The session's host.
    pub host: String,
    /// The session's id.
    pub session: String,
    /// The view that records the output.
    pub view: ViewId,
    /// Whether this request was compacted anew.
    pub compacted: bool,
    /// The policy's name.
    pub policy: String,
    /// The budget of a compaction.
    pub budget: usize,
    /// Whether to compact, and why.
    pub decision: Decision,
    /// The messages that came in, leading instructions included.
    pub messages_before: usize,
    /// The messages that go out, leading instructions included.
    pub messages_after: usize,
    /// The tokens that came in, instructions and tools included.
    pub tokens_before: usize,
    /// The tokens that go out, instructions and tools included.
    pub tokens_after: usize,
    /// How many originals were new.
    pub archived: u64,
    /// How many new tool results were cut to the cap.
    pub capped: usize,
    /// The tokens that automatic recall attached.
    pub recalled: usize,
    /// Where the output's tokens go.
    pub sections: Vec<Section>,
    /// What became of the summary, where a summarizer is set and this compaction had a use for one.
    pub summary: Option<SummaryReport>,
    /// What it took to make the output valid.
    pub repairs: Vec<Repair>,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// How long it took.
    pub milliseconds: u64,
}

/// What [`Engine::status`](crate::Engine::status) found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// What `prepare` would decide. Its size is that of the session's last output and what came since.
    #[serde(flatten)]
    pub decision: Decision,
    /// Our count of the history as it was given, instructions and tools included.
    pub tokens_given: usize,
    /// With [`Settings::notes`](crate::Settings::notes), whether a compaction is near enough to ask for a note.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_near: bool,
    /// The id of the archived session that the history belongs to, if there is one.
    pub session: Option<String>,
}

/// What became of a model's summary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SummaryReport {
    /// Whether the checkpoint holds a summary.
    pub used: bool,
    /// Whether all of this is about the agent's own hand-over note.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_note: bool,
    /// Whether that is a stored one, unchanged.
    pub reused: bool,
    /// Why no new summary could be had.
    pub failure: Option<String>,
    /// Whether `excerpt` stood in for a policy that needs a summary.
    pub fell_back: bool,
    /// What the model calls cost, failed ones included.
    pub spent: Spent,
    /// The lines removed because the history does not bear them out.
    pub lines_removed: usize,
    /// The lines removed for lack of room.
    pub lines_trimmed: usize,
}

/// One line: whether there is a summary, and what it cost.
impl fmt::Display for SummaryReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spent { requests, input, output, .. } = self.spent;
        let removed = self.lines_removed;
        let kind = if self.is_note { "note" } else { "summary" };
        let state = match (self.used, self.reused) {
            (false, _) => "none",
            (true, true) => "reused",
            (true, false) => "written",
        };
        write!(
            formatter,
            "{kind}: {state}; requests {requests}, tokens in {input}, out {output}; ungrounded lines removed {removed}"
        )
    }
}

/// One line: messages and tokens before and after, and the time.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session, messages_before, messages_after, tokens_before, tokens_after, milliseconds, .. } = self;
        write!(
            formatter,
            "session {}: {messages_before} -> {messages_after} messages, {tokens_before} -> {tokens_after} tokens, \
             {milliseconds} ms",
            session.escape_debug()
        )
    }
}
