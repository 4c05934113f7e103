//! Command hooks. The agents that have them share one protocol.

use std::time::Duration;

/// A session begins, is resumed, or goes on after a compaction.
pub const SESSION_START: &str = "SessionStart";
/// The user has sent a prompt.
pub const PROMPT: &str = "UserPromptSubmit";
/// The agent is about to compact.
pub const BEFORE_COMPACTION: &str = "PreCompact";
pub(crate) const SESSION_END: &str = "SessionEnd";

/// What stands before the names of our tools.
pub const TOOL_PREFIX: &str = "mcp__throughline__";

/// One agent's.
#[derive(Debug)]
pub struct Hooks {
    /// The events that we subscribe to.
    pub events: &'static [&'static str],
    /// What the user must do before new hooks run.
    pub approval: Option<&'static str>,
    /// Where an MCP call's `_meta` names the session that makes it, as a JSON pointer.
    pub calling_session: Option<&'static str>,
    /// The tokens that its hook at a session's start can be allowed to add, where that is enough for a checkpoint.
    pub checkpoint_room: Option<usize>,
}

/// The time after which a hook gives up rather than hold its agent.
pub fn time_limit(event: &str) -> Duration {
    match event {
        SESSION_START => Duration::from_secs(15),
        BEFORE_COMPACTION => Duration::from_secs(25),
        SESSION_END => Duration::from_millis(1_400),
        _ => Duration::from_secs(5),
    }
}
