use std::sync::Arc;

use async_trait::async_trait;

use crate::{ArchiveId, Message, Origin, Reference, Result, tools};

/// An original, with what makes it findable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Document {
    /// Its reference.
    pub reference: Reference,
    /// The message. It is [redacted](Self::redacted), unless the index [does that itself](RecoveryIndex::redacts).
    pub message: Message,
    /// The messages that hold the calls which its results answer.
    pub calls: Vec<Message>,
    /// The latest message before it that the user typed.
    pub request: Option<Message>,
}

impl Document {
    /// A document without context.
    pub fn new(reference: Reference, message: Message) -> Self {
        Self { reference, message, calls: Vec::new(), request: None }
    }
}

/// One session's own originals: the truth from which an index catches up.
#[async_trait]
pub trait Archive: Send + Sync {
    /// Names its index.
    fn id(&self) -> ArchiveId;

    /// Its newest original. An index may already be further on.
    fn newest(&self) -> Reference;

    /// Whether a search may return this original.
    fn admits(&self, reference: Reference) -> bool {
        reference <= self.newest()
    }

    /// Whether the model already sees all of this original, so that a hit in it is worth less.
    fn in_view(&self, _reference: Reference) -> bool {
        false
    }

    /// Its next originals after `after`, ascending, admitted or not: as many as are worth holding in memory at once. Ask
    /// again after the last of them, until none come.
    async fn documents(&self, after: Reference) -> Result<Vec<Document>>;
}

/// A search. Any text is a valid query.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// What to look for.
    pub text: String,
    /// The most hits to return.
    pub limit: usize,
    /// Derived text that the model already sees, such as the checkpoint. Passages that it repeats are worth less.
    pub shown: String,
    /// Only words of this origin are wanted.
    pub origin: Option<Origin>,
    /// Only this tool's calls and results are wanted.
    pub tool: Option<String>,
}

impl Query {
    /// A search for the best `limit` passages.
    pub fn new(text: impl Into<String>, limit: usize) -> Self {
        Self { text: text.into(), limit, shown: String::new(), origin: None, tool: None }
    }

    /// Whether a passage of this origin and call is wanted. The engine drops other hits.
    pub fn wants(&self, origin: Origin, call: Option<&str>) -> bool {
        let is_of_tool = |tool: &String| call.is_some_and(|call| tools::short_name(call) == tools::short_name(tool));
        self.origin.is_none_or(|wanted| wanted == origin) && self.tool.as_ref().is_none_or(is_of_tool)
    }
}

/// A passage that matches.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The archive that it is in.
    pub archive: ArchiveId,
    /// The original that it is in.
    pub reference: Reference,
    /// Whose words they are.
    pub origin: Origin,
    /// The passage, redacted and otherwise verbatim.
    pub text: String,
    /// The byte of the passage around which it matches best.
    pub focus: usize,
    /// Whether it starts within a line.
    pub cut_before: bool,
    /// Whether it ends within a line.
    pub cut_after: bool,
    /// How well it matches, against other hits of the same search.
    pub score: f32,
    /// How sure it is, from 0 to 1, that the query means this passage. Unlike the score it compares across searches.
    /// If no hit has one, the engine estimates it from the words that the passage shares with the query.
    pub certainty: f32,
    /// Whether the model sees these words already.
    pub in_view: bool,
    /// Whether a host wrote them to instruct the model. Automatic recall never attaches such a hit.
    pub is_instruction: bool,
    /// For a result, or a later part of a call: the start of that call, redacted and on one line.
    pub call: Option<String>,
    /// When it was written, in seconds since 1970, where its log says so.
    pub time: Option<u64>,
}

impl Hit {
    /// A hit.
    pub fn new(archive: ArchiveId, reference: Reference, origin: Origin, text: String, score: f32) -> Self {
        Self {
            archive,
            reference,
            origin,
            text,
            focus: 0,
            cut_before: false,
            cut_after: false,
            score,
            certainty: 0.0,
            in_view: false,
            is_instruction: origin == Origin::Injected,
            call: None,
            time: None,
        }
    }
}

/// A searchable cache of the archive. It catches up or rebuilds by itself, whatever happened to it.
///
/// [`Document::passages`] cuts a message into what is worth indexing. `crates/engine/examples/own_index.rs` is a whole
/// index.
#[async_trait]
pub trait RecoveryIndex: Send + Sync {
    /// Whether it redacts all that it keeps and returns. Otherwise the engine redacts documents and queries before it
    /// sees them.
    fn redacts(&self) -> bool {
        false
    }

    /// Indexes what the archive has gained. It may leave that to another process that is already at it.
    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()>;

    /// The best admitted passages, best first, from all that the archives hold, indexed yet or not.
    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>>;

    /// Which of a few texts outside any archive, such as pins, match a query: their indices, best first.
    fn rank(&self, texts: &[&str], query: &str) -> Vec<usize> {
        let query = query.to_lowercase();
        let matches = |text: String| query.split_whitespace().filter(|word| text.contains(word)).count();
        let mut found: Vec<_> = texts.iter().map(|text| matches(text.to_lowercase())).enumerate().collect();
        found.sort_by_key(|&(_, matches)| std::cmp::Reverse(matches));
        found.into_iter().take_while(|&(_, matches)| matches > 0).map(|(at, _)| at).collect()
    }

    /// The archives that it has an index of, so that it can be told of those that another machine forgot.
    async fn archives(&self) -> Result<Vec<ArchiveId>>;

    /// Drops one archive's index. Indexing that is under way must not bring it back.
    async fn remove(&self, archive: ArchiveId) -> Result<()>;

    /// Drops every index.
    async fn clear(&self) -> Result<()>;
}
