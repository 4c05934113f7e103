//! What providers told us about requests and models.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use throughline_core::{
    ArchiveId, Error, ErrorKind, Format, Message, Outcome, Overflow, Record, RecordScope, Result, Session, Usage,
    ViewId, internal::to_json,
};

use crate::{Address, Engine, ViewRef, ledger::Stamp};

/// A smaller request is mostly the provider's own framing, which says little about its tokenizer.
const CALIBRATE_FROM: usize = 1_000;

/// What became of one view.
#[derive(Default)]
pub(crate) struct Feedback {
    pub usage: Option<Usage>,
    pub overflow: Option<Overflow>,
    /// Replies that reached the client in another shape, by [`reply_name`] of that shape.
    pub replies: Vec<(String, Vec<(Format, String)>)>,
}

/// What was observed of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelFacts {
    pub window: Option<usize>,
    /// The provider's count over ours.
    pub ratio: Option<f64>,
}

/// By its words and its calls' ids, since clients join a reply's texts, mend its arguments and drop the rest.
pub(crate) fn reply_name<'a>(shown: impl IntoIterator<Item = &'a Message>) -> String {
    let (mut words, mut ids) = (String::new(), Vec::new());
    for message in shown {
        words.extend(message.texts().flat_map(|(text, _)| text.split_whitespace()));
        ids.extend(message.calls().map(|call| &call.id));
    }
    blake3::hash(to_json(&(words, ids)).as_bytes()).to_hex()[..32].to_owned()
}

fn view_prefix(view: ViewId) -> String {
    format!("view/{view}/")
}

/// A model without a name is only known within its session.
fn model_record(session: &Session, model: Option<&str>) -> (RecordScope, String) {
    let scope = match model {
        Some(_) => RecordScope::Caller(session.key.caller.clone()),
        None => RecordScope::Session(session.archive),
    };
    (scope, format!("model/{}/", to_json(&model)))
}

fn value<T: DeserializeOwned>(record: &Record) -> Option<T> {
    serde_json::from_str(&record.value).ok()
}

impl ModelFacts {
    fn learning(self, outcome: Outcome, counted: usize) -> Self {
        let (reported, window) = match outcome {
            Outcome::Usage(usage) => (Some(usage.input), self.window.filter(|&window| window >= usage.input)),
            // Without a figure, the window is at least smaller than what was refused.
            Outcome::Overflow(overflow) => {
                let refused = overflow.tokens.unwrap_or((counted as f64 * self.ratio.unwrap_or(1.0)) as usize);
                (overflow.tokens, overflow.window.or((refused >= CALIBRATE_FROM).then_some(refused)).or(self.window))
            }
            _ => (None, self.window),
        };
        let ratio = reported.filter(|&reported| reported > 0 && counted >= CALIBRATE_FROM).map(|reported| {
            // Rounded, so that a steady model is not written again on every request.
            ((reported as f64 / counted as f64).clamp(0.5, 3.0) * 50.0).round() / 50.0
        });
        Self { window, ratio: ratio.or(self.ratio) }
    }
}

impl Engine {
    /// Takes how a prepared request went. Usage calibrates our count; an overflow teaches the model's window and makes
    /// the next [`prepare`](Self::prepare) compact.
    pub async fn observe(&self, view: &ViewRef, outcome: Outcome) -> Result<()> {
        let session = self.session(&Address::from(&view.session)).await?;
        let stored = self.store.views(session.archive, view.id..=view.id).await?;
        let unknown = || Error::new(ErrorKind::NotFound, format!("the session has no view {}", view.id));
        let stamp = Stamp::of(stored.first().ok_or_else(unknown)?)?;
        let record = Record::new(format!("{}outcome", view_prefix(view.id)), to_json(&outcome));
        self.store.put_record(&RecordScope::Session(session.archive), &record).await?;
        let known = self.model_facts(&session, stamp.model.as_deref()).await?;
        self.learn(&session, stamp.model.as_deref(), known, known.learning(outcome, stamp.tokens)).await
    }

    /// Notes that the client was handed `shown` where the model's reply was `actual`, as when rounds of the recovery
    /// tools were answered on its behalf. Later requests that hold `shown` are sent with `actual` in its place.
    pub async fn observe_hidden(&self, view: &ViewRef, shown: &[Message], actual: &[Message]) -> Result<()> {
        let session = self.session(&Address::from(&view.session)).await?;
        let actual: Vec<_> = actual.iter().map(|message| (message.format(), message.raw())).collect();
        let record = Record::new(format!("{}reply/{}", view_prefix(view.id), reply_name(shown)), to_json(&actual));
        self.store.put_record(&RecordScope::Session(session.archive), &record).await
    }

    pub(crate) async fn feedback(&self, archive: ArchiveId, view: ViewId) -> Result<Feedback> {
        let (mut feedback, prefix) = (Feedback::default(), view_prefix(view));
        for record in self.store.records(&RecordScope::Session(archive), &prefix).await? {
            match (record.key[prefix.len()..].strip_prefix("reply/"), value(&record)) {
                (Some(name), _) => feedback.replies.extend(value(&record).map(|actual| (name.to_owned(), actual))),
                (None, Some(Outcome::Usage(usage))) => feedback.usage = Some(usage),
                (None, Some(Outcome::Overflow(overflow))) => feedback.overflow = Some(overflow),
                (None, _) => {}
            }
        }
        Ok(feedback)
    }

    pub(crate) async fn model_facts(&self, session: &Session, model: Option<&str>) -> Result<ModelFacts> {
        let (scope, key) = model_record(session, model);
        Ok(self.store.records(&scope, &key).await?.first().and_then(value).unwrap_or_default())
    }

    pub(crate) async fn learn(
        &self,
        session: &Session,
        model: Option<&str>,
        known: ModelFacts,
        now: ModelFacts,
    ) -> Result<()> {
        if now == known {
            return Ok(());
        }
        let (scope, key) = model_record(session, model);
        self.store.put_record(&scope, &Record::new(key, to_json(&now))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_calibrates_and_an_overflow_teaches_the_window() {
        let calibrated = ModelFacts::default().learning(Outcome::Usage(Usage::new(12_000, 5)), 10_000);
        assert_eq!(calibrated, ModelFacts { window: None, ratio: Some(1.2) });
        let refused = |window| calibrated.learning(Outcome::Overflow(Overflow::new(window, None)), 50_000).window;
        assert_eq!((refused(Some(32_768)), refused(None)), (Some(32_768), Some(60_000)));
    }

    #[test]
    fn an_accepted_request_disproves_a_smaller_window() {
        let facts = ModelFacts { window: Some(8_000), ratio: None };
        assert_eq!(facts.learning(Outcome::Usage(Usage::new(9_000, 5)), 9_000).window, None);
    }
}
