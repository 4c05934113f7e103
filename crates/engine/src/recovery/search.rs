use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use throughline_core::{Hit, Origin, Pin, PinScope, Query, Reference, Result, Session};

use super::{
    Reach, VisibleText,
    hits::{self, HitSources},
    pins::holds_on_every_branch,
};
use crate::{
    Address, Engine,
    session::{lineage::Ancestor, project::is_within},
};

const DEFAULT_TOKENS: usize = 2_000;
/// Enough hits to fill the output even if all are short.
const TOKENS_PER_HIT: usize = 30;

/// A search of the archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// What to look for. Any text will do.
    pub query: String,
    /// The most tokens in [`Found::text`].
    pub max_tokens: usize,
    /// What it covers.
    pub reach: Reach,
}

impl Search {
    /// A search of the current branch, answered in 2,000 tokens.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: query.into(), max_tokens: DEFAULT_TOKENS, reach: Reach::default() }
    }
}

/// One passage of a search's answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FoundPassage {
    /// The host of its session.
    pub host: String,
    /// The id of its session.
    pub session: String,
    /// The original that it is in.
    pub reference: Reference,
    /// Whose words they are.
    pub origin: Origin,
    /// Whether that original is off its session's current branch.
    pub rewound: bool,
    /// The passage, redacted.
    pub text: String,
}

/// A search's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// What a model gets, references included.
    pub text: String,
    /// The passages in it, best first.
    pub hits: Vec<FoundPassage>,
}

impl Engine {
    /// The best passages, redacted. Finding none is no error.
    pub async fn search(&self, address: &Address, search: &Search) -> Result<Found> {
        if search.reach.covers_other_sessions() {
            return self.search_sessions(address, search).await;
        }
        let session = self.session(address).await?;
        let lineage = self.lineage(&session).await?;
        let branch = self.branch_at(&lineage, address.branch.unwrap_or(session.leaf)).await?;
        let pins = self.pins_of_session(address, &session, &lineage).await?;
        let mut visible = self.visible(&session, &lineage, branch).await?;
        visible.admits_rewound = search.reach == Reach::Session;
        let visible = Arc::new(visible);
        let hits = self.hits(&lineage, &visible, search).await?;
        let is_rewound = |hit: &Hit| !visible.is_on_branch(hit.reference);
        let sources = HitSources { sessions: &lineage, is_rewound: &is_rewound, names_sessions: false };
        Ok(self.found(&hits, &pins, &sources, search))
    }

    async fn search_sessions(&self, address: &Address, search: &Search) -> Result<Found> {
        let (sessions, project) = self.sessions_within(address, search.reach).await?;
        let whole: Vec<Ancestor> = sessions.iter().map(Ancestor::whole).collect();
        let mut pins = self.pins_in(&address.caller, &whole, project.as_deref()).await?;
        let hits = self.hits(&whole, &Arc::default(), search).await?;

        // Only the sessions that may be shown have their trees read.
        let mut branches = FxHashMap::default();
        for session in &sessions {
            let has_pin = pins.iter().any(|pin| pin.scope == PinScope::Session(session.archive));
            if has_pin || hits.iter().any(|hit| hit.archive == session.archive) {
                let leaf = match address.branch {
                    Some(leaf) if address.id.as_ref() == Some(&session.key.id) => leaf,
                    _ => session.leaf,
                };
                branches.insert(session.archive, self.ancestors(&self.lineage(session).await?, leaf).await?);
            }
        }
        let is_on_branch = |archive, reference| branches.get(&archive).is_some_and(|on| on.contains(reference));
        pins.retain(|pin| match pin.scope {
            PinScope::Session(archive) => holds_on_every_branch(pin) || is_on_branch(archive, pin.after),
            _ => true,
        });
        let is_rewound = |hit: &Hit| !is_on_branch(hit.archive, hit.reference);
        let sources = HitSources { sessions: &whole, is_rewound: &is_rewound, names_sessions: true };
        Ok(self.found(&hits, &pins, &sources, search))
    }

    /// The sessions to search, and the folder whose pins hold.
    async fn sessions_within(&self, address: &Address, reach: Reach) -> Result<(Vec<Session>, Option<String>)> {
        if reach == Reach::Archive {
            return Ok((self.sessions(address).await?, address.project.clone()));
        }
        let project = self.project_of(address).await?;
        let mut sessions = self.store.sessions(&address.caller, None).await?;
        sessions.retain(|session| is_within(session.project.as_deref(), &project));
        Ok((sessions, Some(project)))
    }

    async fn hits(&self, sessions: &[Ancestor], visible: &Arc<VisibleText>, search: &Search) -> Result<Vec<Hit>> {
        let mut query = Query::new(&search.query, (search.max_tokens / TOKENS_PER_HIT).clamp(8, 1_000));
        query.shown.clone_from(&visible.shown);
        self.index.search(&self.archives(sessions, visible), &query).await
    }

    fn found(&self, hits: &[Hit], pins: &[Pin], sources: &HitSources<'_>, search: &Search) -> Found {
        let texts: Vec<&str> = pins.iter().map(|pin| pin.text.as_str()).collect();
        let matching: Vec<&Pin> =
            self.index.rank(&texts, &search.query).into_iter().filter_map(|at| pins.get(at)).collect();
        hits::render(hits, &matching, sources, search.max_tokens, &*self.counter)
    }
}
