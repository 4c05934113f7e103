//! What the proxy knows of the agents that call it: when they would compact by themselves, and which of their requests
//! are no part of the conversation.
//!
//! Claude Code's and Codex's side requests stay out of the session. One for a title passes on as it is. One for a
//! suggestion, a side question or the client's own summary gets the compacted history, so that it shares the cache, but
//! its prompt is not archived. A Codex subagent with `x-codex-parent-thread-id` inherits that session.
//!
//! Gemini CLI sends no id, so its conversation is known by its history, also after `--resume`. The context that opens
//! it, with GEMINI.md, counts as instructions. Old results that the CLI shortens stand for their originals and start no
//! branch. Its unstreamed requests, such as for a summary or the choice of a model, pass on as they are. It reaches the
//! proxy only when it signs in with an API key, or on Vertex AI with `GOOGLE_VERTEX_BASE_URL`, which is not tested.
//! Ingesting the log of a proxied conversation adds only what no request held.

use axum::http::HeaderMap;
use throughline_core::{Codec, Edit, Item, Message, Role, Transcript};
use throughline_engine::{Matching, NOTE_OPENING};
use throughline_formats::{Formats, client::Route};
use throughline_hosts::{
    requests::{self, Headers, Requests},
    wordings,
};

/// Who is calling.
pub(super) struct Client {
    /// `None` for a program that we do not know.
    agent: Option<&'static Requests>,
    headers: Headers,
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
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        let headers = headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
        let mut agents = throughline_hosts::ALL.iter().filter_map(|host| host.requests.as_ref());
        Self { agent: agents.find(|agent| (agent.sent)(&headers)), headers }
    }

    /// The size at which it compacts by itself, unless its user has set another.
    pub fn window(&self, request: &Transcript) -> Option<usize> {
        Some((self.agent?.limit)(request, &self.headers))
    }

    /// How its requests find their session, where that is not the usual way.
    pub fn matching(&self) -> Option<Matching> {
        self.agent?.session_headers.is_empty().then_some(Matching::ByCalls)
    }

    /// Moves among the instructions what it writes anew at each start, so that a resumed conversation is the same one.
    pub fn set_context_apart(&self, request: &mut Transcript) {
        let Some(start) = self.agent.and_then(|agent| agent.fresh_context) else { return };
        let Some(first) = request.messages.first() else { return };
        if !matches!(first.items().first(), Some(Item::Text(text)) if text.text.starts_with(start)) {
            return;
        }
        let rest = Formats.edit(first, &[Edit::Remove { item: 0 }]);
        request.preamble.instructions.extend(before_item(first, 1));
        request.messages.splice(..1, rest);
    }

    pub fn purpose(&self, request: &Transcript, route: &Route) -> Purpose {
        let asks_for_summary = match self.agent.map(|agent| (agent.purpose)(request, &self.headers, route.is_streamed))
        {
            Some(requests::Purpose::Unrelated) => return Purpose::Unrelated,
            Some(requests::Purpose::Summary) => true,
            Some(requests::Purpose::Turn) | None => false,
        };
        match without_side_prompt(request, asks_for_summary) {
            Some(history) if history.messages.is_empty() => Purpose::Unrelated,
            Some(history) => Purpose::Aside(Box::new(history)),
            None => Purpose::Turn,
        }
    }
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
        Item::Text(text) => text.text.starts_with(NOTE_OPENING) || wordings::opens(&text.text, |it| it.side_prompts),
        Item::Opaque(opaque) => opaque.kind == "compaction_trigger",
        _ => false,
    }
}

/// A prompt can follow results in their message.
fn before_item(message: &Message, first_removed: usize) -> Option<Message> {
    let edits: Vec<Edit> = (first_removed..message.items().len()).map(|item| Edit::Remove { item }).collect();
    Formats.edit(message, &edits)
}
