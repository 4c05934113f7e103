//! Hands the client one reply or one stream for a turn.

use std::io;

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use bytes::Bytes;
use futures::{FutureExt, SinkExt, StreamExt, channel::mpsc, future, stream};
use serde_json::Value;
use throughline_formats::{
    client::{Progress, Splicer, WireApi},
    reply::usage,
};
use tracing::Instrument;

use super::{
    refusal::Refusal,
    turn::{Received, Turn},
    upstream::{self, Head},
};

pub(super) async fn run(mut turn: Turn) -> Result<Response, Refusal> {
    loop {
        let received = turn.send().await?;
        // Only now, since a refusal can have led to another plan.
        let stamp = turn.stamp();
        let response = match received {
            Received::Events(events) => return Ok(stamped(Head::of(&events).with(streamed(turn, events)), stamp)),
            Received::Unreadable(reply) => Some(upstream::unread(reply)),
            Received::Whole(head, body) => whole_reply(&mut turn, head, body).await,
        };
        if let Some(response) = response {
            return Ok(stamped(response, stamp));
        }
    }
}

fn stamped(mut response: Response, stamp: HeaderMap) -> Response {
    response.headers_mut().extend(stamp);
    response
}

/// The client's reply, or `None` where another round follows.
async fn whole_reply(turn: &mut Turn, head: Head, body: Bytes) -> Option<Response> {
    let is_reply = |json: &Value| head.status.is_success() && json.is_object();
    let Some(json) = serde_json::from_slice(&body).ok().filter(is_reply) else { return Some(head.with(body)) };
    let usage = usage(turn.format(), &json);
    if turn.take(json.clone(), usage).await {
        return None;
    }
    let mut whole = turn.reply();
    let changed = turn.hides_lookups() && (WireApi(turn.format()).hide_our_tools(&mut whole) || turn.is_spliced());
    let shown = if changed { whole } else { json };
    Some(head.with(match turn.renumbering().and_then(|renumbering| renumbering.apply(&shown)) {
        Some(renumbered) => renumbered.to_string().into(),
        None if changed => shown.to_string().into(),
        None => body,
    }))
}

/// The work runs inside the body, so a client that leaves drops the upstream call with it.
fn streamed(turn: Turn, upstream: reqwest::Response) -> Body {
    let (client, chunks) = mpsc::channel(0);
    let relay = Relay { splicer: Splicer::new(turn.format()), turn, upstream, client };
    let work = relay.run().in_current_span();
    Body::from_stream(stream::select(chunks, work.into_stream().filter_map(|()| future::ready(None))))
}

struct Relay {
    turn: Turn,
    splicer: Splicer,
    upstream: reqwest::Response,
    client: mpsc::Sender<io::Result<Bytes>>,
}

/// Why a stream ends before its reply does.
enum Break {
    /// The connection broke, and so must the client's.
    Connection,
    /// With an error that has to go into the stream, since its status is sent.
    Error(Value),
}

impl From<Refusal> for Break {
    fn from(refusal: Refusal) -> Self {
        Self::Error(refusal.json())
    }
}

impl Relay {
    async fn run(mut self) {
        let outcome = self.rounds().await;
        if let Err(Break::Error(error)) = &outcome {
            self.splicer.fail(error);
        }
        self.flush().await;
        if matches!(outcome, Err(Break::Connection)) {
            tracing::warn!("the upstream's stream broke off");
            // The server writes what it holds only when the body has nothing ready.
            tokio::task::yield_now().await;
            self.client.send(Err(io::ErrorKind::ConnectionAborted.into())).await.ok();
        }
    }

    async fn rounds(&mut self) -> Result<(), Break> {
        loop {
            let step = self.splicer.advance(self.turn.hides_lookups(), self.turn.renumbering());
            self.flush().await;
            match step {
                Progress::NeedsBytes => {
                    let chunk = self.upstream.chunk().await.map_err(|_| Break::Connection)?;
                    self.splicer.feed(chunk.as_deref()).ok_or(Break::Connection)?;
                }
                Progress::Refused(error) if self.turn.remedy(StatusCode::OK, &error).await? => {
                    self.next_round().await?
                }
                Progress::Refused(_) => {}
                Progress::Ended(reply, usage) => {
                    if !self.turn.take(reply, usage).await {
                        self.splicer.close(&self.turn.reply());
                        return self.rest().await;
                    }
                    self.next_round().await?;
                }
                Progress::Cut => return Ok(()),
            }
        }
    }

    async fn next_round(&mut self) -> Result<(), Break> {
        self.splicer.next_round();
        self.upstream = match self.turn.send().await? {
            Received::Events(events) => events,
            Received::Whole(head, body) => {
                let error = serde_json::from_slice(&body).ok().filter(|json: &Value| json["error"].is_object());
                return Err(error.map_or_else(|| no_stream(head.status), Break::Error));
            }
            Received::Unreadable(reply) => return Err(no_stream(reply.status())),
        };
        Ok(())
    }

    /// Whatever follows the reply's last event.
    async fn rest(&mut self) -> Result<(), Break> {
        self.flush().await;
        while let Ok(Some(chunk)) = self.upstream.chunk().await {
            self.client.send(Ok(chunk)).await.ok();
        }
        Ok(())
    }

    async fn flush(&mut self) {
        let output = self.splicer.output();
        if !output.is_empty() {
            // The receiver lives as long as this work does.
            self.client.send(Ok(output.into())).await.ok();
        }
    }
}

fn no_stream(status: StatusCode) -> Break {
    Refusal::new(StatusCode::BAD_GATEWAY, format!("the upstream answered a further round with {status} and no stream"))
        .into()
}
