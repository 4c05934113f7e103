//! Which session a request belongs to, and where that works.

use axum::http::HeaderMap;
use throughline_core::{Message, Origin, Transcript};
use throughline_engine::Address;
use throughline_hosts::{requests::Requests, wordings};

/// It binds more than any header of an agent's own.
const SESSION_HEADER: &str = "x-throughline-session";
/// Conversations that are known by their history have a namespace of their own, so that none joins a named session.
const UNNAMED: &str = "proxy";
/// Hosts name their working folder among their instructions, or in one of this many first messages.
const OPENING_MESSAGES: usize = 4;

pub(super) fn address(headers: &HeaderMap, caller: &str, host: Option<&str>) -> Address {
    let value = |name: &str| {
        let text = String::from_utf8_lossy(headers.get(name)?.as_bytes()).trim().to_owned();
        (!text.is_empty()).then_some(text)
    };
    let agents = || throughline_hosts::ALL.iter().filter_map(|host| Some((host.name, host.requests.as_ref()?)));
    let of_any_agent = |header: fn(&Requests) -> Option<&str>| agents().find_map(|(_, agent)| value(header(agent)?));
    let of_agents = agents().flat_map(|(host, agent)| agent.session_headers.iter().map(move |&header| (header, host)));
    let mut naming = [(SESSION_HEADER, "default")].into_iter().chain(of_agents);
    let named = naming.find_map(|(header, host)| Some((value(header)?, host)));
    let subagent = of_any_agent(|agent| agent.subagent_header);
    let mut address = Address::default().on_host(host.or(named.as_ref().map(|named| named.1)).unwrap_or(UNNAMED));
    address.id = named.map(|(id, _)| subagent.map_or(id.clone(), |agent| format!("{id}/{agent}")));
    address.parent = of_any_agent(|agent| agent.parent_header);
    caller.clone_into(&mut address.caller);
    address
}

/// The working folder that the client names. What the user typed and what a tool printed do not count.
pub(super) fn project(request: &Transcript) -> Option<String> {
    let opening = request.preamble.instructions.iter().chain(request.messages.iter().take(OPENING_MESSAGES));
    let texts: Vec<_> = opening.flat_map(Message::texts).filter(|(_, origin)| *origin == Origin::Injected).collect();
    wordings::all(|it| it.around_folder)
        .find_map(|(before, after)| {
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
