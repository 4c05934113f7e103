//! Asks the upstream for the agent's hand-over note, beside the request that it follows.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use axum::http::header;
use serde_json::Value;
use throughline_core::{Error, ErrorKind, Format, Message, Result, Summarizer, Summary, SummaryRequest, Usage, lock};
use throughline_engine::{Address, NoteRequest};
use throughline_formats::{
    client::{Progress, Splicer, WireApi},
    reply::usage,
    with_question,
};
use tracing::Instrument;

use super::{Shared, body, upstream::Outgoing};

const DEADLINE: Duration = Duration::from_secs(180);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The agent's own model, with a request that the upstream has just accepted. Its credentials go no further.
struct AgentsModel {
    shared: Arc<Shared>,
    format: Format,
    accepted: Outgoing,
    prompt: String,
}

impl Shared {
    /// Returns at once. The work ends with the proxy.
    pub(super) fn ask_for_note(
        self: &Arc<Self>,
        address: Address,
        asked: NoteRequest,
        format: Format,
        accepted: Outgoing,
    ) {
        let model = AgentsModel { shared: self.clone(), format, accepted, prompt: asked.prompt };
        let work = async move {
            match model.shared.engine.write_note(&address, &asked.id, &model).await {
                Ok(is_kept) => {
                    tracing::info!(session = ?address.id, is_kept, "the model was asked for a hand-over note")
                }
                Err(error) => tracing::warn!("a hand-over note could not be stored: {error:#}"),
            }
            model.shared.metrics.notes_pending.dec();
        };
        self.metrics.notes_pending.inc();
        let mut notes = lock(&self.notes);
        while notes.try_join_next().is_some() {}
        notes.spawn(work.in_current_span());
    }
}

fn failed(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Model, why.into())
}

#[async_trait]
impl Summarizer for AgentsModel {
    fn name(&self) -> &str {
        "the agent's model"
    }

    fn deadline(&self) -> Duration {
        DEADLINE
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary> {
        let question = self.question().ok_or_else(|| failed("the request takes no further message"))?;
        self.shared.metrics.notes.inc();
        let response = self.shared.upstream.send(question).await.map_err(|_| failed("the upstream did not answer"))?;
        let status = response.status();
        let body = body::gather(response.bytes_stream(), MAX_REPLY_BYTES).await.ok().flatten();
        let reply = body.filter(|_| status.is_success()).and_then(|body| self.read(&body));
        let usage = reply.as_ref().and_then(|(_, usage)| *usage).unwrap_or_default();
        request.meter.add(usage);
        self.shared.metrics.note_cost(usage);

        let (reply, _) = reply.ok_or_else(|| failed(format!("the upstream answered {status} and no whole reply")))?;
        let messages = WireApi(self.format).history_of(&reply);
        if messages.iter().flat_map(Message::calls).next().is_some() {
            return Err(failed("the model called a tool"));
        }
        let texts: Vec<&str> = messages.iter().flat_map(Message::texts).map(|(text, _)| text).collect();
        let mut summary = Summary::new(texts.join("\n"));
        summary.cut_off = !WireApi(self.format).is_finished(&reply);
        Ok(summary)
    }
}

impl AgentsModel {
    fn question(&self) -> Option<Outgoing> {
        let mut outgoing = self.accepted.clone();
        let encoding = body::encoding(&outgoing.headers);
        let plain = body::decode(encoding.as_deref(), &self.accepted.body).ok()??;
        outgoing.body = with_question(self.format, std::str::from_utf8(&plain).ok()?, &self.prompt)?.into();
        outgoing.headers.remove(header::CONTENT_ENCODING);
        outgoing.headers.remove("idempotency-key");
        Some(outgoing)
    }

    /// It is streamed if the client's is, since some upstreams take nothing else.
    fn read(&self, body: &[u8]) -> Option<(Value, Option<Usage>)> {
        if let Ok(reply) = serde_json::from_slice::<Value>(body) {
            let usage = usage(self.format, &reply);
            return Some((reply, usage));
        }
        let mut splicer = Splicer::new(self.format);
        splicer.feed(Some(body))?;
        splicer.feed(None)?;
        match splicer.advance(true, None) {
            Progress::Ended(reply, usage) => Some((reply, usage)),
            _ => None,
        }
    }
}
