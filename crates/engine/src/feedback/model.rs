//! What was observed of a model: its window, and how its tokenizer compares with ours.
//!
//! Throughline counts in o200k tokens, and your model may count differently. So where the provider reports its usage,
//! the size is that report plus our count of what came since. Reports also teach the ratio between the two counts,
//! which serves after a compaction, when there is no report yet. Each session learns its own, so that none can mislead
//! another. Budgets always stay in o200k tokens.
//!
//! - A report holds only for the request that it measured. After a compaction, ours or a host's, it no longer counts.
//! - A log stands for its whole history, also if its host has compacted. Its size is then the larger of the report and
//!   our count.
//! - A reply for which the provider ran its own tools, such as a web search, also counts what those found. Its report
//!   is ignored.
//! - A report of 0, or of over a billion tokens, is ignored.

use serde::{Deserialize, Serialize};
use throughline_core::{Overflow, RecordScope, Result, Session, Usage};

use crate::{Engine, archive::records, session::ledger::ViewDetails};

/// A smaller request is mostly the provider's own framing, which says little about its tokenizer.
const CALIBRATE_FROM: usize = 1_000;

/// No vocabulary is further from ours. A report beyond these counts something else than what we sent.
const RATIOS: std::ops::RangeInclusive<f64> = 0.5..=3.0;

/// No window or request comes near this, and sums of such figures cannot overflow.
pub(crate) const MAX_TOKENS: usize = 1 << 30;

/// Whether a provider's or a log's count of tokens can be true. Broken servers report 0, or -1 without its sign.
pub(crate) fn is_plausible(tokens: &usize) -> bool {
    (1..=MAX_TOKENS).contains(tokens)
}

/// Whether a report gives the size of the prompt.
pub(crate) fn measures_prompt(usage: &Usage) -> bool {
    is_plausible(&usage.input) && !usage.ran_tools
}

/// How long a learned window binds its session, in seconds. It may have been one server's of many.
const LEARNED_FOR: u64 = 60 * 60;

/// What holds for a model in all of a caller's sessions. Stored records may have `window` and `ratio`, with which one
/// session misled all others. Do not use those names again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelFacts {
    /// The window that a host's log reported.
    pub logged_window: Option<usize>,
}

/// A window that the provider's replies have shown. It binds only its session.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub window: usize,
    /// When it expires, in seconds since 1970.
    pub until: u64,
    /// Whether the server cuts a longer prompt without an error.
    #[serde(default)]
    pub cuts_silently: bool,
}

/// A model without a name is only known within its session.
fn model_record(session: &Session, model: Option<&str>) -> (RecordScope, String) {
    let scope = match model {
        Some(_) => RecordScope::Caller(session.key.caller.clone()),
        None => RecordScope::Session(session.archive),
    };
    (scope, records::model(model))
}

/// The provider's count over ours, if these two counts of one request tell it.
pub(crate) fn ratio(reported: usize, counted: usize) -> Option<f64> {
    // Rounded, so that the budget does not move with every request.
    let ratio = (reported as f64 / counted as f64 * 50.0).round() / 50.0;
    (counted >= CALIBRATE_FROM && RATIOS.contains(&ratio)).then_some(ratio)
}

impl ModelFacts {
    /// After a provider accepted a request.
    pub fn after(self, usage: Usage) -> Self {
        Self { logged_window: self.logged_window.filter(|&window| window >= usage.input) }
    }
}

impl Learned {
    /// From an overflow of the request that has these details.
    pub fn of_overflow(overflow: Overflow, refused: &ViewDetails) -> Option<Self> {
        let estimate = (refused.tokens as f64 * refused.ratio.unwrap_or(1.0)) as usize;
        let tokens = overflow.tokens.unwrap_or(estimate);
        let accepted = refused.measured.map_or(0, |measured| measured.reported);
        // Without a figure, the window is at least smaller than what was refused.
        let window = overflow.window.or((tokens >= CALIBRATE_FROM && tokens > accepted).then_some(tokens))?;
        Some(Self { window, until: refused.time.saturating_add(LEARNED_FOR), cuts_silently: false })
    }

    /// From usage that stays at this ceiling.
    pub fn of_ceiling(window: usize, now: u64) -> Self {
        Self { window, until: now.saturating_add(LEARNED_FOR), cuts_silently: true }
    }

    /// `None` once it has expired, or a request that the provider accepted has disproved it.
    pub fn at(self, now: u64, accepted: Option<Usage>) -> Option<Self> {
        // A server that drops whole messages may never have been seen quite full.
        let most = if self.cuts_silently { self.window + self.window / 4 } else { self.window };
        if now >= self.until || accepted.is_some_and(|usage| usage.input > most) {
            return None;
        }
        // Learning a ceiling again would cost some cut requests, so its hour starts anew with each request.
        Some(if self.cuts_silently { Self::of_ceiling(self.window, now) } else { self })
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
    use crate::session::{align::Resumed, ledger::Measured};

    fn window_after(overflow: Overflow, accepted: usize) -> Option<usize> {
        let mut refused = ViewDetails::of_resumed(Resumed::Summarized(Reference(0)), &[], 0);
        refused.tokens = 50_000;
        refused.measured = Some(Measured { reported: accepted, counted: accepted });
        refused.ratio = Some(1.2);
        Learned::of_overflow(overflow, &refused).map(|learned| learned.window)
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
        let accepted = Usage::new(9_000, 5);
        assert_eq!(ModelFacts { logged_window: Some(8_000) }.after(accepted).logged_window, None);
        assert_eq!(Learned { window: 8_000, until: 10, cuts_silently: false }.at(0, Some(accepted)), None);
        assert_eq!(Learned::of_ceiling(4_000, 0).at(0, Some(accepted)), None);
    }

    #[test]
    fn a_ceiling_holds_until_its_session_rests_for_an_hour() {
        let in_use = Learned::of_ceiling(4_000, 0).at(3_000, Some(Usage::new(4_096, 5))).unwrap();
        assert!(in_use.at(6_000, None).is_some() && in_use.at(6_600, None).is_none());
    }

    #[test]
    fn a_stored_window_or_ratio_of_all_sessions_is_not_read() {
        let facts: ModelFacts = serde_json::from_str(r#"{"window":1000,"ratio":1.1}"#).unwrap();
        assert_eq!(facts, ModelFacts::default());
    }
}
