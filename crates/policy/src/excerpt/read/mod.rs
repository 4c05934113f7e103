//! What is read from one message, once. It depends on nothing after that message, so it can be remembered.

pub(super) mod action;
mod english;
mod html;
mod languages;
mod marks;
pub(super) mod names;
pub(super) mod pieces;
mod records;
mod results;
mod shape;
mod split;
mod traits;
pub(super) mod windows;
pub(super) mod words;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use throughline_core::{Call, Item, Message, Origin, Original, Place, lock, redact};

use self::{
    action::Action,
    marks::mark,
    names::Names,
    pieces::Pieces,
    results::of_result,
    split::{Layout, MAX_TEXT_BYTES, first_cut, split},
};
pub(crate) use self::{results::NOTE_BELOW_FILE, traits::Traits};
use super::horizon;
use crate::{
    Brief, Cues,
    kit::{Outline, frame},
};

/// A call's first line stands over its result, up to this length.
const HEADLINE_BYTES: usize = 110;
/// What a file viewer puts after a line's number.
pub(crate) const NUMBER_SEPARATORS: &[char] = &['\t', '→'];
/// A user's message beyond this length is mostly a paste or a plan.
pub(crate) const LONG_MESSAGE_BYTES: usize = 2_000;
const MAX_LINE_PIECES: usize = 64;
/// Beyond the horizon, this many first and last pieces of a call or result are remembered. They tell how it went.
const FIRST_PIECES: usize = 2;
const LAST_PIECES: usize = 3;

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
    /// Whether it is the user's answer to the question in the passage before it.
    pub answers: bool,
    /// Whether it is a call or result beyond the horizon.
    pub is_thinned: bool,
}

impl Passage {
    fn of_pieces(mut pieces: Pieces, text: &str, origin: Origin, item: Option<usize>, cues: &Cues) -> Self {
        // It is remembered for as long as its session.
        pieces.shrink_to_fit();
        mark(&mut pieces, origin, cues);
        let named = if origin == Origin::User { text.into() } else { cues.without_ignored(text) };
        let with_codes = matches!(origin, Origin::Call | Origin::User) || pieces.has_records();
        let names = Names::of(&named, with_codes, cues);
        Self {
            origin,
            item,
            bytes: text.len(),
            pieces,
            names,
            action: None,
            failed: false,
            answers: false,
            is_thinned: false,
        }
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.pieces.memory() + self.names.memory()
    }

    /// Forgets what is of no use beyond the horizon.
    fn thin(&mut self) {
        if matches!(self.origin, Origin::Call | Origin::Tool) {
            self.pieces.keep_ends(FIRST_PIECES, LAST_PIECES);
            self.names.keep_users();
            self.is_thinned = true;
        }
    }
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
    /// How many of them were beyond the horizon.
    thinned: usize,
    memory: usize,
}

impl PassageCache {
    pub(crate) fn memory(&self) -> usize {
        lock(&self.0).memory
    }

    /// The passages of each message. Only those after the part that is unchanged are read, and those that have
    /// crossed the horizon.
    pub(crate) fn of(&self, outline: &Outline<'_>) -> Vec<Passages> {
        let Brief { history, cues, .. } = outline.brief;
        // The lock is not held while rayon runs, since a waiting thread of its pool may take up another plan.
        let cached = std::mem::take(&mut *lock(&self.0));
        let mut messages = if cached.cues == *cues { cached.messages } else { Vec::new() };
        let unchanged = messages.iter().zip(history).take_while(|((known, _), new)| reads_alike(known, &new.message));
        messages.truncate(unchanged.count());

        let exchanges = outline.pairing.exchanges.iter().filter_map(|pair| Some((pair.result?, pair.call)));
        let calls: FxHashMap<_, _> = exchanges.map(|(result, call)| ((result.message, result.item), call)).collect();
        let thinned = horizon::messages_beyond(&outline.brief);
        let read_at = |index: usize| {
            let call_of = |item: usize| call_at(history, *calls.get(&(index, item))?);
            let mut passages = read(&history[index].message, call_of, cues);
            if index < thinned {
                passages.iter_mut().for_each(Passage::thin);
            }
            (history[index].message.clone(), Passages::from(passages))
        };
        let crossed = messages.par_iter_mut().enumerate().take(thinned.max(cached.thinned));
        crossed.skip(thinned.min(cached.thinned)).for_each(|(index, known)| *known = read_at(index));
        messages.par_extend((messages.len()..history.len()).into_par_iter().map(read_at));

        let passages = messages.iter().map(|(_, passages)| Arc::clone(passages)).collect();
        let memory = messages.iter().flat_map(|(_, passages)| passages.iter()).map(Passage::memory).sum();
        *lock(&self.0) = Cached { cues: cues.clone(), messages, thinned, memory };
        passages
    }
}

fn reads_alike(one: &Message, other: &Message) -> bool {
    one == other && one.provenance().injected == other.provenance().injected && one.items().len() == other.items().len()
}

fn call_at(history: &[Original], place: Place) -> Option<&Call> {
    match history[place.message].message.items().get(place.item)? {
        Item::Call(call) => Some(call),
        _ => None,
    }
}

/// Reasoning is left out: it is not carried between formats, and it is where abandoned ideas stand.
fn read<'a>(message: &Message, call_of: impl Fn(usize) -> Option<&'a Call>, cues: &Cues) -> Vec<Passage> {
    let mut passages: Vec<_> = frame::texts(message).map(|(text, origin)| of_text(text, origin, None, cues)).collect();
    mark_attachments(message, &mut passages, cues);
    for (at, item) in message.items().iter().enumerate() {
        match item {
            Item::Call(call) => passages.push(of_call(action::read(call), at, cues)),
            Item::Result(result) => passages.extend(of_result(result, call_of(at), at, cues)),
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
    of_redacted(&redact(&without_escapes(text)), origin, item, cues)
}

fn of_redacted(text: &str, origin: Origin, item: Option<usize>, cues: &Cues) -> Passage {
    let layout = match origin {
        Origin::User => Layout::Verbatim,
        Origin::Assistant => Layout::Markdown,
        _ => Layout::Output,
    };
    let mut pieces = Pieces::with_room_for(text.len().min(MAX_TEXT_BYTES));
    split(&mut pieces, text, layout, cues);
    Passage::of_pieces(pieces, text, origin, item, cues)
}

fn of_call(reading: action::Reading, item: usize, cues: &Cues) -> Passage {
    let shown = redact(&reading.shown);
    let line = shown.lines().next().unwrap_or_default();

    let window = &line[..line.floor_char_boundary(HEADLINE_BYTES)];
    let word_end = window.rfind(' ').filter(|&end| window.len() < line.len() && end > HEADLINE_BYTES / 2);
    let (headline, body) = shown.split_at(word_end.unwrap_or(window.len()));
    let mut pieces = Pieces::with_room_for(shown.len().min(MAX_TEXT_BYTES));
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
    Passage {
        bytes: shown.len(),
        action: Some(reading.action),
        ..Passage::of_pieces(pieces, &reading.values, Origin::Call, Some(item), cues)
    }
}

/// The text without a terminal's colour codes.
pub(crate) fn without_escapes(text: &str) -> Cow<'_, str> {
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
