//! What the proxy knows of the agents that call it: when they would compact by themselves, and which of their requests
//! are no part of the conversation.

use axum::http::HeaderMap;
use serde_json::Value;
use throughline_core::{Codec, Edit, Item, Message, Role, Transcript};
use throughline_engine::Matching;
use throughline_formats::{Formats, client::Route};

/// Claude Code compacts this far below the window that it assumes.
const CLAUDE_CODE_RESERVE: usize = 33_000;
/// It assumes this window for the models of the fifth generation on, and 200K for older ones.
const CLAUDE_CODE_WINDOW: usize = 400_000;
const CLAUDE_CODE_OLD_WINDOW: usize = 200_000;
/// Codex compacts at nine tenths of 272K, whatever the model could take.
const CODEX_LIMIT: usize = 244_800;
/// Gemini CLI compacts at half of 1,048,576.
const GEMINI_CLI_LIMIT: usize = 524_288;

/// Starts of the prompts that an agent adds to its history for one request, and then forgets.
const SIDE_PROMPTS: &[&str] = &[
    "[SUGGESTION MODE:",
    "<system-reminder>This is a side question",
    "CRITICAL: Respond with TEXT ONLY",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
];

/// How Gemini CLI starts its first message. Today's date, the folder's files and GEMINI.md follow.
const SESSION_CONTEXT: &str = "<session_context>";

/// Who is calling.
pub(super) enum Client {
    ClaudeCode { asks_for_long_context: bool },
    Codex { about_turn: Value },
    GeminiCli,
    Other,
}

/// Where the agent that wrote a log compacts by itself, which is the window that the proxy would have kept to.
pub fn limit_of_host(log: &Transcript) -> Option<usize> {
    let is_long = |message: &Message| message.provenance().usage.is_some_and(|it| it.input > CLAUDE_CODE_OLD_WINDOW);
    let client = match log.host.as_deref()? {
        "claude-code" => Client::ClaudeCode { asks_for_long_context: log.messages.iter().any(is_long) },
        "codex" => Client::Codex { about_turn: Value::Null },
        "gemini-cli" => Client::GeminiCli,
        _ => Client::Other,
    };
    client.window(log.model.as_deref())
}

/// What a request is to its session.
pub(super) enum Purpose {
    /// The conversation's next step.
    Turn,
    /// A question about the conversation, such as for a suggestion or a summary. This is the history without it.
    Aside(Box<Transcript>),
    /// It has the session's id but none of its history, as a request for a title has.
    Unrelated,
}

impl Client {
    pub fn of(headers: &HeaderMap) -> Self {
        let header = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        if headers.contains_key("x-claude-code-session-id") {
            let asks_for_long_context = header("anthropic-beta").is_some_and(|betas| betas.contains("context-1m"));
            Self::ClaudeCode { asks_for_long_context }
        } else if let Some(about_turn) = header("x-codex-turn-metadata") {
            Self::Codex { about_turn: serde_json::from_str(&about_turn).unwrap_or_default() }
        } else if header("originator").is_some_and(|name| name.starts_with("codex")) {
            Self::Codex { about_turn: Value::Null }
        } else if header("user-agent").is_some_and(|agent| agent.starts_with("GeminiCLI")) {
            Self::GeminiCli
        } else {
            Self::Other
        }
    }

    /// The size at which it compacts by itself, unless its user has set another.
    pub fn window(&self, model: Option<&str>) -> Option<usize> {
        match self {
            Self::ClaudeCode { asks_for_long_context } => {
                let is_large = *asks_for_long_context || model.and_then(claude_generation) >= Some(5);
                Some(if is_large { CLAUDE_CODE_WINDOW } else { CLAUDE_CODE_OLD_WINDOW } - CLAUDE_CODE_RESERVE)
            }
            Self::Codex { .. } => Some(CODEX_LIMIT),
            Self::GeminiCli => Some(GEMINI_CLI_LIMIT),
            Self::Other => None,
        }
    }

    /// How its requests find their session, where that is not the usual way.
    pub fn matching(&self) -> Option<Matching> {
        // It sends no id, and can lose its first prompt on a resume. But it makes the ids of its calls from the clock.
        matches!(self, Self::GeminiCli).then_some(Matching::ByCalls)
    }

    /// Moves among the instructions what it writes anew at each start, so that a resumed conversation is the same one.
    pub fn set_context_apart(&self, request: &mut Transcript) {
        let Some(first) = request.messages.first().filter(|_| matches!(self, Self::GeminiCli)) else { return };
        if !matches!(first.items().first(), Some(Item::Text(text)) if text.text.starts_with(SESSION_CONTEXT)) {
            return;
        }
        let rest = Formats.edit(first, &[Edit::Remove { item: 0 }]);
        request.preamble.instructions.extend(before_item(first, 1));
        request.messages.splice(..1, rest);
    }

    pub fn purpose(&self, request: &Transcript, route: &Route) -> Purpose {
        let (is_unrelated, asks_for_summary) = match self {
            Self::ClaudeCode { .. } => (is_single_question(request), false),
            Self::Codex { about_turn } => {
                (about_turn["thread_source"] == "thread_title", about_turn["request_kind"] == "compaction")
            }
            // It streams its conversation, and nothing else: no choice of a model, web search or summary.
            Self::GeminiCli => (!route.is_streamed, false),
            Self::Other => (false, false),
        };
        if is_unrelated {
            return Purpose::Unrelated;
        }
        match without_side_prompt(request, asks_for_summary) {
            Some(history) if history.messages.is_empty() => Purpose::Unrelated,
            Some(history) => Purpose::Aside(Box::new(history)),
            None => Purpose::Turn,
        }
    }
}

/// The 5 of `claude-opus-5-6`, or the 3 of `claude-3-7-sonnet`.
fn claude_generation(model: &str) -> Option<u32> {
    let (_, name) = model.split_once("claude-")?;
    name.split(['-', '.']).find_map(|part| part.parse().ok())
}

/// Whether it is one user message, for a model that has none of the client's tools.
fn is_single_question(request: &Transcript) -> bool {
    let has_tools = request.preamble.tools.as_deref().is_some_and(|tools| tools.contains("input_schema"));
    !has_tools && request.messages.iter().filter(|message| message.role() != Role::System).count() == 1
}

/// The request's history, if a side prompt ends it. With `is_announced`, any last user message is one.
fn without_side_prompt(request: &Transcript, is_announced: bool) -> Option<Transcript> {
    let last = request.messages.iter().rposition(|message| message.role() != Role::System)?;
    let holder = Some(&request.messages[last]).filter(|message| message.role() == Role::User)?;
    let prompt = holder.items().iter().position(is_side_prompt).or(is_announced.then_some(0))?;

    let mut history = request.clone();
    history.messages.truncate(last);
    history.messages.extend(before_item(holder, prompt));
    Some(history)
}

fn is_side_prompt(item: &Item) -> bool {
    match item {
        Item::Text(text) => SIDE_PROMPTS.iter().any(|start| text.text.trim_start().starts_with(start)),
        Item::Opaque(opaque) => opaque.kind == "compaction_trigger",
        _ => false,
    }
}

/// A prompt can follow results in their message.
fn before_item(message: &Message, first_removed: usize) -> Option<Message> {
    let edits: Vec<Edit> = (first_removed..message.items().len()).map(|item| Edit::Remove { item }).collect();
    Formats.edit(message, &edits)
}
