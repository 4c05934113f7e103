//! Makes one stream out of a turn's rounds. An event that needs no change keeps its bytes.

pub(crate) mod events;
mod numbering;

use serde_json::{Value, json};
use throughline_core::{Format, Usage};

use self::events::{Event, Framer};
pub(crate) use self::numbering::Numbering;
use crate::{
    anthropic::citations::Renumbering,
    api,
    json::value::{set, text},
    reply::UsageMeter,
};

/// One format's events.
pub(crate) trait Dialect: Send {
    /// Writes what the client should see of an event, unless it is the round's last: then it says so.
    fn take(&mut self, event: &Event, hiding: bool, out: &mut Vec<u8>) -> bool;

    /// Whether the round has said anything.
    fn has_spoken(&self) -> bool;

    /// Whether the round is whole, should its stream end here.
    fn is_whole(&self) -> bool;

    /// The round's reply, as an unstreamed request would have got it.
    fn reply(&self) -> Value;

    fn next_round(&mut self);

    /// Ends the stream of this reply, whose last round ended on `last`.
    fn close(&mut self, reply: &Value, last: Option<Event>, out: &mut Vec<u8>);

    /// Ends the stream with the `error` of an error's body.
    fn fail(&mut self, error: &Value, out: &mut Vec<u8>) {
        events::write(Some("error"), &json!({"type": "error", "error": error}), out);
    }
}

/// Why [`Splicer::advance`] stopped.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a caller must heed every case")]
pub enum Progress {
    /// No further event is whole yet.
    NeedsBytes,
    /// The round opened with an error of this JSON. Unless another round takes its place, the client gets it.
    Refused(Vec<u8>),
    /// The round is over, with this reply. The client's stream stays open.
    Ended(Value, Option<Usage>),
    /// The upstream's stream ended before its reply did.
    Cut,
}

/// One client's stream.
pub struct Splicer {
    format: Format,
    dialect: Box<dyn Dialect>,
    round: Round,
    out: Vec<u8>,
}

struct Round {
    framer: Framer,
    meter: UsageMeter,
    /// The event that the last step stopped on.
    stopped_on: Option<Event>,
    error: Option<Value>,
}

impl Round {
    fn new(format: Format) -> Self {
        Self { framer: Framer::default(), meter: UsageMeter::new(format), stopped_on: None, error: None }
    }
}

impl Splicer {
    /// For a turn in this format.
    pub fn new(format: Format) -> Self {
        Self { format, dialect: api::of(format).stream(), round: Round::new(format), out: Vec::new() }
    }

    /// Takes the round's next bytes, or `None` at their end. It gives `None` if one event is over the limit.
    pub fn feed(&mut self, chunk: Option<&[u8]>) -> Option<()> {
        self.round.framer.feed(chunk)
    }

    /// Works through the events that are whole. With `hiding`, calls of our tools stay out of the output.
    pub fn advance(&mut self, hiding: bool, renumbering: Option<&Renumbering>) -> Progress {
        while let Some(event) = self.round.stopped_on.take().or_else(|| self.round.framer.next()) {
            if let (Some(error), None) = (error_in(&event.json), &self.round.error) {
                self.round.error = Some(error.clone());
                if !self.dialect.has_spoken() {
                    let refusal = json!({"error": error}).to_string().into_bytes();
                    self.round.stopped_on = Some(event);
                    return Progress::Refused(refusal);
                }
            }
            self.round.meter.feed(&event.json);
            let start = self.out.len();
            if self.dialect.take(&event, hiding, &mut self.out) {
                self.round.stopped_on = Some(event);
                return self.ended();
            }
            // The dialect keeps the upstream's numbers, since a later request must have them.
            if let Some(renumbering) = renumbering.filter(|it| it.apply(&event.json).is_some()) {
                let shown = Event::parse(&self.out.split_off(start));
                shown.pass_as(renumbering.apply(&shown.json).as_ref().unwrap_or(&shown.json), &mut self.out);
            }
        }
        match self.round.framer.has_ended() {
            false => Progress::NeedsBytes,
            true if self.dialect.is_whole() => self.ended(),
            true => Progress::Cut,
        }
    }

    fn ended(&self) -> Progress {
        let mut reply = self.dialect.reply();
        if let Some(error) = &self.round.error {
            set(&mut reply, "error", error.clone());
        }
        Progress::Ended(reply, self.round.meter.usage())
    }

    /// Goes on with another stream from upstream.
    pub fn next_round(&mut self) {
        self.dialect.next_round();
        self.round = Round::new(self.format);
    }

    /// Ends the stream, which as a whole stands for `reply`.
    pub fn close(&mut self, reply: &Value) {
        self.dialect.close(reply, self.round.stopped_on.take(), &mut self.out);
        self.out.extend(self.round.framer.rest());
    }

    /// Ends the stream with an error's body.
    pub fn fail(&mut self, body: &Value) {
        self.dialect.fail(&body["error"], &mut self.out);
    }

    /// What the client can be sent now.
    pub fn output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out)
    }
}

impl std::fmt::Debug for Splicer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Splicer").field("format", &self.format).finish_non_exhaustive()
    }
}

fn error_in(event: &Value) -> Option<&Value> {
    let nested = [&event["error"], &event["response"]["error"]].into_iter().find(|error| !error.is_null());
    nested.or(Some(event).filter(|event| [&event["type"], &event["object"]].map(text).contains(&"error")))
}
