//! For an agent whose requests we do not write, and to whose context we can only add.

use serde::{Deserialize, Serialize};
use throughline_core::{Entry, RecordScope, Reference, Result, Role, Transcript};
use throughline_policy::{
    Brief, Cues,
    internal::{InForce, Scope, supplement, with_tool_prefix},
    kit::is_checkpoint,
};

use crate::{
    Address, Engine,
    archive::records,
    recovery::VisibleText,
    runtime,
    session::ledger::{Ledger, SentView},
};

/// What a host takes after its own compaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Supplement {
    /// The most tokens.
    pub max_tokens: usize,
    /// The most characters.
    pub max_chars: usize,
    /// The host's tools that start a subagent and wait for it.
    pub delegating_tools: Vec<String>,
    /// The user's own patterns and words.
    pub cues: Cues,
    /// What stands before the names of the recovery tools in the host. The limits do not count it.
    pub tool_prefix: String,
}

impl Supplement {
    /// A text of at most this many tokens.
    pub fn new(max_tokens: usize) -> Self {
        Self {
            max_tokens,
            max_chars: usize::MAX,
            delegating_tools: Vec::new(),
            cues: Cues::default(),
            tool_prefix: String::new(),
        }
    }
}

/// Text that the host's model sees in place of the history up to an original.
#[derive(Serialize, Deserialize)]
struct StandIn {
    through: Reference,
    text: String,
}

/// Notes the last of a log's own compactions. Its messages are `client_list`, and follow the original `start`.
pub(crate) fn note_compaction(ledger: &mut Ledger, transcript: &Transcript, client_list: &[Entry], start: Reference) {
    if let Some(summary) = transcript.host_summaries.last() {
        let last_folded = summary.after.checked_sub(1).and_then(|last| client_list.get(last));
        let stand_in = StandIn { through: last_folded.map_or(start, |entry| entry.last), text: summary.text.clone() };
        ledger.add_record(records::record(records::HOST_COMPACTION, &stand_in));
        // The model no longer sees what an earlier compaction of ours left it.
        if !summary.text.is_empty() && !is_checkpoint(&summary.text) {
            ledger.session.compaction = None;
        }
    }
}

impl Engine {
    /// What to add after a host's own compaction: pins, the state, the user's rules and the working set, redacted and
    /// within both limits. It leaves out what the host's summary says, where the log has that summary already.
    ///
    /// `None` while the session waits for a subagent, since the compaction was then the subagent's, and right after
    /// [`compact_for_host`](Self::compact_for_host), which left nothing to add.
    pub async fn supplement(&self, address: &Address, wanted: &Supplement) -> Result<Option<String>> {
        let Supplement { max_tokens, max_chars, delegating_tools, cues, tool_prefix } = wanted.clone();
        let session = self.session(address).await?;
        let compaction: Option<StandIn> =
            self.recorded(&RecordScope::Session(session.archive), records::HOST_COMPACTION).await?;
        let ledger = self.ledger_of(&session.key).await?;
        let through = ledger.session.leaf;
        let counter = self.counter.clone();
        let last_reply =
            ledger.branch(through).map(|step| &step.entry).rfind(|at| at.message.role() == Role::Assistant);
        let delegates = |reply: &Entry| reply.message.calls().any(|call| delegating_tools.contains(&call.name));
        if last_reply.is_some_and(|reply| reply.last == through && delegates(reply)) {
            return Ok(None);
        }
        // A summary that the model has answered since belongs to an earlier compaction.
        let summary = compaction.filter(|known| last_reply.is_none_or(|reply| reply.last <= known.through));
        let is_ours = |view: &SentView| Some(view.id) == ledger.session.compaction && view.leaf == through;
        if ledger.views.last().is_some_and(is_ours) && summary.as_ref().is_none_or(|it| is_checkpoint(&it.text)) {
            return Ok(None);
        }
        let pins = self.pins_of_ledger(&ledger, through).await?;
        let text = runtime::blocking(move || {
            let history = ledger.originals(through, &*counter);
            let past = InForce::of(&history, &Scope::default(), &*counter).past();
            let mut brief = Brief::new(&past.history, max_tokens, &*counter);
            brief.cues = &cues;
            brief.pins = &pins;
            brief.memo = Some(&ledger.memo);
            brief.folder = ledger.session.project.as_deref();
            brief.branch = ledger.session.branch.as_deref();
            Ok(supplement(&brief, summary.as_ref().map_or("", |summary| &summary.text), max_chars))
        })
        .await?;
        let added = StandIn { through, text: with_tool_prefix(&text, &tool_prefix) };
        let record = records::record(records::HOST_SUPPLEMENT, &added);
        self.store.put_record(&RecordScope::Session(session.archive), &record).await?;
        Ok(Some(added.text))
    }

    /// Whether the host has compacted by itself, and nothing was added since.
    pub async fn lacks_supplement(&self, address: &Address) -> Result<bool> {
        let scope = RecordScope::Session(self.session(address).await?.archive);
        let compaction: Option<StandIn> = self.recorded(&scope, records::HOST_COMPACTION).await?;
        let added: Option<StandIn> = self.recorded(&scope, records::HOST_SUPPLEMENT).await?;
        let Some(compaction) = compaction else { return Ok(false) };
        Ok(!is_checkpoint(&compaction.text) && added.is_none_or(|added| added.through < compaction.through))
    }

    /// The same as [`recall`](Self::recall), among what came before the last compaction in the host's log.
    pub async fn recall_after_host(&self, address: &Address, prompt: &str) -> Result<Option<String>> {
        let session = self.session(address).await?;
        let Some(StandIn { through, mut text }) =
            self.recorded(&RecordScope::Session(session.archive), records::HOST_COMPACTION).await?
        else {
            return Ok(None);
        };
        let lineage = self.lineage(&session).await?;
        self.note_forks(&session).await?;
        let branch = self.ancestors(&lineage, session.leaf).await?;
        if !branch.contains(through) {
            return Ok(None);
        }
        let added: Option<StandIn> =
            self.recorded(&RecordScope::Session(session.archive), records::HOST_SUPPLEMENT).await?;
        text.extend(added.iter().filter(|added| added.through >= through).flat_map(|added| ["\n", &added.text]));
        self.recall_beyond(&lineage, VisibleText::of_all_after(through, branch, text), prompt).await
    }
}
