//! Which session a request belongs to, and where that works.

use axum::http::HeaderMap;
use throughline_core::{Message, Origin, Transcript};
use throughline_engine::Address;

/// The headers that name a session, the most binding first, each with its namespace.
const SESSION_HEADERS: &[(&str, &str)] = &[
    ("x-throughline-session", "default"),
    ("x-claude-code-session-id", "claude-code"),
    ("thread-id", "codex"),
    ("session-id", "codex"),
    ("session_id", "codex"),
];
const AGENT_HEADER: &str = "x-claude-code-agent-id";
/// Codex starts a subagent with its parent's history, which only the parent's session knows how to send.
const PARENT_HEADER: &str = "x-codex-parent-thread-id";
/// Conversations that are known by their history have a namespace of their own, so that none joins a named session.
const UNNAMED: &str = "proxy";
/// What stands before and after the working folder in what Codex and pi, Claude Code, and opencode tell their models.
const AROUND_FOLDER: &[(&str, char)] =
    &[("<cwd>", '<'), ("Primary working directory: ", '\n'), ("Working directory: ", '\n')];
/// Hosts say that among their instructions, or in one of this many first messages.
const OPENING_MESSAGES: usize = 4;

pub(super) fn address(headers: &HeaderMap, caller: &str, host: Option<&str>) -> Address {
    let value = |name: &str| {
        let text = String::from_utf8_lossy(headers.get(name)?.as_bytes()).trim().to_owned();
        (!text.is_empty()).then_some(text)
    };
    let named = SESSION_HEADERS.iter().find_map(|&(header, host)| Some((value(header)?, host)));
    let mut address = Address::default().on_host(host.or(named.as_ref().map(|named| named.1)).unwrap_or(UNNAMED));
    address.id = named.map(|(id, _)| value(AGENT_HEADER).map_or(id.clone(), |agent| format!("{id}/{agent}")));
    address.parent = value(PARENT_HEADER);
    caller.clone_into(&mut address.caller);
    address
}

/// The working folder that the client names. What the user typed and what a tool printed do not count.
pub(super) fn project(request: &Transcript) -> Option<String> {
    let opening = request.preamble.instructions.iter().chain(request.messages.iter().take(OPENING_MESSAGES));
    let texts: Vec<_> = opening.flat_map(Message::texts).filter(|(_, origin)| *origin == Origin::Injected).collect();
    AROUND_FOLDER
        .iter()
        .find_map(|&(before, after)| {
            let mut named = texts.iter().flat_map(|(text, _)| text.split(before).skip(1));
            named.find_map(|rest| Some(rest.split(after).next()?.trim()).filter(|folder| is_absolute(folder)))
        })
        .map(str::to_owned)
}

/// On the client's system, which need not be ours.
fn is_absolute(path: &str) -> bool {
    let has_drive = path.get(1..3).is_some_and(|after_letter| after_letter == ":\\" || after_letter == ":/");
    (path.starts_with('/') || path.starts_with(r"\\") || has_drive) && !path.contains('\n')
}
