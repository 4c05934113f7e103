//! What was observed of a model: its window, and how its tokenizer compares with ours.

use serde::{Deserialize, Serialize};
use throughline_core::{Outcome, RecordScope, Result, Session};

use crate::{Engine, records};

/// A smaller request is mostly the provider's own framing, which says little about its tokenizer.
const CALIBRATE_FROM: usize = 1_000;

/// No window or request comes near this, and sums of such figures cannot overflow.
pub(crate) const MAX_TOKENS: usize = 1 << 30;

/// Whether a provider's or a log's count of tokens can be true. Broken servers report 0, or -1 without its sign.
pub(crate) fn is_plausible(tokens: &usize) -> bool {
    (1..=MAX_TOKENS).contains(tokens)
}

/// What was observed of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelFacts {
    pub window: Option<usize>,
    /// The provider's count over ours.
    pub ratio: Option<f64>,
}

/// A model without a name is only known within its session.
fn model_record(session: &Session, model: Option<&str>) -> (RecordScope, String) {
    let scope = match model {
        Some(_) => RecordScope::Caller(session.key.caller.clone()),
        None => RecordScope::Session(session.archive),
    };
    (scope, records::model(model))
}

impl ModelFacts {
    pub fn learning(self, outcome: Outcome, counted: usize) -> Self {
        let (reported, window) = match outcome {
            Outcome::Usage(usage) => (Some(usage.input), self.window.filter(|&window| window >= usage.input)),
            // Without a figure, the window is at least smaller than what was refused.
            Outcome::Overflow(overflow) => {
                let refused = overflow.tokens.unwrap_or((counted as f64 * self.ratio.unwrap_or(1.0)) as usize);
                (overflow.tokens, overflow.window.or((refused >= CALIBRATE_FROM).then_some(refused)).or(self.window))
            }
            _ => (None, self.window),
        };
        let ratio = reported.filter(|_| counted >= CALIBRATE_FROM).map(|reported| {
            // Rounded, so that a steady model is not written again on every request.
            ((reported as f64 / counted as f64).clamp(0.5, 3.0) * 50.0).round() / 50.0
        });
        Self { window, ratio: ratio.or(self.ratio) }
    }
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
    use throughline_core::{Overflow, Usage};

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
