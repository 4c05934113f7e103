//! What a message does beyond being read once: what it puts in force, and which other messages it belongs with.

use std::ops::Range;

/// What a codec found in a message beside its items. Most messages have none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// What it puts in force.
    pub directives: Vec<Directive>,
    /// Its parts in the provider's own exchanges.
    pub ties: Vec<Tie>,
    /// Whether it has the user's role only for want of another, as an approval has.
    pub is_signal: bool,
    /// Whether it holds the summary that a client wrote when it compacted by itself.
    pub is_client_summary: bool,
    /// The name of who speaks, where several people or agents do.
    pub speaker: Option<String>,
    /// Its items that hold pictures or files.
    pub media: Vec<Media>,
}

/// The pictures or files in one item. Providers limit their number and their bytes, whatever they cost in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "a codec must fill every field")]
pub struct Media {
    /// The item.
    pub item: usize,
    /// Its pictures and the pages of its PDFs.
    pub pictures: usize,
    /// The size of its JSON.
    pub bytes: usize,
}

/// A part of a message that holds from there on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Directive {
    /// What it is.
    pub kind: DirectiveKind,
    /// Its item. `None` for a setting in a field of the message itself.
    pub item: Option<usize>,
    /// What it settles. It is replaced once later messages have settled all of that.
    pub subjects: Vec<String>,
    /// Its place within a text, unless it is all of its item.
    pub span: Option<Span>,
    /// The same for texts that differ only in their numbers, as the readings of a clock do.
    pub template: Option<String>,
}

impl Directive {
    /// A directive that is all of an item.
    pub fn new(kind: DirectiveKind, item: Option<usize>, subjects: Vec<String>) -> Self {
        Self { kind, item, subjects, span: None, template: None }
    }
}

/// Where a directive stands in a text, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "a codec must fill every field")]
pub struct Span {
    /// Its own words.
    pub own: Range<usize>,
    /// The element around them, which can hold several directives.
    pub element: Range<usize>,
}

/// What a [`Directive`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "whoever matches on it must heed every kind")]
pub enum DirectiveKind {
    /// The project's instructions, such as CLAUDE.md.
    Project,
    /// The words of a system or developer turn.
    Turn,
    /// A setting, or tools that are declared or withdrawn.
    Setting,
    /// A result that loads tools. It is valid only with its call.
    LoadedTools,
    /// The provider's own summary, which must stand first.
    ProviderSummary,
    /// A reminder that holds only until the next message.
    Passing,
    /// An item of a type that we do not know. It is in force if it stands before the conversation.
    Unknown,
}

/// An item's part in an exchange that the provider runs, such as a program that calls the client's tools.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "a codec must fill every field")]
pub struct Tie {
    /// The item.
    pub item: usize,
    /// The id of the exchange.
    pub id: String,
    /// Its part.
    pub part: TiePart,
}

/// Where in an exchange an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "whoever matches on it must heed every kind")]
pub enum TiePart {
    /// It starts the exchange.
    Opens,
    /// It names an exchange that another item started.
    Follows,
    /// It ends the exchange.
    Closes,
}
