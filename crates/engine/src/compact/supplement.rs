//! What a hook adds after its host has compacted by itself.

use throughline_core::{Entry, Result, Role, json::to_json, redact};
use throughline_policy::{DEFAULT_WINDOW, kit::is_checkpoint};

use super::{Delivery, History, Planned, Rung, Target, due::prompt_sizes, session::SessionTarget};
use crate::{
    Address, Engine, Settings,
    archive::records,
    recovery::hosted::StandIn,
    session::ledger::{Ledger, SentView},
};

const SMALLEST_CHECKPOINT: usize = 4_000;

/// What a host takes after its own compaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Supplement {
    /// The most tokens.
    pub max_tokens: usize,
    /// The most bytes, as a JSON string.
    pub max_bytes: usize,
    /// Whether to give a whole checkpoint, for a host that has room for one. It takes at most a quarter of what the
    /// context held before.
    pub is_whole: bool,
    /// The host's tools that start a subagent and wait for it.
    pub delegating_tools: Vec<String>,
}

impl Supplement {
    /// A text of at most this many tokens.
    pub fn new(max_tokens: usize) -> Self {
        Self { max_tokens, max_bytes: usize::MAX, is_whole: false, delegating_tools: Vec::new() }
    }
}

impl Engine {
    /// What to add after a host's own compaction: pins, the state, the user's rules and the working set, redacted and
    /// within both limits. It leaves out what the host's summary says, where the log has that summary already.
    ///
    /// `None` while the session waits for a subagent, since the compaction was then the subagent's, and right after
    /// [`compact_for_host`](Self::compact_for_host), which left nothing to add.
    pub async fn supplement(
        &self,
        address: &Address,
        wanted: &Supplement,
        settings: &Settings,
    ) -> Result<Option<String>> {
        let session = self.session(address).await?;
        let compaction = self.stand_in(&session, records::HOST_COMPACTION).await?;
        let ledger = self.ledger_of(&session.key).await?;
        let Some(host_summary) = summary_to_add_to(&ledger, compaction, wanted) else { return Ok(None) };
        drop(ledger);
        let target = HookReply { wanted: wanted.clone(), host_summary };
        Ok(Some(self.compact_session(&session.key, settings, target).await?.output))
    }
}

/// Empty where the log does not have it yet, and `None` where nothing should be added.
fn summary_to_add_to(ledger: &Ledger, compaction: Option<StandIn>, wanted: &Supplement) -> Option<String> {
    let leaf = ledger.session.leaf;
    let last_reply = ledger.branch(leaf).map(|step| &step.entry).rfind(|at| at.message.role() == Role::Assistant);
    let delegates = |reply: &Entry| reply.message.calls().any(|call| wanted.delegating_tools.contains(&call.name));
    if last_reply.is_some_and(|reply| reply.last == leaf && delegates(reply)) {
        return None;
    }
    // A summary that the model has answered since belongs to an earlier compaction.
    let summary = compaction.filter(|known| last_reply.is_none_or(|reply| reply.last <= known.through));
    let is_ours = |view: &SentView| Some(view.id) == ledger.session.compaction && view.leaf == leaf;
    if ledger.views.last().is_some_and(is_ours) && summary.as_ref().is_none_or(|it| is_checkpoint(&it.text)) {
        return None;
    }
    Some(summary.map(|summary| summary.text).unwrap_or_default())
}

struct HookReply {
    wanted: Supplement,
    host_summary: String,
}

impl Target for HookReply {
    type Output = String;

    fn ladder(&self, history: &History<'_>) -> Vec<Rung> {
        if !self.wanted.is_whole {
            return vec![Rung::of(self.wanted.max_tokens)];
        }
        let counted = || history.originals.iter().map(|original| original.tokens).sum();
        let before = prompt_sizes(history.originals).into_iter().max().unwrap_or_else(counted);
        let budget = history.settings.budget.unwrap_or((before / 4).max(SMALLEST_CHECKPOINT));
        vec![Rung::of(budget.min(self.wanted.max_tokens))]
    }

    fn host_summary(&self) -> Option<&str> {
        (!self.wanted.is_whole).then_some(&self.host_summary)
    }

    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<String>> {
        let budget = planned.budget;
        let body = match planned.into_checkpoint() {
            Some(checkpoint) if self.wanted.is_whole => checkpoint.text(),
            Some(checkpoint) => checkpoint.body(),
            None => String::new(),
        };
        let text = redact(body.trim()).into_owned();
        let tokens = history.counter.count(&text);
        let bytes = to_json(&text).len();
        if bytes > self.wanted.max_bytes {
            return Ok(Delivery::TooLarge((tokens * (bytes - self.wanted.max_bytes)).div_ceil(bytes)));
        }
        Ok(Delivery::of(text, tokens, budget))
    }
}

impl SessionTarget for HookReply {
    fn window(&self, settings: &Settings) -> usize {
        settings.window.unwrap_or(DEFAULT_WINDOW)
    }

    fn record(&self, ledger: &mut Ledger, _: usize, text: &String) {
        let added = StandIn { through: ledger.session.leaf, text: text.clone() };
        ledger.add_record(records::record(records::HOST_SUPPLEMENT, &added));
    }
}
