use std::ffi::OsString;

use serde_json::{Value, json};
use throughline_core::{Message, Role, Transcript};

use crate::requests::{Gateway, Headers, Pointer, Purpose, Requests, filled, variable};

const SESSION_HEADER: &str = "x-claude-code-session-id";
const VARIABLE: &str = "ANTHROPIC_BASE_URL";
/// It compacts this far below the window that it assumes.
const RESERVE: usize = 33_000;
/// It assumes this window for the models of the fifth generation on.
const WINDOW: usize = 400_000;
const OLD_WINDOW: usize = 200_000;

pub(super) const REQUESTS: Requests = Requests {
    sent: |headers| headers.contains_key(SESSION_HEADER),
    session_headers: &[SESSION_HEADER],
    subagent_header: Some("x-claude-code-agent-id"),
    parent_header: None,
    fresh_context: None,
    limit,
    purpose: |request, _, _| if is_single_question(request) { Purpose::Unrelated } else { Purpose::Turn },
    needed_variable: || None,
};

fn limit(history: &Transcript, headers: &Headers) -> usize {
    let is_long = |message: &Message| message.provenance().usage.is_some_and(|usage| usage.input > OLD_WINDOW);
    let is_large = history.model.as_deref().and_then(generation) >= Some(5)
        || headers.get("anthropic-beta").is_some_and(|betas| betas.contains("context-1m"))
        || history.messages.iter().any(is_long);
    if is_large { WINDOW - RESERVE } else { OLD_WINDOW - RESERVE }
}

/// The 5 of `claude-opus-5-6`, or the 3 of `claude-3-7-sonnet`.
fn generation(model: &str) -> Option<u32> {
    let (_, name) = model.split_once("claude-")?;
    name.split(['-', '.']).find_map(|part| part.parse().ok())
}

/// Whether it is one user message, for a model that has none of the agent's tools.
fn is_single_question(request: &Transcript) -> bool {
    let has_tools = request.preamble.tools.as_deref().is_some_and(|tools| tools.contains("input_schema"));
    !has_tools && request.messages.iter().filter(|message| message.role() != Role::System).count() == 1
}

/// A project's settings are not read: Claude Code asks whether to trust them before its key goes where they say.
pub(super) fn gateway(settings: &Value, _: &[OsString]) -> Gateway {
    let in_settings = filled(&settings["env"][VARIABLE]);
    // Only other settings can override a variable that its settings hold.
    let pointer = match in_settings {
        Some(_) => Pointer::Arguments(VARIABLE.into(), |name, url| {
            ["--settings".into(), json!({"env": {name: url}}).to_string()]
        }),
        None => Pointer::Variable(VARIABLE),
    };
    Gateway {
        variable: VARIABLE,
        urls: in_settings.into_iter().chain(variable(VARIABLE)).collect(),
        makers: "https://api.anthropic.com",
        pointer: Some(pointer),
        keys: vec!["env".into(), VARIABLE.into()],
        obstacle: has_managed_policy().then(|| {
            "your organisation manages Claude Code's settings, and another address for its requests turns them off; \
             leave --proxy out"
                .to_owned()
        }),
        ..Gateway::default()
    }
}

/// It fetches an organisation's settings only while its requests go to Anthropic, and keeps a copy.
fn has_managed_policy() -> bool {
    let copy = (super::HOST.folder)().and_then(|folder| std::fs::read(folder.join("remote-settings.json")).ok());
    copy.is_some_and(|json| serde_json::from_slice::<Value>(&json).ok() != Some(json!({})))
}
