use throughline_core::{Entry, Origin, Original, Reference, Result, Session, ViewId};
use throughline_policy::{Decision, Section};

use crate::{Address, AskedNote, Engine, runtime, session::ledger::SentView};

/// A session's first request is looked for among this many messages.
const OPENING_MESSAGES: u64 = 12;

/// One request that was prepared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SentRequest {
    /// Its view.
    pub view: ViewId,
    /// The original that its history ended on.
    pub leaf: Reference,
    /// When, in seconds since 1970.
    pub time: u64,
    /// The model that it named.
    pub model: Option<String>,
    /// Whether it was compacted, and why.
    pub decision: Decision,
    /// Our count of what was sent, instructions and tools included.
    pub tokens: usize,
    /// Where a compaction's tokens went. Empty for any other request.
    pub sections: Vec<Section>,
}

/// One message of a request that was prepared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SentMessage {
    /// The message, and the originals that it stands for.
    pub entry: Entry,
    /// Its size.
    pub tokens: usize,
}

/// A session's current branch and what was made of it. Nothing in it is redacted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The session.
    pub session: Session,
    /// The branch, from its root.
    pub originals: Vec<Original>,
    /// The requests on that branch, oldest first.
    pub requests: Vec<SentRequest>,
    /// What the last of them held.
    pub context: Vec<SentMessage>,
    /// The hand-over notes that its model was asked for.
    pub notes: Vec<AskedNote>,
}

impl Engine {
    /// The first words that the user typed in a session, without what it inherits. They are not redacted.
    pub async fn first_request(&self, session: &Session) -> Result<Option<String>> {
        let inherited = session.parent.as_ref().map_or(0, |parent| parent.newest.0);
        let opening = Reference(inherited + 1)..=Reference(inherited + OPENING_MESSAGES);
        let nodes = self.store.nodes(session.archive, opening).await?;
        let Some(node) = nodes.iter().find(|node| node.origin == Origin::User) else { return Ok(None) };
        Ok(Some(self.codec.parse(node.format, &node.raw)?.typed().collect::<Vec<_>>().join(" ")))
    }

    /// Everything that a page about a session needs.
    pub async fn inspect(&self, address: &Address) -> Result<Inspection> {
        let session = self.session(address).await?;
        let notes = self.asked_notes(&session).await?;
        let ledger = self.ledger_of(&session.key).await?;
        let counter = self.counter.clone();
        let leaf = address.branch.unwrap_or(ledger.session.leaf);
        runtime::blocking(move || {
            let originals = ledger.originals(leaf, &*counter);
            let on_branch = |leaf| originals.binary_search_by_key(&leaf, |original| original.reference).is_ok();
            let was_sent = |view: &&SentView| on_branch(view.leaf) && view.details.resumed.is_none();
            let requests = ledger.views.iter().filter(was_sent).map(|view| SentRequest {
                view: view.id,
                leaf: view.leaf,
                time: view.details.time,
                model: view.details.model.clone(),
                decision: view.details.decision.clone(),
                tokens: view.details.tokens,
                sections: view.details.sections.clone(),
            });
            let sent =
                ledger.view_before(leaf).map(|last| ledger.steps_of(&ledger.views[last.view])).unwrap_or_default();
            let sized = |entry: &Entry| SentMessage { entry: entry.clone(), tokens: ledger.size_of(entry, &*counter) };
            let context = sent.iter().map(|step| sized(&step.entry)).collect();
            Ok(Inspection { session: ledger.session.clone(), requests: requests.collect(), context, originals, notes })
        })
        .await
    }
}
