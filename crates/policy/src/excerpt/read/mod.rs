//! What is read from one message, once. It depends on that message alone, so it can be remembered.

pub(super) mod action;
mod marks;
pub(super) mod names;
pub(super) mod pieces;
mod shape;
mod split;
mod traits;
pub(super) mod words;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use rayon::prelude::*;
use throughline_core::{Item, Message, Origin, Original, internal::lock, redact};

pub(crate) use self::traits::Traits;
use self::{
    action::Action,
    marks::mark,
    names::Names,
    pieces::Pieces,
    split::{Layout, first_cut, split},
};
use crate::{Cues, exit, kit::frame};

/// A call's first line stands over its result, up to this length.
const HEADLINE_BYTES: usize = 110;
const MAX_LINE_PIECES: usize = 64;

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
    /// Whether it is the result of a call that failed.
    pub failed: bool,
}

/// The passages of one message.
pub(crate) type Passages = Arc<[Passage]>;

/// The passages of the branch that was last planned.
#[derive(Debug, Default)]
pub(crate) struct PassageCache(Mutex<Cached>);

#[derive(Debug, Default)]
struct Cached {
    cues: Cues,
    messages: Vec<(Message, Passages)>,
}

impl PassageCache {
    /// The passages of each message. Only those after the part that is unchanged are read.
    pub(crate) fn of(&self, history: &[Original], cues: &Cues) -> Vec<Passages> {
        // The lock is not held while rayon runs, since a waiting thread of its pool may take up another plan.
        let cached = std::mem::take(&mut *lock(&self.0));
        let mut messages = if cached.cues == *cues { cached.messages } else { Vec::new() };
        let unchanged = messages.iter().zip(history).take_while(|((known, _), new)| reads_alike(known, &new.message));
        messages.truncate(unchanged.count());

        let unread = history[messages.len()..].par_iter();
        messages.par_extend(unread.map(|new| (new.message.clone(), read(&new.message, cues))));
        let passages = messages.iter().map(|(_, passages)| Arc::clone(passages)).collect();
        *lock(&self.0) = Cached { cues: cues.clone(), messages };
        passages
    }
}

fn reads_alike(one: &Message, other: &Message) -> bool {
    one == other && one.provenance().injected == other.provenance().injected && one.items().len() == other.items().len()
}

/// Reasoning is left out: it is not carried between formats, and it is where abandoned ideas stand.
fn read(message: &Message, cues: &Cues) -> Passages {
    let mut passages: Vec<_> = frame::texts(message).map(|(text, origin)| of_text(text, origin, None, cues)).collect();
    for (at, item) in message.items().iter().enumerate() {
        match item {
            Item::Call(call) => passages.push(of_call(action::read(call), at, cues)),
            Item::Result(result) => passages.push(Passage {
                failed: exit::failed(result) == Some(true),
                ..of_text(&result.text, Origin::Tool, Some(at), cues)
            }),
            _ => {}
        }
    }
    passages.into()
}

pub(crate) fn of_text(text: &str, origin: Origin, item: Option<usize>, cues: &Cues) -> Passage {
    let plain = without_escapes(text);
    let text = redact(&plain);
    let layout = match origin {
        Origin::User => Layout::Verbatim,
        Origin::Assistant => Layout::Markdown,
        _ => Layout::Output,
    };
    let mut pieces = Pieces::default();
    split(&mut pieces, &text, layout, cues);
    mark(&mut pieces, origin, cues);
    let names =
        if origin == Origin::User { Names::of(&text, cues) } else { Names::of(&cues.without_ignored(&text), cues) };
    Passage { origin, item, bytes: text.len(), pieces, names, action: None, failed: false }
}

fn of_call(reading: action::Reading, item: usize, cues: &Cues) -> Passage {
    let shown = redact(&reading.shown);
    let line = shown.lines().next().unwrap_or_default();

    let window = &line[..line.floor_char_boundary(HEADLINE_BYTES)];
    let word_end = window.rfind(' ').filter(|&end| window.len() < line.len() && end > HEADLINE_BYTES / 2);
    let (headline, body) = shown.split_at(word_end.unwrap_or(window.len()));
    let mut pieces = Pieces::default();
    pieces.push(headline, None, Traits::default());
    let (mut rest, body) = body.split_at(line.len() - headline.len());
    // A command's line is never tidied, since its spaces may matter.
    while !rest.is_empty() && pieces.list.len() < MAX_LINE_PIECES {
        let (piece, after) = rest.split_at(first_cut(rest));
        pieces.push(piece, None, Traits::RUNS_ON);
        rest = after;
    }
    if rest.is_empty() {
        split(&mut pieces, body, Layout::Output, cues);
    } else {
        pieces.push(" …", None, Traits::RUNS_ON);
    }
    mark(&mut pieces, Origin::Call, cues);
    let names = Names::of(&cues.without_ignored(&reading.values), cues);
    Passage {
        origin: Origin::Call,
        item: Some(item),
        bytes: shown.len(),
        pieces,
        names,
        action: Some(reading.action),
        failed: false,
    }
}

/// The text without a terminal's colour codes.
fn without_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains('\u{1b}') {
        return text.into();
    }
    let mut parts = text.split('\u{1b}');
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| {
        let Some(code) = part.strip_prefix('[') else { return part };
        let end = code.trim_start_matches(|letter: char| letter.is_ascii_digit() || matches!(letter, ';' | '?'));
        end.strip_prefix(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(end)
    });
    [first].into_iter().chain(rest).collect::<String>().into()
}
