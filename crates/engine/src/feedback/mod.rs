//! What providers told us about requests.

pub(crate) mod model;
pub(crate) mod plateau;

use throughline_core::{
    ArchiveId, Error, ErrorKind, Format, Message, Outcome, Overflow, RecordScope, Result, Usage, ViewId, digest,
    json::to_json,
};

use crate::{
    Address, Engine, ViewRef,
    archive::records,
    feedback::model::{is_plausible, measures_prompt},
    session::ledger::ViewDetails,
};

/// What became of one view.
#[derive(Default)]
pub(crate) struct Feedback {
    pub usage: Option<Usage>,
    pub overflow: Option<Overflow>,
    /// Whether it was refused for its pictures or bytes.
    pub was_too_large: bool,
    /// Replies that reached the client in another shape, by [`reply_name`] of that shape.
    pub replies: Vec<(String, Vec<(Format, String)>)>,
}

/// By its words and its calls' ids, since clients join a reply's texts, mend its arguments and drop the rest.
pub(crate) fn reply_name<'a>(shown: impl IntoIterator<Item = &'a Message>) -> String {
    let mut words = String::new();
    let mut ids = Vec::new();
    for message in shown {
        words.extend(message.texts().flat_map(|(text, _)| text.split_whitespace()));
        // Gemini's calls may have no ids, and then clients make some up.
        let is_by_name = message.format() == Format::Gemini;
        ids.extend(message.calls().map(|call| if is_by_name { &call.name } else { &call.id }));
    }
    digest(to_json(&(words, ids)))
}

/// An outcome without the figures that cannot be true.
fn believed(outcome: Outcome) -> Option<Outcome> {
    match outcome {
        Outcome::Usage(usage) => measures_prompt(&usage).then_some(outcome),
        Outcome::Overflow(Overflow { window, tokens, is_too_large: false, .. }) => {
            Some(Outcome::Overflow(Overflow::new(window.filter(is_plausible), tokens.filter(is_plausible))))
        }
        _ => Some(outcome),
    }
}

impl Engine {
    /// Takes how a prepared request went. Usage calibrates this session's count; an overflow makes the next
    /// [`prepare`](Self::prepare) compact, and teaches this session the model's window for an hour.
    pub async fn observe(&self, view: &ViewRef, outcome: Outcome) -> Result<()> {
        let session = self.session(&Address::from(&view.session)).await?;
        let stored = self.store.views(session.archive, view.id..=view.id).await?;
        let unknown = || Error::new(ErrorKind::NotFound, format!("the session has no view {}", view.id));
        let details = ViewDetails::of(stored.first().ok_or_else(unknown)?)?;
        let Some(outcome) = believed(outcome) else { return Ok(()) };
        let record = records::record(format!("{}outcome", records::feedback_prefix(view.id)), &outcome);
        self.store.put_record(&RecordScope::Session(session.archive), &record).await?;
        let Outcome::Usage(usage) = outcome else { return Ok(()) };
        let known = self.model_facts(&session, details.model.as_deref()).await?;
        self.learn(&session, details.model.as_deref(), known, known.after(usage)).await
    }

    /// Notes that the client was handed `shown` where the model's reply was `actual`, as when rounds of the recovery
    /// tools were answered on its behalf. Later requests that hold `shown` are sent with `actual` in its place.
    pub async fn observe_hidden(&self, view: &ViewRef, shown: &[Message], actual: &[Message]) -> Result<()> {
        let session = self.session(&Address::from(&view.session)).await?;
        let actual: Vec<_> = actual.iter().map(|message| (message.format(), message.raw())).collect();
        let record =
            records::record(format!("{}reply/{}", records::feedback_prefix(view.id), reply_name(shown)), &actual);
        self.store.put_record(&RecordScope::Session(session.archive), &record).await
    }

    pub(crate) async fn feedback(&self, archive: ArchiveId, view: ViewId) -> Result<Feedback> {
        let mut feedback = Feedback::default();
        let prefix = records::feedback_prefix(view);
        for record in self.store.records(&RecordScope::Session(archive), &prefix).await? {
            match (record.key[prefix.len()..].strip_prefix("reply/"), records::value(&record)) {
                (Some(name), _) => {
                    feedback.replies.extend(records::value(&record).map(|actual| (name.to_owned(), actual)))
                }
                (None, Some(Outcome::Usage(usage))) => feedback.usage = Some(usage),
                (None, Some(Outcome::Overflow(overflow))) if overflow.is_too_large => feedback.was_too_large = true,
                (None, Some(Outcome::Overflow(overflow))) => feedback.overflow = Some(overflow),
                (None, _) => {}
            }
        }
        Ok(feedback)
    }
}
