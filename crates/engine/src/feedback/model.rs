//! What was observed of a model: its window, and how its tokenizer compares with ours.

use serde::{Deserialize, Serialize};
use throughline_core::{Overflow, RecordScope, Result, Session, Usage};

use crate::{Engine, archive::records, session::ledger::ViewDetails};

/// A smaller request is mostly the provider's own framing, which says little about its tokenizer.
const CALIBRATE_FROM: usize = 1_000;

/// No window or request comes near this, and sums of such figures cannot overflow.
pub(crate) const MAX_TOKENS: usize = 1 << 30;

/// Whether a provider's or a log's count of tokens can be true. Broken servers report 0, or -1 without its sign.
pub(crate) fn is_plausible(tokens: &usize) -> bool {
    (1..=MAX_TOKENS).contains(tokens)
}

/// How long a window that an overflow taught binds its session, in seconds. The error may have been one server's of
/// many, and asking again costs only one refused request.
const LEARNED_FOR: u64 = 60 * 60;

/// What holds for a model in all of a caller's sessions. The first release also kept `window` here, from overflows; that
/// field is not read, and its name must not be used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelFacts {
    /// The window that a host's log reported.
    pub logged_window: Option<usize>,
    /// The provider's count over ours.
    pub ratio: Option<f64>,
}

/// What an overflow taught. It binds only its session.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub window: usize,
    /// The provider's count over ours, where the error gave its count.
    pub ratio: Option<f64>,
    /// When it expires, in seconds since 1970.
    pub until: u64,
}

/// A model without a name is only known within its session.
fn model_record(session: &Session, model: Option<&str>) -> (RecordScope, String) {
    let scope = match model {
        Some(_) => RecordScope::Caller(session.key.caller.clone()),
        None => RecordScope::Session(session.archive),
    };
    (scope, records::model(model))
}

fn ratio(reported: usize, counted: usize) -> Option<f64> {
    // Rounded, so that a steady model is not written again on every request.
    let rounded = ((reported as f64 / counted as f64).clamp(0.5, 3.0) * 50.0).round() / 50.0;
    (counted >= CALIBRATE_FROM).then_some(rounded)
}

impl ModelFacts {
    /// After a provider accepted a request that we counted as `counted` tokens.
    pub fn after(self, usage: Usage, counted: usize) -> Self {
        let logged_window = self.logged_window.filter(|&window| window >= usage.input);
        Self { logged_window, ratio: ratio(usage.input, counted).or(self.ratio) }
    }
}

impl Learned {
    /// From an overflow of the request that has these details.
    pub fn of(overflow: Overflow, refused: &ViewDetails, model: ModelFacts) -> Option<Self> {
        let estimate = (refused.tokens as f64 * model.ratio.unwrap_or(1.0)) as usize;
        let tokens = overflow.tokens.unwrap_or(estimate);
        let accepted = refused.measured.map_or(0, |measured| measured.reported);
        // Without a figure, the window is at least smaller than what was refused.
        let window = overflow.window.or((tokens >= CALIBRATE_FROM && tokens > accepted).then_some(tokens))?;
        let ratio = overflow.tokens.and_then(|reported| ratio(reported, refused.tokens));
        Some(Self { window, ratio, until: refused.time.saturating_add(LEARNED_FOR) })
    }

    /// Whether it has neither expired, nor been disproved by a request that the provider accepted.
    pub fn holds(&self, now: u64, accepted: Option<Usage>) -> bool {
        now < self.until && accepted.is_none_or(|usage| usage.input <= self.window)
    }
}

/// Whether a model is known to refuse a call that comes back without its reasoning. These bind none to the history.
pub(crate) fn needs_reasoning_back(model: &str) -> bool {
    let name = model.to_ascii_lowercase();
    ["deepseek", "kimi", "moonshot", "glm", "minimax", "qwen", "mimo"].iter().any(|family| name.contains(family))
}

impl Engine {
    pub(crate) async fn model_facts(&self, session: &Session, model: Option<&str>) -> Result<ModelFacts> {
        let (scope, key) = model_record(session, model);
        Ok(self.recorded(&scope, &key).await?.unwrap_or_default())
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
        self.store.put_record(&scope, &records::record(key, &now)).await
    }
}

#[cfg(test)]
mod tests {
    use throughline_core::Reference;

    use super::*;
    use crate::session::ledger::Measured;

    fn window_after(overflow: Overflow, accepted: usize) -> Option<usize> {
        let mut refused = ViewDetails::of_client_compaction(Reference(0), 0, 0);
        refused.tokens = 50_000;
        refused.measured = Some(Measured { reported: accepted, counted: accepted });
        let model = ModelFacts::default().after(Usage::new(12_000, 5), 10_000);
        Learned::of(overflow, &refused, model).map(|learned| learned.window)
    }

    #[test]
    fn an_overflow_teaches_the_window_that_it_names_or_else_the_calibrated_size() {
        assert_eq!(window_after(Overflow::new(Some(32_768), None), 0), Some(32_768));
        assert_eq!(window_after(Overflow::new(None, None), 0), Some(60_000));
    }

    #[test]
    fn an_overflow_below_what_was_accepted_teaches_nothing() {
        assert_eq!(window_after(Overflow::new(None, None), 70_000), None);
    }

    #[test]
    fn an_accepted_request_disproves_a_smaller_window() {
        let facts = ModelFacts { logged_window: Some(8_000), ratio: None };
        assert_eq!(facts.after(Usage::new(9_000, 5), 9_000).logged_window, None);
        assert!(!Learned { window: 8_000, ratio: None, until: 10 }.holds(0, Some(Usage::new(9_000, 5))));
    }

    #[test]
    fn a_window_that_the_first_release_learned_is_not_read() {
        let facts: ModelFacts = serde_json::from_str(r#"{"window":1000,"ratio":1.1}"#).unwrap();
        assert_eq!(facts, ModelFacts { logged_window: None, ratio: Some(1.1) });
    }
}
