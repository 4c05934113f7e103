//! One request of a client: what the upstream is sent for it, in as many rounds as it takes.

mod remedy;

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use bytes::Bytes;
use remedy::Remedy;
use serde_json::Value;
use throughline_core::{Call, Codec, Entry, Format, Item, Message, Outcome, Transcript, Usage};
use throughline_engine::{Address, Request, ToolNames};
use throughline_formats::{
    Formats,
    client::{OUR_TOOLS, Renumbering, Route, WireApi},
};

use super::{
    Shared, body,
    client::{Client, Purpose},
    lookup::MAX_ROUNDS,
    offer::{Offer, clients_names},
    plan::Plan,
    refusal::Refusal,
    stamp,
    upstream::{self, Head, Outgoing},
};

/// The largest reply that is not streamed.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) struct Turn {
    shared: Arc<Shared>,
    outgoing: Outgoing,
    route: Route,
    request: Request,
    /// For a question about the conversation, which is not archived: where the conversation itself is.
    aside_at: Option<Address>,
    plan: Plan,
    offer: Option<Offer>,
    /// The upstream's replies so far.
    rounds: Vec<Value>,
    /// Those replies as messages, with the answers to all but the `open` calls.
    hidden: Vec<Message>,
    /// The latest calls of our tools.
    open: Vec<Call>,
    answers: Vec<Message>,
    tried: Vec<Remedy>,
    /// For the citations in the replies to what was last sent.
    renumbering: Option<Renumbering>,
}

/// How the upstream answered.
pub(super) enum Received {
    Whole(Head, Bytes),
    Events(reqwest::Response),
    /// In an encoding that we did not ask for, or a stream that is not of events.
    Unreadable(reqwest::Response),
}

impl Turn {
    /// `None` means that the request is best sent as it came.
    pub async fn begin(
        shared: &Arc<Shared>,
        mut transcript: Transcript,
        route: Route,
        mut address: Address,
        outgoing: &Outgoing,
    ) -> Result<Option<Self>, Refusal> {
        transcript.model = route.model.clone().or(transcript.model);
        let client = Client::of(&outgoing.headers);
        client.set_context_apart(&mut transcript);
        if address.id.is_none() {
            address.matching = address.matching.or(client.matching());
        }
        let purpose = client.purpose(&transcript, &route);
        let mut request = Request::new(transcript, address).with(shared.options.settings.clone());
        let aside_at = match purpose {
            Purpose::Turn => None,
            Purpose::Unrelated => return Ok(None),
            Purpose::Aside(history) => match shared.archive(*history, &request.address).await {
                Some(address) => Some(address),
                None => return Ok(None),
            },
        };
        request.dry_run = aside_at.is_some();

        let has_needed = |remedy| shared.needed.contains(&remedy::key(&request, remedy));
        let refuses_tools = has_needed(Remedy::NoTools);
        let needs_reasoning = has_needed(Remedy::WithReasoning);
        let clients_names = clients_names(&request.transcript);
        let may_offer = shared.options.recovery_tools && !route.has_unread_replies && clients_names.is_none();
        let offer = if may_offer { Offer::for_request(&request.transcript) } else { None };
        let settings = &mut request.settings;
        settings.reserved += offer.as_ref().map_or(0, Offer::tokens);
        let offer = if refuses_tools { None } else { offer };
        settings.tools = clients_names.unwrap_or(if offer.is_some() { ToolNames::default() } else { ToolNames::NONE });
        settings.may_raise_budget = true;
        settings.client_window = settings.client_window.or(client.window(&request.transcript));
        settings.always_repair = false;
        settings.repeats_are_retries = true;
        settings.keep_reasoning |= needs_reasoning;
        settings.notes &= !route.has_unread_replies;
        settings.recall &= aside_at.is_none();

        let Some(plan) = shared.plan(&request).await? else { return Ok(None) };
        shared.metrics.request(if plan.prepared.unchanged { "unchanged" } else { "rewritten" });
        let mut outgoing = outgoing.clone();
        outgoing.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Some(Self {
            shared: shared.clone(),
            outgoing,
            route,
            request,
            aside_at,
            plan,
            offer,
            rounds: Vec::new(),
            hidden: Vec::new(),
            open: Vec::new(),
            answers: Vec::new(),
            tried: Vec::new(),
            renumbering: None,
        }))
    }

    /// Whether the store has this request's view, and so takes word of how it went.
    fn is_recorded(&self) -> bool {
        self.plan.archived && self.aside_at.is_none() && !self.has_fallen_back()
    }

    /// Whether the upstream gets the client's own request after all, since it refused ours.
    fn has_fallen_back(&self) -> bool {
        self.tried.contains(&Remedy::AsItCame)
    }

    /// Whether the upstream gets anything but the client's own bytes.
    fn changes_request(&self) -> bool {
        !self.has_fallen_back() && (!self.plan.prepared.unchanged || self.offered().is_some())
    }

    pub fn format(&self) -> Format {
        self.request.transcript.format
    }

    /// The headers that tell the client what became of its request.
    pub fn stamp(&self) -> HeaderMap {
        if self.has_fallen_back() { stamp::of_passed() } else { stamp::of(&self.plan) }
    }

    /// Whether calls of our tools are ours to answer. A capped result names one before any is offered.
    pub fn hides_lookups(&self) -> bool {
        self.offer.is_some() && (self.plan.prepared.abridged || !self.plan.prepared.unchanged)
    }

    fn offered(&self) -> Option<&Offer> {
        self.offer.as_ref().filter(|_| self.plan.prepared.abridged)
    }

    /// Whether the client must get something other than the upstream's one reply.
    pub fn is_spliced(&self) -> bool {
        !self.hidden.is_empty()
    }

    pub fn renumbering(&self) -> Option<&Renumbering> {
        self.renumbering.as_ref()
    }

    /// The reply for the client.
    pub fn reply(&self) -> Value {
        WireApi(self.format()).merge(&self.rounds)
    }

    /// Sends the next round, and again for each refusal that has a remedy.
    pub async fn send(&mut self) -> Result<Received, Refusal> {
        loop {
            // The client sends its numbers back, and only the store can then put the upstream's in their place.
            let renumbers = self.format() == Format::Anthropic && self.changes_request() && self.is_recorded();
            self.renumbering =
                renumbers.then(|| Renumbering::new(&self.plan.prepared.messages, &self.request.transcript.messages));
            let request = self.next_request()?;
            let reply = self.shared.upstream.send(request.clone()).await?;
            // Only now does the provider's cache hold this request.
            if reply.status().is_success()
                && self.is_recorded()
                && let Some(asked) = self.plan.prepared.note.take()
            {
                self.shared.ask_for_note(self.plan.prepared.address(), asked, self.format(), request);
            }
            // A key stands for one body.
            self.outgoing.headers.remove("idempotency-key");
            let is_unread_stream = reply.status().is_success() && self.route.has_unread_replies;
            if body::encoding(reply.headers()).is_some() || is_unread_stream {
                return Ok(Received::Unreadable(reply));
            }
            if reply.status().is_success() && self.is_stream(&reply) {
                return Ok(Received::Events(reply));
            }
            let head = Head::of(&reply);
            let body = body::gather(reply.bytes_stream(), MAX_REPLY_BYTES).await.map_err(upstream::unreachable)?;
            let body =
                body.ok_or_else(|| Refusal::new(StatusCode::BAD_GATEWAY, "the upstream's reply is too large"))?;
            if !self.remedy(head.status, &body).await? {
                return Ok(Received::Whole(head, body));
            }
        }
    }

    fn is_stream(&self, reply: &reqwest::Response) -> bool {
        let asked = || {
            let envelope = self.request.transcript.envelope.as_deref().unwrap_or_default();
            self.route.is_streamed
                || serde_json::from_str(envelope).is_ok_and(|envelope: Value| envelope["stream"] == true)
        };
        let kind = reply.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        kind.contains("event-stream") || (!kind.contains("json") && asked())
    }

    fn next_request(&self) -> Result<Outgoing, Refusal> {
        let prepared = &self.plan.prepared;
        let mut outgoing = self.outgoing.clone();
        if !self.changes_request() {
            return Ok(outgoing);
        }
        let mut messages = prepared.messages.clone();
        messages.extend(self.hidden.iter().chain(&self.answers).cloned());
        let unsigned = self.tried.contains(&Remedy::Unsigned);
        if self.is_spliced() || unsigned {
            let mut entries = Entry::numbered(&messages);
            entries.retain(|entry| !(unsigned && matches!(entry.message.items(), [Item::Reasoning(_)])));
            let adapted = Formats.adapt(entries, self.format(), unsigned.then_some(0));
            messages = adapted.entries.into_iter().map(|entry| entry.message).collect();
        }
        let mut source = self.request.transcript.clone();
        let with_tools = self.offered().and_then(|offer| offer.envelope(&source, self.rounds.len() > MAX_ROUNDS));
        source.envelope = with_tools.or(source.envelope);
        let body = Formats.write(&source, &messages, None);
        outgoing.body =
            body.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?.into();
        outgoing.headers.remove(header::CONTENT_ENCODING);
        Ok(outgoing)
    }

    /// Takes a round's reply, and says whether another round follows. If not, the store knows all that the client's
    /// next request needs.
    pub async fn take(&mut self, reply: Value, usage: Option<Usage>) -> bool {
        if self.has_fallen_back() {
            self.rounds.push(reply);
            return false;
        }
        let round = self.rounds.len();
        if round == 0 && reply["error"].is_null() {
            self.accepted(usage).await;
        }
        let messages = if self.hides_lookups() { WireApi(self.format()).history_of(&reply) } else { Vec::new() };
        let (ours, theirs): (Vec<Call>, Vec<Call>) =
            messages.iter().flat_map(Message::calls).cloned().partition(|call| OUR_TOOLS.contains(&call.name.as_str()));
        let goes_on =
            !ours.is_empty() && theirs.is_empty() && WireApi(self.format()).is_finished(&reply) && round <= MAX_ROUNDS;
        if round == 0 && ours.is_empty() {
            if self.renumbering().is_some_and(|renumbering| renumbering.apply(&reply).is_some()) {
                // A reply is known by its words, which are the client's too.
                let actual = WireApi(self.format()).history_of(&reply);
                self.remember(&actual, &actual).await;
            }
            self.rounds.push(reply);
            return false;
        }
        self.rounds.push(reply);
        let address = self.aside_at.clone().unwrap_or_else(|| self.plan.prepared.address());
        let answers = self.shared.look_up(&address, self.format(), &ours, round, self.room(usage)).await;
        let results = WireApi(self.format()).tool_answers(&answers);
        let earlier = std::mem::replace(&mut self.answers, results);
        self.open = ours;
        self.hidden.extend(earlier.into_iter().chain(messages));
        if !goes_on && self.is_recorded() {
            let shown = WireApi(self.format()).history_of(&self.reply());
            let actual = [&self.hidden[..], &self.answers].concat();
            self.remember(&shown, &actual).await;
        }
        goes_on
    }

    /// Makes later requests have `actual` where the client has `shown`.
    async fn remember(&self, shown: &[Message], actual: &[Message]) {
        self.shared.tolerate(self.shared.engine.observe_hidden(&self.plan.prepared.view, shown, actual).await);
    }

    async fn accepted(&self, usage: Option<Usage>) {
        self.shared.metrics.accepted(&self.plan.prepared.report);
        // Only the last remedy is known to have helped.
        if let Some(&remedy @ (Remedy::NoTools | Remedy::WithReasoning)) = self.tried.last() {
            self.shared.needed.insert(&remedy::key(&self.request, remedy));
        }
        if let Some(usage) = usage {
            self.observe(Outcome::Usage(usage)).await;
        }
    }

    async fn observe(&self, outcome: Outcome) {
        if self.is_recorded() {
            self.shared.tolerate(self.shared.engine.observe(&self.plan.prepared.view, outcome).await);
        }
    }

    /// The tokens that the window has left after a round of this usage.
    fn room(&self, usage: Option<Usage>) -> usize {
        let report = &self.plan.prepared.report;
        let estimate = || {
            let bytes: usize = self.hidden.iter().chain(&self.answers).map(|message| message.raw().len()).sum();
            report.tokens_after + bytes / 3
        };
        report
            .decision
            .window
            .saturating_sub(usage.map_or_else(estimate, |usage| usage.input.saturating_add(usage.output)))
    }
}
