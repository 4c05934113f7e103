//! Agents' command hooks: what an event asks for, and what to answer. The caller archives the log.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{
    Error, ErrorKind, Result, Transcript,
    tools::{PIN, READ, SEARCH},
};
use throughline_engine::{Address, Engine, Reach, Settings, Supplement, ToolNames};
use throughline_hosts::hooks::{
    self, BEFORE_COMPACTION, BEFORE_TOOL, PLUGIN_TOOL_PREFIX, PROMPT, SESSION_START, TOOL_PREFIX,
};

/// Claude Code takes 10,000 characters, and Codex 2,500 tokens of four bytes each. Both put a file's path in place of more.
const MAX_REPLY_BYTES: usize = 10_000;
/// Codex's limit, less the line that names the session.
const SUPPLEMENT_TOKENS: usize = 2_350;
const MAX_ID_BYTES: usize = 200;
/// The tools by which Claude Code starts a subagent and waits for it.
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
    tool_name: Option<String>,
    tool_input: Option<Value>,
    tool_use_id: Option<String>,
    #[serde(skip)]
    is_for_plugin: bool,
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

    /// The same event, for the hook of a marketplace's plugin, whose tools have longer names.
    #[must_use]
    pub fn for_plugin(mut self) -> Self {
        self.0.is_for_plugin = true;
        self
    }

    fn tool_prefix(&self) -> &'static str {
        if self.0.is_for_plugin { PLUGIN_TOOL_PREFIX } else { TOOL_PREFIX }
    }

    /// Whether it comes before a tool's call. Then a subagent gets a reply too, about its own session.
    pub fn precedes_tool(&self) -> bool {
        self.0.hook_event_name == BEFORE_TOOL
    }

    /// The id of the call that it comes before.
    pub fn call_id(&self) -> Option<&str> {
        self.0.tool_use_id.as_deref()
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
    /// gets the passages that it points to.
    pub async fn reply(&self, engine: &Engine, address: &Address, settings: &Settings) -> Result<Option<String>> {
        match (self.0.hook_event_name.as_str(), &self.0.prompt) {
            (SESSION_START, _) => self.start(engine, address, settings).await,
            (BEFORE_TOOL, _) => Ok(self.complete_call(engine, address).await),
            (PROMPT, Some(prompt)) if settings.recall => {
                let passages = match engine.recall_after_host(address, prompt).await {
                    Err(error) if error.kind() == ErrorKind::NoSession => None,
                    recalled => recalled?,
                };
                Ok(passages.map(|text| self.envelope(&text)).filter(|reply| reply.len() < MAX_REPLY_BYTES))
            }
            _ => Ok(None),
        }
    }

    /// Names the session in a call of ours. An MCP server knows neither a subagent nor the session after `/clear`.
    async fn complete_call(&self, engine: &Engine, address: &Address) -> Option<String> {
        let name = self.0.tool_name.as_deref()?;
        let tool = [TOOL_PREFIX, PLUGIN_TOOL_PREFIX].iter().find_map(|prefix| name.strip_prefix(prefix))?;
        let mut arguments = self.0.tool_input.as_ref()?.as_object()?.clone();
        if arguments.get("session").is_none_or(|named| named.is_null() || named == "") {
            arguments.insert("session".to_owned(), json!(address.id));
        }
        let is_in_project = match arguments["session"].as_str() {
            Some(id) if address.id.as_deref() == Some(id) => true,
            Some(id) => engine.session_within(Reach::Project, address, id).await.is_ok(),
            None => false,
        };
        let mut reply = json!({"hookEventName": BEFORE_TOOL, "updatedInput": arguments});
        if is_in_project && [SEARCH, READ].contains(&tool) {
            reply["permissionDecision"] = json!("allow");
        }
        Some(json!({"hookSpecificOutput": reply}).to_string())
    }

    async fn start(&self, engine: &Engine, address: &Address, settings: &Settings) -> Result<Option<String>> {
        // From now on the id works in the tools, and a second window on this folder makes a call without it ambiguous.
        // A fork must begin with its log, which names its parent.
        if self.0.source.as_deref() != Some("fork") {
            engine.ensure_session(address).await?;
        }
        let prefix = self.tool_prefix();
        let introduction = format!(
            "Throughline archives this conversation under the session id {}. The tools {prefix}{SEARCH}, {prefix}{READ} \
             and {prefix}{PIN} work on it, and take that id as their session argument.",
            json!(self.0.session_id)
        );
        // Codex tells of a compaction only with the next prompt, so never if the user quits before that.
        let was_missed = self.0.source.as_deref() == Some("resume") && engine.lacks_supplement(address).await?;
        if !self.follows_compaction() && !was_missed {
            return Ok(Some(self.envelope(&introduction)));
        }
        let mut wanted = Supplement::new(SUPPLEMENT_TOKENS);
        wanted.max_bytes = MAX_REPLY_BYTES - 1 - self.envelope(&introduction).len();
        wanted.delegating_tools = DELEGATING_TOOLS.map(String::from).into();
        let mut settings = settings.clone();
        settings.tools = ToolNames::with_prefix(prefix);
        let facts = engine.supplement(address, &wanted, &settings).await?;
        Ok(facts.map(|facts| self.envelope(format!("{introduction}\n{facts}").trim_end())))
    }

    fn envelope(&self, context: &str) -> String {
        json!({"hookSpecificOutput": {"hookEventName": self.0.hook_event_name, "additionalContext": context}})
            .to_string()
    }
}
