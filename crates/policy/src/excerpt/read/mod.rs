//! What is read from one message, once. It depends on nothing after that message, so it can be remembered.

pub(super) mod action;
mod cache;
mod hints;
mod html;
mod marks;
pub(super) mod names;
pub(super) mod pieces;
mod records;
mod results;
mod shape;
mod split;
mod traits;
pub(super) mod words;

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use throughline_core::{Call, Item, Message, Origin, ToolOutcome, redact};
use throughline_hosts::wordings;

use self::{
    action::Action,
    marks::{mark, mark_preface},
    names::Names,
    pieces::Pieces,
    split::{Layout, first_cut, split},
};
pub(crate) use self::{
    cache::{PassageCache, Passages},
    results::text_of_files,
    shape::has_clock,
    traits::Traits,
};
use super::tuning;
use crate::{Cues, kit::frame};

/// What a file viewer puts after a line's number.
pub(crate) const NUMBER_SEPARATORS: &[char] = &['\t', '→'];

/// One text, call or result, redacted.
#[derive(Debug)]
pub(crate) struct Passage {
    pub origin: Origin,
    /// For a call or result, its index among the message's items.
    pub item: Option<usize>,
    /// The length of its text.
    pub bytes: usize,
    /// For a call, the first piece is its headline.
    pub pieces: Pieces,
    pub names: Names,
    pub action: Option<Action>,
    /// For a result, what became of its call.
    pub outcome: ToolOutcome,
    /// Whether it is the user's answer to the question in the passage before it.
    pub answers: bool,
    /// Whether it is a call or result beyond the horizon.
    pub is_thinned: bool,
    /// Whether it is a host's own summary, or a checkpoint that came from elsewhere.
    pub is_summary: bool,
}

impl Passage {
    /// `named` are the texts that its names are taken from, each with its key.
    fn of_pieces(mut pieces: Pieces, named: &[(&str, &str)], origin: Origin, item: Option<usize>, cues: &Cues) -> Self {
        // It is remembered for as long as its session.
        pieces.shrink_to_fit();
        mark(&mut pieces, origin, cues);
        let injected = if origin == Origin::Injected { pieces.all_text() } else { "" };
        let is_hosts_summary = wordings::opens(injected, |it| it.summaries);
        let is_summary = is_hosts_summary || injected.starts_with(frame::OPEN);
        if is_hosts_summary {
            mark_preface(&mut pieces.list);
        }
        Self {
            origin,
            item,
            bytes: pieces.all_text().len(),
            pieces,
            names: Names::of(named, cues),
            action: None,
            outcome: ToolOutcome::Unknown,
            answers: false,
            is_thinned: false,
            is_summary,
        }
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.pieces.memory() + self.names.memory()
    }

    /// Forgets what is of no use beyond the horizon. The ends of a result tell how it went.
    fn thin(&mut self) {
        if matches!(self.origin, Origin::Call | Origin::Tool) {
            self.pieces.keep_ends(tuning::FEW);
            self.names.keep_users();
            self.is_thinned = true;
        }
    }
}

/// Reasoning is left out: it is not carried between formats, and it is where abandoned ideas stand.
fn read<'a>(message: &Message, call_of: impl Fn(usize) -> Option<&'a Call>, cues: &Cues) -> Vec<Passage> {
    let mut passages: Vec<_> = frame::texts(message).map(|(text, origin)| of_text(text, origin, None, cues)).collect();
    mark_attachments(message, &mut passages, cues);
    for (at, item) in message.items().iter().enumerate() {
        match item {
            Item::Call(call) => passages.push(of_call(action::read(call, cues), at, cues)),
            Item::Result(result) => passages.extend(results::of_result(result, call_of(at), at, cues)),
            _ => {}
        }
    }
    passages
}

/// Notes the user's pictures and files after their words, or in place of them.
fn mark_attachments(message: &Message, passages: &mut Vec<Passage>, cues: &Cues) {
    let marks = message.items().iter().filter_map(|item| match item {
        Item::Image(_) => Some("(picture attached)"),
        Item::Opaque(_) => Some("(attachment)"),
        _ => None,
    });
    let mut marks: Vec<_> = marks.filter(|_| message.origin() == Origin::User).collect();
    marks.dedup();
    if marks.is_empty() {
        return;
    }
    if !passages.iter().any(|passage| passage.origin == Origin::User) {
        passages.push(of_text("", Origin::User, None, cues));
    }
    if let Some(words) = passages.iter_mut().rfind(|passage| passage.origin == Origin::User) {
        words.pieces.push(&marks.join(" "), None, Traits::TYPED);
    }
}

pub(crate) fn of_text(text: &str, origin: Origin, item: Option<usize>, cues: &Cues) -> Passage {
    let text = without_escapes(text);
    let text = redact(&text);
    let layout = match origin {
        Origin::User => Layout::Verbatim,
        Origin::Assistant => Layout::Markdown,
        _ => Layout::Output,
    };
    let mut pieces = Pieces::default();
    split(&mut pieces, &text, layout, cues);
    let (key, named) =
        if origin == Origin::User { ("user", Cow::from(&*text)) } else { ("", cues.without_ignored(&text)) };
    Passage { bytes: text.len(), ..Passage::of_pieces(pieces, &[(key, &named)], origin, item, cues) }
}

fn of_call(reading: action::Reading, item: usize, cues: &Cues) -> Passage {
    let shown = redact(&reading.shown);
    let (line, body) = shown.split_once('\n').unwrap_or((&shown, ""));
    let window = &line[..line.floor_char_boundary(tuning::LINE_BYTES)];
    let word_end = window.rfind(' ').filter(|&end| window.len() < line.len() && end > window.len() / 2);
    let (headline, rest) = line.split_at(word_end.unwrap_or(window.len()));
    let mut pieces = Pieces::default();
    pieces.push(headline, None, Traits::empty());

    // A command's line is never tidied, since its spaces may matter.
    let mut rest = &rest[..rest.floor_char_boundary(tuning::MAX_COMMAND_BYTES)];
    pieces.is_partial = headline.len() + rest.len() < line.len();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(first_cut(rest));
        pieces.push(piece, None, Traits::RUNS_ON);
        rest = after;
    }
    if !pieces.is_partial {
        split(&mut pieces, body, Layout::Output, cues);
    }
    let values: Vec<_> = reading.values.iter().map(|(key, value)| (key, cues.without_ignored(value))).collect();
    let values: Vec<_> = values.iter().map(|(key, value)| (key.as_str(), &**value)).collect();
    let passage = Passage::of_pieces(pieces, &values, Origin::Call, Some(item), cues);
    Passage { bytes: shown.len(), action: Some(reading.action), ..passage }
}

/// The text without a terminal's colour codes.
pub(crate) fn without_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;?]*[A-Za-z]?)?").expect("the pattern is valid"));
    ESCAPE.replace_all(text, "")
}
