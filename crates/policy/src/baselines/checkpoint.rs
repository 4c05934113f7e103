//! The checkpoint of a baseline's design.

use throughline_core::{Origin, Original, quote, redact};

use super::{Baseline, Cut};
use crate::{
    Brief, excerpt,
    kit::{Checkpoint, Outline, clip, frame, pins, shrink::text_cost},
    summary::section,
};

const TYPED: &str = "\n## The user's messages, verbatim";
const LEAN_MESSAGE_BYTES: usize = 4_000;
/// A message is not worth showing in less room.
const MIN_MESSAGE_TOKENS: usize = 60;
const TRIES: usize = 4;

/// `None` where it does not fit.
pub(super) fn write(baseline: Baseline, outline: &Outline<'_>, cut: &Cut, summary_room: usize) -> Option<Checkpoint> {
    let brief = &outline.brief;
    let folded = &outline.brief.history[..cut.tail.start];
    let count = |text: &str| brief.counter.count(text);
    let frame = frame::usual(brief, folded.len());
    let mut room = cut.room.checked_sub(frame.tokens())?;
    // Parts are counted apart, and the whole may count otherwise.
    for _ in 0..TRIES {
        let pins = pins::section(brief, pins::share(brief.budget).min(room));
        let mut left = room.saturating_sub(count(&pins));
        let summary = section::write(brief, summary_room.min(left));
        left = left.saturating_sub(count(&summary));
        let in_view = |index| cut.tail.kept().next().is_some_and(|request| request.index == index);
        let unseen = folded.iter().enumerate().filter(|(index, _)| !in_view(*index)).map(|(_, original)| original);
        let limit = if baseline == Baseline::Lean { LEAN_MESSAGE_BYTES } else { usize::MAX };
        let typed = typed(unseen, limit, cut.sizes.typed.min(left), brief);
        let anchors = match cut.sizes.anchors.min(left.saturating_sub(count(&typed))) {
            0 => String::new(),
            room => {
                let view = [cut.tail.text(brief.history).as_str(), &pins, &summary, &typed].join("\n");
                excerpt::anchor_section(outline, folded.len(), &view, room)
            }
        };
        let parts = match baseline {
            Baseline::Lean => [("pins", pins), ("summary", summary), ("anchors", anchors), ("excerpts", typed)],
            _ => [("pins", pins), ("excerpts", typed), ("anchors", anchors), ("summary", summary)],
        };
        let mut checkpoint = frame.clone();
        for (name, text) in parts {
            let tokens = count(&text);
            checkpoint.push(name, text, tokens);
        }
        let tokens = text_cost(&checkpoint.text(), brief.counter);
        if tokens <= cut.room {
            return Some(checkpoint);
        }
        room = room.checked_sub(2 * (tokens - cut.room))?;
    }
    None
}

/// The latest of the user's messages that fit, in order of time. The oldest of them may be shortened to fit.
fn typed<'a>(
    folded: impl DoubleEndedIterator<Item = &'a Original>,
    max_bytes: usize,
    room: usize,
    brief: &Brief<'_>,
) -> String {
    let count = |text: &str| brief.counter.count(text);
    let mut left = room.saturating_sub(count(TYPED));
    let mut entries = Vec::new();
    for original in folded.rev() {
        let texts = frame::texts(&original.message).filter(|(_, origin)| *origin == Origin::User);
        let words = texts.map(|(text, _)| redact(text)).collect::<Vec<_>>().join("\n");
        if words.is_empty() {
            continue;
        }
        let mut bytes = max_bytes.min(words.len());
        let fitting = loop {
            let mut entry = String::new();
            frame::label(&mut entry, original.reference, Origin::User.name());
            quote(&mut entry, clip(&words, bytes, original.reference, brief.tools).as_deref().unwrap_or(&words));
            match count(&entry) {
                tokens if tokens <= left => break Some((entry, tokens)),
                _ if left < MIN_MESSAGE_TOKENS || bytes == 0 => break None,
                tokens => bytes = bytes * left / tokens * 19 / 20,
            }
        };
        let Some((entry, tokens)) = fitting else { break };
        left -= tokens;
        entries.push(entry);
    }
    frame::titled(TYPED, entries.into_iter().rev().collect())
}
