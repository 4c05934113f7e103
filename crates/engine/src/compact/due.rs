//! The trigger, for a host that writes its requests itself and can be told to compact early.

use throughline_core::{Original, Reference, Result};
use throughline_policy::{Situation, Trigger, Verdict, rot_score};

use super::{HostContext, note, session::SessionTarget};
use crate::{Address, Engine, Settings, feedback::model::measures_prompt, runtime};

/// What a host should do before its next request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostDecision {
    /// Nothing.
    GoOn,
    /// [Ask for a note](Engine::ask_for_note), since a compaction is near.
    AskForNote,
    /// Compact, for this reason.
    Compact(String),
}

impl HostContext {
    /// Whether a compaction or a note can be due. If not, [`Engine::decide_for_host`] need not be asked, nor the log
    /// archived.
    pub fn may_be_due(&self, settings: &Settings) -> bool {
        let mut decayed = self.situation(settings);
        decayed.rot = u8::MAX;
        let mut grown = self.situation(settings);
        grown.tokens = note::largest_soon(grown.tokens);
        settings.trigger == Some(Trigger::Economy)
            || reason_to_compact(&decayed, settings).is_some()
            || self.wants_note(&grown, settings)
    }

    /// Whether notes are on, and either we or the host would compact by then.
    fn wants_note(&self, soon: &Situation, settings: &Settings) -> bool {
        let is_at_limit = self.limit.is_some_and(|limit| soon.tokens >= limit);
        settings.notes && (is_at_limit || reason_to_compact(soon, settings).is_some())
    }

    fn situation(&self, settings: &Settings) -> Situation {
        let mut now = Situation::default();
        now.tokens = self.tokens.unwrap_or_default();
        now.window = self.window(settings);
        now.compact_at = settings.compact_at;
        now.idle = self.idle;
        now
    }
}

impl Engine {
    /// Its log must be [archived](Self::ingest) first, and [`HostContext::messages`] may be empty. Without a
    /// [trigger](Settings::trigger), the host compacts only at its own limit.
    pub async fn decide_for_host(
        &self,
        address: &Address,
        context: &HostContext,
        settings: &Settings,
    ) -> Result<HostDecision> {
        let session = self.session(address).await?;
        let by_host = self.stand_in(&session, crate::archive::records::HOST_COMPACTION).await?;
        let ledger = self.ledger_of(&session.key).await?;
        let counter = self.counter.clone();
        let (ledger, history) =
            runtime::blocking_on(ledger, move |ledger| Ok(ledger.originals(ledger.session.leaf, &*counter))).await?;
        let by_us = ledger.views.iter().find(|view| Some(view.id) == ledger.session.compaction).map(|view| view.leaf);
        let compacted: Reference = by_us.max(by_host.map(|summary| summary.through)).unwrap_or_default();
        let since = &history[history.partition_point(|original| original.reference <= compacted)..];

        let mut now = context.situation(settings);
        now.fixed = hosts_own_tokens(&history);
        now.target = now.fixed + context.budget(&*self.planner(settings.policy), settings);
        now.rot = rot_score(since);
        now.carried = prompt_sizes(since).iter().map(|size| size.saturating_sub(now.target)).sum();
        let messages: Vec<_> = since.iter().map(|original| original.message.clone()).collect();
        if let Some(format) = messages.last().map(|newest| newest.format()) {
            let mut log = throughline_core::Transcript::new(format, messages);
            log.model.clone_from(&context.model);
            now.cache = self.codec.cache_terms(&log);
        }
        if let Some(reason) = reason_to_compact(&now, settings) {
            return Ok(HostDecision::Compact(reason));
        }
        let soon = note::soon(now, since.iter().map(|original| (&original.message, original.tokens)));
        // At its limit the host compacts at once, and a note would come too late.
        let has_time = context.limit.is_none_or(|limit| now.tokens < limit);
        Ok(if has_time && context.wants_note(&soon, settings) { HostDecision::AskForNote } else { HostDecision::GoOn })
    }
}

fn reason_to_compact(now: &Situation, settings: &Settings) -> Option<String> {
    let decision = settings.trigger?.decide(now, &settings.prices);
    (decision.verdict == Verdict::Compact).then_some(decision.reason)
}

/// The instructions and tools that no log has: what the first request held beyond its messages.
pub(super) fn hosts_own_tokens(history: &[Original]) -> usize {
    let mut before = 0;
    for original in history {
        if let Some(usage) = original.message.provenance().usage.filter(measures_prompt) {
            return usage.input.saturating_sub(before);
        }
        before += original.tokens;
    }
    0
}

/// The size of each request that these messages record. A reply can be several messages with the same report.
pub(super) fn prompt_sizes(history: &[Original]) -> Vec<usize> {
    let reports = history.iter().filter_map(|original| original.message.provenance().usage.filter(measures_prompt));
    let mut sizes: Vec<usize> = reports.map(|usage| usage.input).collect();
    sizes.dedup();
    sizes
}
