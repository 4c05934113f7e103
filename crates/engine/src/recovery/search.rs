use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;
use serde::Serialize;
use throughline_core::{Archive, Error, Hit, Origin, Pin, PinScope, Query, Reference, Result, Session};

use super::{
    Reach, References, VisibleText,
    hits::{self, HitSources},
    pattern,
    pins::holds_on_every_branch,
    recall::CLEAR,
};
use crate::{
    Address, Engine,
    session::{lineage::Ancestor, project::is_within},
};

const DEFAULT_TOKENS: usize = 2_000;
const DEFAULT_PATTERN_TOKENS: usize = 4_000;
/// Enough hits to fill the output even if all are short.
const TOKENS_PER_HIT: usize = 30;
const TOKENS_PER_LINE: usize = 3;
/// A search that shows fewer has found little.
const FEW: usize = 3;
/// The other sessions may have to be indexed first. What is indexed by then is kept.
const PATIENCE_FOR_OTHERS: Duration = Duration::from_secs(3);

/// A search of the archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// What to look for. Any text will do, unless it is a pattern.
    pub query: String,
    /// Whether the query is a regular expression, of which every matching line is wanted.
    pub is_pattern: bool,
    /// How many of a pattern's matches to skip.
    pub offset: usize,
    /// Only this tool's calls and results.
    pub tool: Option<String>,
    /// Only words of this origin.
    pub origin: Option<Origin>,
    /// Only these originals.
    pub range: Option<References>,
    /// The most tokens in [`Found::text`].
    pub max_tokens: usize,
    /// What it covers.
    pub reach: Reach,
}

impl Search {
    /// A search of the current branch, answered in 2,000 tokens.
    pub fn new(query: impl Into<String>) -> Self {
        Self {
            query: query.into(),
            is_pattern: false,
            offset: 0,
            tool: None,
            origin: None,
            range: None,
            max_tokens: DEFAULT_TOKENS,
            reach: Reach::default(),
        }
    }

    /// Every line of the current branch that a regular expression matches, in pages of 4,000 tokens.
    pub fn pattern(regex: impl Into<String>) -> Self {
        Self { is_pattern: true, max_tokens: DEFAULT_PATTERN_TOKENS, ..Self::new(regex) }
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
    /// The passages in it: best first, or for a pattern in order.
    pub hits: Vec<FoundPassage>,
    /// How many those are, or for a pattern how many lines match on all pages.
    pub matches: usize,
    /// The offset of a pattern's next page, if there is one.
    pub next_offset: Option<usize>,
    /// Whether none of the passages is clearly what the query means.
    #[serde(skip)]
    pub(super) is_vague: bool,
}

/// Some hits, and how many there are in all.
#[derive(Default)]
pub(super) struct Matches {
    pub hits: Vec<Hit>,
    pub count: usize,
}

impl Engine {
    /// The best passages, redacted. Finding none is no error.
    pub async fn search(&self, address: &Address, search: &Search) -> Result<Found> {
        if search.reach.covers_other_sessions() {
            return self.search_sessions(address, search).await;
        }
        self.search_beside(address, search, Vec::new()).await
    }

    /// Searches the session at the address, and beside it the current branch of each of `chats`.
    pub(super) async fn search_beside(
        &self,
        address: &Address,
        search: &Search,
        mut chats: Vec<Session>,
    ) -> Result<Found> {
        let session = self.session(address).await?;
        let lineage = self.lineage(&session).await?;
        let branch = self.branch_at(&lineage, address.branch.unwrap_or(session.leaf)).await?;
        let pins = self.pins_of_session(address, &session, &lineage).await?;
        let mut visible = self.visible(&session, &lineage, branch).await?;
        visible.admits_rewound = search.reach == Reach::Session;
        visible.range.clone_from(&search.range);
        let visible = Arc::new(visible);

        let is_own = |archive| lineage.iter().any(|ancestor| ancestor.archive == archive);
        chats.retain(|chat| !is_own(chat.archive));
        let mut archives = self.archives(&lineage, &visible);
        let mut sessions = lineage.clone();
        for chat in &chats {
            archives.extend(self.current_branch_of(chat, search).await?);
            sessions.push(Ancestor::whole(chat));
        }
        let matches = self.hits(&archives, &visible.shown, search).await?;
        let is_rewound = |hit: &Hit| is_own(hit.archive) && !visible.is_on_branch(hit.reference);
        let sources = HitSources { sessions: &sessions, is_rewound: &is_rewound, names_sessions: !chats.is_empty() };
        Ok(self.found(&matches, &pins, &sources, search))
    }

    async fn search_sessions(&self, address: &Address, search: &Search) -> Result<Found> {
        let (sessions, project) = self.sessions_within(address, search.reach).await?;
        let whole: Vec<Ancestor> = sessions.iter().map(Ancestor::whole).collect();
        let mut pins = self.pins_in(&address.caller, &whole, project.as_deref()).await?;
        let mut visible = VisibleText::default();
        visible.range.clone_from(&search.range);
        let archives = self.archives(&whole, &Arc::new(visible));
        let matches = self.hits(&archives, "", search).await?;

        // Only the sessions that may be shown have their trees read.
        let mut branches = FxHashMap::default();
        for session in &sessions {
            let has_pin = pins.iter().any(|pin| pin.scope == PinScope::Session(session.archive));
            if has_pin || matches.hits.iter().any(|hit| hit.archive == session.archive) {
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
        Ok(self.found(&matches, &pins, &sources, search))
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

    /// After a search of one session that found little: how many matches the project's other sessions have, if that can
    /// be told soon.
    pub(super) async fn matches_elsewhere(&self, address: &Address, search: &Search, found: &Found) -> Option<usize> {
        let is_few = found.matches < FEW;
        if !(is_few || found.is_vague) || search.range.is_some() {
            return None;
        }
        let counting = async {
            let own = self.lineage(&self.session(address).await?).await?;
            let (mut sessions, _) = self.sessions_within(address, Reach::Project).await?;
            sessions.retain(|session| own.iter().all(|ancestor| ancestor.archive != session.archive));
            let others: Vec<_> = sessions.iter().map(Ancestor::whole).collect();
            let archives = self.archives(&others, &Arc::default());
            self.hits(&archives, "", search).await
        };
        let elsewhere = tokio::time::timeout(PATIENCE_FOR_OTHERS, counting).await.ok()?.ok()?;
        // Any long question has vague matches everywhere.
        Some(if is_few { elsewhere.count } else { elsewhere.hits.iter().filter(|hit| hit.certainty >= CLEAR).count() })
    }

    /// `shown` is the text of ours that the model sees already.
    async fn hits(&self, archives: &[Arc<dyn Archive>], shown: &str, search: &Search) -> Result<Matches> {
        let mut query = Query::new(&search.query, (search.max_tokens / TOKENS_PER_HIT).clamp(8, 1_000));
        query.origin = search.origin;
        query.tool.clone_from(&search.tool);
        if search.is_pattern {
            query.limit = search.max_tokens / TOKENS_PER_LINE;
            return pattern::lines(archives, &query, search).await;
        }
        if search.offset > 0 {
            return Err(Error::usage("only a pattern has pages; leave out the offset, or ask for more tokens"));
        }
        shown.clone_into(&mut query.shown);
        let hits = self.index.search(archives, &query).await?;
        Ok(Matches { count: hits.len(), hits })
    }

    fn found(&self, matches: &Matches, pins: &[Pin], sources: &HitSources<'_>, search: &Search) -> Found {
        let Matches { hits, count } = matches;
        if search.is_pattern {
            let page = hits::render_lines(hits, sources, search.max_tokens, &*self.counter);
            let next = search.offset.saturating_add(page.hits.len());
            return Found { matches: *count, next_offset: (next < *count).then_some(next), ..page };
        }
        let is_narrowed = search.origin.is_some() || search.tool.is_some() || search.range.is_some();
        let pins = if is_narrowed { &[] } else { pins };
        let texts: Vec<&str> = pins.iter().map(|pin| pin.text.as_str()).collect();
        let matching: Vec<&Pin> =
            self.index.rank(&texts, &search.query).into_iter().filter_map(|at| pins.get(at)).collect();
        let found = hits::render(hits, &matching, sources, search.max_tokens, &*self.counter);
        Found { matches: found.hits.len(), is_vague: hits.iter().all(|hit| hit.certainty < CLEAR), ..found }
    }
}
