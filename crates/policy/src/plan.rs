use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use throughline_core::{Edit, Original, Pin, Reference, SummaryStyle, TokenCounter};

use crate::{
    Cues, ToolNames,
    excerpt::PassageCache,
    kit::{Checkpoint, tools::USUAL_TOOLS},
};

/// Work that a policy remembers between compactions of one session. Plans are the same with it or without.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Memo {
    pub(crate) passages: PassageCache,
}

impl Memo {
    /// About how many bytes of memory it holds.
    pub fn memory(&self) -> usize {
        self.passages.memory()
    }
}

/// All that a planner decides from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Brief<'a> {
    /// The current branch from its root, as it came: it may hold orphan results and dead calls.
    pub history: &'a [Original],
    /// The tokens that the plan may take. The leading instructions and tools are already paid for.
    pub budget: usize,
    /// Counts tokens.
    pub counter: &'a dyn TokenCounter,
    /// The pins that hold here, oldest first.
    pub pins: &'a [Pin],
    /// What the user wants kept above all.
    pub focus: Option<&'a str>,
    /// The working folder, where a log names it.
    pub folder: Option<&'a str>,
    /// The git branch, where a log names it.
    pub branch: Option<&'a str>,
    /// A model's summary of the region that [`Planner::summary_slot`](crate::Planner::summary_slot) names.
    pub summary: Option<&'a str>,
    /// Set where that summary is the agent's own hand-over note: the last message that it knows of.
    pub note_reaches: Option<Reference>,
    /// The index from which on all messages should stay whole, since the model has not read them or the note does not
    /// know them. The budget has room for them, and [`Outline::newest`](crate::kit::Outline::newest) keeps them.
    pub whole_from: Option<usize>,
    /// Work from earlier compactions of this session.
    pub memo: Option<&'a Memo>,
    /// The model's window, by which `lean`, `legacy` and `handoff` size their parts.
    pub window: usize,
    /// The user's own patterns and words.
    pub cues: &'a Cues,
    /// How to name the recovery tools.
    pub tools: &'a ToolNames,
    /// Set where the host has compacted by itself: all that its model now sees of the history, as far as that is known.
    /// The plan then only adds to it, and any message that it keeps is written out as text.
    pub host_summary: Option<&'a str>,
}

impl<'a> Brief<'a> {
    /// A history to bring within a budget.
    pub fn new(history: &'a [Original], budget: usize, counter: &'a dyn TokenCounter) -> Self {
        Self {
            history,
            budget,
            counter,
            pins: &[],
            focus: None,
            folder: None,
            branch: None,
            summary: None,
            note_reaches: None,
            whole_from: None,
            memo: None,
            cues: Cues::none(),
            tools: &USUAL_TOOLS,
            host_summary: None,
            window: crate::DEFAULT_WINDOW,
        }
    }
}

impl fmt::Debug for Brief<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut brief = formatter.debug_struct("Brief");
        brief.field("messages", &self.history.len()).field("budget", &self.budget).finish_non_exhaustive()
    }
}

/// What a model may summarize for a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SummarySlot {
    /// The messages of [`Brief::history`] that will be folded.
    pub region: Range<usize>,
    /// The room for the summary. A longer one is cut.
    pub max_tokens: usize,
    /// What the summary is for.
    pub style: SummaryStyle,
    /// A longer tool result is cleared before the model reads it.
    pub max_result_bytes: Option<usize>,
}

impl SummarySlot {
    /// Room for a summary of these messages.
    pub fn new(region: Range<usize>, max_tokens: usize) -> Self {
        Self { region, max_tokens, style: SummaryStyle::default(), max_result_bytes: None }
    }
}

/// One message of a compacted context.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// A user-role message that stands for what is left out.
    Checkpoint(String),
    /// The message at `index` of the history, with these edits, which may be none.
    #[non_exhaustive]
    Kept {
        /// Its index in [`Brief::history`].
        index: usize,
        /// How it is shortened.
        edits: Vec<Edit>,
    },
}

impl Part {
    /// The message at `index` of the history, whole.
    pub fn kept(index: usize) -> Self {
        Self::Kept { index, edits: Vec::new() }
    }

    /// The message at `index` of the history, with these edits.
    pub fn edited(index: usize, edits: Vec<Edit>) -> Self {
        Self::Kept { index, edits }
    }
}

/// What one part of a compacted context costs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Section {
    /// Its name, such as `excerpts` or `tail`.
    pub name: String,
    /// Its size.
    pub tokens: usize,
}

impl Section {
    /// A section of this size.
    pub fn new(name: impl Into<String>, tokens: usize) -> Self {
        Self { name: name.into(), tokens }
    }
}

/// A compacted context, as a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// Its messages in order. Kept ones ascend, and are whole rounds.
    pub parts: Vec<Part>,
    /// Where its tokens go.
    pub sections: Vec<Section>,
    pub(crate) checkpoint: Option<Checkpoint>,
}

impl Plan {
    /// A plan of these parts: at most one checkpoint, and kept messages in the order of the history.
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts, ..Self::default() }
    }

    /// What its [`Part::Checkpoint`] was rendered from, if the [kit](crate::kit) built it or the engine has framed it.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()
    }
}
