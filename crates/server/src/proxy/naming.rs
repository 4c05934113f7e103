//! Which session a request belongs to.

use axum::http::HeaderMap;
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
