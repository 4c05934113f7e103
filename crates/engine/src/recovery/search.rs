use std::sync::Arc;

use serde::Serialize;
use throughline_core::{Error, Origin, Pin, Query, Reference, Result, Session};

use super::{VisibleText, hits};
use crate::{
    Address, Engine,
    session::{lineage::Ancestor, project::is_within},
};

const DEFAULT_TOKENS: usize = 2_000;
/// Enough hits to fill the output even if all are short.
const TOKENS_PER_HIT: usize = 30;

/// Which sessions a search covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchReach {
    /// The session at the address, and those that it inherits from.
    #[default]
    Session,
    /// Every session that works in the same folder.
    Project,
    /// All the caller's sessions; only the host's, where the address names one.
    All,
}

/// A search of the archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// What to look for. Any text will do.
    pub query: String,
    /// The most tokens in [`Found::text`].
    pub max_tokens: usize,
    /// Which sessions.
    pub reach: SearchReach,
}

impl Search {
    /// A search of one session, answered in 2,000 tokens.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: query.into(), max_tokens: DEFAULT_TOKENS, reach: SearchReach::default() }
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
        let (sessions, visible, pins) = match search.reach {
            SearchReach::Session => {
                let session = self.session(address).await?;
                let lineage = self.lineage(&session).await?;
                let visible = self.visible(&session, &lineage, address.branch).await?;
                let project = session.project.as_deref().or(address.project.as_deref());
                let pins = self.pins_in(&address.caller, &lineage, project, |after| visible.admits(after)).await?;
                (lineage, visible, pins)
            }
            wider => {
                let (sessions, pins) = self.sessions_within(address, wider).await?;
                (sessions, VisibleText::default(), pins)
            }
        };
        let mut query = Query::new(&search.query, (search.max_tokens / TOKENS_PER_HIT).clamp(8, 1_000));
        query.shown.clone_from(&visible.shown);
        let visible = Arc::new(visible);
        let hits = self.index.search(&self.archives(&sessions, &visible), &query).await?;
        let texts: Vec<&str> = pins.iter().map(|pin| pin.text.as_str()).collect();
        let pins: Vec<&Pin> =
            self.index.rank(&texts, &search.query).into_iter().filter_map(|at| pins.get(at)).collect();
        let sources = hits::HitSources {
            sessions: &sessions,
            visible: &visible,
            names_sessions: search.reach != SearchReach::Session,
        };
        Ok(hits::render(&hits, &pins, &sources, search.max_tokens, &*self.counter))
    }

    async fn sessions_within(&self, address: &Address, reach: SearchReach) -> Result<(Vec<Ancestor>, Vec<Pin>)> {
        if address.branch.is_some() {
            return Err(Error::usage("only this conversation can be searched from here"));
        }
        let (sessions, project): (Vec<Session>, _) = if reach == SearchReach::All {
            (self.sessions(address).await?, address.project.clone())
        } else {
            let project = self.project_of(address).await?;
            let mut sessions = self.store.sessions(&address.caller, None).await?;
            sessions.retain(|session| is_within(session.project.as_deref(), &project));
            (sessions, Some(project))
        };
        let sessions: Vec<Ancestor> = sessions.iter().map(Ancestor::whole).collect();
        let pins = self.pins_in(&address.caller, &sessions, project.as_deref(), |_| true).await?;
        Ok((sessions, pins))
    }
}
