//! Agents' command hooks: what an event asks for, and what to answer. The caller archives the log.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::json;
use throughline_core::{
    Error, ErrorKind, Result, Transcript,
    tools::{PIN, READ, SEARCH},
};
use throughline_engine::{Address, Engine, Settings, Supplement, ToolNames};
use throughline_hosts::hooks::{self, BEFORE_COMPACTION, PROMPT, SESSION_START, TOOL_PREFIX};

/// Hosts put a file's path in place of a longer reply, unless the hook's own settings allow more.
const USUAL_ROOM_TOKENS: usize = 2_500;
/// How they count those tokens.
const BYTES_PER_TOKEN: usize = 4;
/// For the line that names the session.
const INTRODUCTION_TOKENS: usize = 150;
const MAX_ID_BYTES: usize = 200;
/// The tools by which a host starts a subagent and waits for it.
const DELEGATING_TOOLS: [&str; 2] = ["Task", "Agent"];

/// What a host tells a hook.
#[derive(Clone, Debug)]
pub struct Event(Fields);

#[derive(Clone, Debug, Deserialize)]
struct Fields {
    hook_event_name: String,
    session_id: String,
    transcript_path: Option<PathBuf>,
    cwd: Option<String>,
    agent_id: Option<String>,
    source: Option<String>,
    prompt: Option<String>,
    agent_transcript_path: Option<PathBuf>,
}

impl Event {
    /// Reads what the host wrote to the hook's stdin.
    pub fn parse(input: &[u8]) -> Result<Self> {
        let wrong = |problem: String| Error::new(ErrorKind::Input, problem);
        let event: Fields = serde_json::from_str(&throughline_formats::decode(input)?).map_err(|cause| {
            let line = cause.line();
            let column = cause.column();
            wrong(format!("line {line}, column {column}: an event is JSON with hook_event_name and session_id"))
        })?;
        if event.session_id.trim().is_empty() || event.session_id.len() > MAX_ID_BYTES {
            return Err(wrong(format!("the event's session_id must have 1 to {MAX_ID_BYTES} bytes")));
        }
        Ok(Self(event))
    }

    /// The subagent that raised it, where it says so.
    pub fn agent(&self) -> Option<&str> {
        self.0.agent_id.as_deref().filter(|id| !id.is_empty())
    }

    /// The log of the subagent that has just stopped.
    pub fn agent_log(&self) -> Option<&Path> {
        self.0.agent_transcript_path.as_deref()
    }

    /// How long this event may take.
    pub fn time_limit(&self) -> Duration {
        hooks::time_limit(&self.0.hook_event_name)
    }

    /// Whether the log may not exist yet, or never: hosts write it with the first prompt.
    pub fn may_precede_log(&self) -> bool {
        self.0.hook_event_name != BEFORE_COMPACTION && !self.follows_compaction()
    }

    fn follows_compaction(&self) -> bool {
        self.0.source.as_deref() == Some("compact")
    }

    /// The conversation's log, unless the host keeps none.
    pub fn log(&self) -> Option<&Path> {
        self.0.transcript_path.as_deref()
    }

    /// The session that the event names.
    pub fn address(&self, host: &str) -> Address {
        let mut address = Address::session(&self.0.session_id).on_host(host);
        address.project.clone_from(&self.0.cwd);
        address
    }

    /// Whether a subagent raised the event, by its own fields or by the first record of its log. Such an event names
    /// the main session all the same, so its log must be archived under the log's own id, and it gets no reply.
    pub fn is_subagents(&self, first_record: &[u8]) -> bool {
        let descends = |log: Transcript| log.parent.as_ref() == Some(&self.0.session_id) && log.session != log.parent;
        self.agent().is_some() || throughline_formats::read(first_record).is_ok_and(descends)
    }

    /// The JSON to print, if there is any, once the log is archived at `address`. With [`Settings::recall`], a prompt
    /// gets the passages that it points to. With `room`, the tokens that the host was told to take, a compaction is
    /// followed by a whole checkpoint.
    pub async fn reply(
        &self,
        engine: &Engine,
        address: &Address,
        settings: &Settings,
        room: Option<usize>,
    ) -> Result<Option<String>> {
        match (self.0.hook_event_name.as_str(), &self.0.prompt) {
            (SESSION_START, _) => self.start(engine, address, settings, room).await,
            (PROMPT, Some(prompt)) if settings.recall => {
                let passages = match engine.recall_after_host(address, prompt).await {
                    Err(error) if error.kind() == ErrorKind::NoSession => None,
                    recalled => recalled?,
                };
                Ok(passages
                    .map(|text| self.envelope(&text))
                    .filter(|reply| reply.len() < USUAL_ROOM_TOKENS * BYTES_PER_TOKEN))
            }
            _ => Ok(None),
        }
    }

    async fn start(
        &self,
        engine: &Engine,
        address: &Address,
        settings: &Settings,
        room: Option<usize>,
    ) -> Result<Option<String>> {
        // From now on the id works in the tools, and a second window on this folder makes a call without it ambiguous.
        // A fork must begin with its log, which names its parent.
        if self.0.source.as_deref() != Some("fork") {
            engine.ensure_session(address).await?;
        }
        let prefix = TOOL_PREFIX;
        let introduction = format!(
            "Throughline archives this conversation under the session id {}. The tools {prefix}{SEARCH}, {prefix}{READ} \
             and {prefix}{PIN} work on it, and take that id as their session argument.",
            json!(self.0.session_id)
        );
        let mut settings = settings.clone();
        settings.tools = ToolNames::with_prefix(prefix);
        // Some hosts tell of a compaction only with the next prompt, so never if the user quits before that.
        let was_missed = self.0.source.as_deref() == Some("resume") && engine.lacks_supplement(address).await?;
        if !self.follows_compaction() && !was_missed {
            let is_new = matches!(self.0.source.as_deref(), Some("startup" | "clear"));
            let pins = if is_new { engine.opening_pins(address, &settings).await? } else { None };
            return Ok(Some(self.envelope(format!("{introduction}\n{}", pins.unwrap_or_default()).trim_end())));
        }
        let tokens = room.unwrap_or(USUAL_ROOM_TOKENS);
        let mut wanted = Supplement::new(tokens.saturating_sub(INTRODUCTION_TOKENS));
        wanted.max_bytes =
            tokens.saturating_mul(BYTES_PER_TOKEN).saturating_sub(1 + self.envelope(&introduction).len());
        wanted.is_whole = room.is_some();
        wanted.delegating_tools = DELEGATING_TOOLS.map(String::from).into();
        let Some(facts) = engine.supplement(address, &wanted, &settings).await? else { return Ok(None) };
        // A log's reader knows a checkpoint by its start.
        let parts = if wanted.is_whole { [facts, introduction] } else { [introduction, facts] };
        Ok(Some(self.envelope(parts.join("\n").trim())))
    }

    fn envelope(&self, context: &str) -> String {
        json!({"hookSpecificOutput": {"hookEventName": self.0.hook_event_name, "additionalContext": context}})
            .to_string()
    }
}
