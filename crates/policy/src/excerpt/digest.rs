//! What is read from one message, once. It depends on that message alone, so it can be remembered.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, PoisonError},
};

use rayon::prelude::*;
use throughline_core::{Item, Message, Origin, Original, ToolResult, redact};

use super::{
    action::{self, Action},
    names::Names,
    split::{Layout, Pieces},
    words::Traits,
};
use crate::frame;

/// A call's first line stands over its result, up to this length.
const HEADLINE_BYTES: usize = 140;

/// One text, call or result, redacted.
#[derive(Debug)]
pub(super) struct Passage {
    pub origin: Origin,
    /// For a call or result, its index among the message's items.
    pub item: usize,
    /// The length of its text.
    pub bytes: usize,
    /// For a call, the first piece is its headline.
    pub pieces: Pieces,
    pub names: Names,
    pub action: Option<Action>,
    /// Whether it is the result of a call that failed.
    pub failed: bool,
}

pub(super) type Digest = Arc<[Passage]>;

/// The digests of the branch that was last planned.
#[derive(Debug, Default)]
pub(crate) struct Digests(Mutex<Vec<(Message, Digest)>>);

impl Digests {
    /// The digest of each message. Only those after the part that is unchanged are read.
    pub(super) fn of(&self, history: &[Original]) -> Vec<Digest> {
        // The lock is not held while rayon runs, since a waiting thread of its pool may take up another plan.
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known = std::mem::take(&mut *lock());
        let is_same = |(known, _): &(Message, Digest), Original { message, .. }: &Original| {
            known == message
                && known.provenance().injected == message.provenance().injected
                && known.items().len() == message.items().len()
        };
        known.truncate(known.iter().zip(history).take_while(|(known, original)| is_same(known, original)).count());
        known.par_extend(history[known.len()..].par_iter().map(|new| (new.message.clone(), digest(&new.message))));
        let digests = known.iter().map(|(_, digest)| Arc::clone(digest)).collect();
        *lock() = known;
        digests
    }
}

/// Reasoning is left out: it is not carried between formats, and it is where abandoned ideas stand.
fn digest(message: &Message) -> Digest {
    let mut passages: Vec<_> = frame::texts(message).map(|(text, origin)| of_text(text, origin, 0)).collect();
    for (at, item) in message.items().iter().enumerate() {
        match item {
            Item::Call(call) => passages.push(of_call(action::read(call), at)),
            Item::Result(result) => {
                passages.push(Passage { failed: failed(result), ..of_text(&result.text, Origin::Tool, at) })
            }
            _ => {}
        }
    }
    passages.into()
}

fn of_text(text: &str, origin: Origin, item: usize) -> Passage {
    let plain = without_escapes(text);
    let text = redact(&plain);
    let layout = match origin {
        Origin::User => Layout::Verbatim,
        Origin::Assistant => Layout::Markdown,
        _ => Layout::Output,
    };
    let mut pieces = Pieces::default();
    pieces.split(&text, layout);
    Passage { origin, item, bytes: text.len(), pieces, names: Names::of(&text), action: None, failed: false }
}

fn of_call(reading: action::Reading, item: usize) -> Passage {
    let shown = redact(&reading.shown);
    let line = shown.lines().next().unwrap_or_default();
    let window = &line[..line.floor_char_boundary(HEADLINE_BYTES)];
    let word_end = window.rfind(' ').filter(|&end| window.len() < line.len() && end > HEADLINE_BYTES / 2);
    let (headline, body) = shown.split_at(word_end.unwrap_or(window.len()));
    let mut pieces = Pieces::default();
    pieces.push(headline, None, Traits::default());
    pieces.split(body, Layout::Output);
    let names = Names::of(&redact(&reading.arguments));
    Passage {
        origin: Origin::Call,
        item,
        bytes: shown.len(),
        pieces,
        names,
        action: Some(reading.action),
        failed: false,
    }
}

/// Not every format has a flag for this, so the exit code at either end of the text counts too.
fn failed(result: &ToolResult) -> bool {
    let lines = || result.text.lines();
    let is_bad_exit = |line: &str| {
        let words = line.trim_end().trim_end_matches(|letter: char| letter.is_ascii_digit());
        let names_code = ["xit code ", "xit code: ", "exited with code "].iter().any(|mark| words.ends_with(mark));
        names_code && line.len() < 40 && line[words.len()..].trim_end() != "0"
    };
    result.is_error || lines().take(4).chain(lines().next_back()).any(is_bad_exit)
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
