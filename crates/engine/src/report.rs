use std::fmt;

use serde::Serialize;
use throughline_core::{Repair, ViewId};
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
    /// What it took to make the output valid.
    pub repairs: Vec<Repair>,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// How long it took.
    pub milliseconds: u64,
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
