//! A region of the history as plain text.

use std::borrow::Cow;

use throughline_core::{Item, Message, Origin, Original, quote, redact, rounds};

use crate::{SummarySlot, kit::frame};

/// Each round of `messages` as redacted text in a checkpoint's frame: only a label starts a line. Reasoning and the
/// bytes of pictures are left out.
pub fn summary_input(messages: &[Original], slot: &SummarySlot) -> Vec<String> {
    let round = |round: std::ops::Range<usize>| {
        let mut out = String::new();
        for original in &messages[round] {
            for (text, origin) in parts(&original.message) {
                frame::label(&mut out, original.reference, origin.name());
                let is_cleared = origin == Origin::Tool && slot.max_result_bytes.is_some_and(|most| text.len() > most);
                quote(&mut out, if is_cleared { "(output cleared)" } else { &text });
            }
        }
        out.trim_start().to_owned()
    };
    rounds(messages).into_iter().map(round).filter(|text| !text.is_empty()).collect()
}

/// All that can be read in a message, redacted.
pub(super) fn parts(message: &Message) -> impl Iterator<Item = (Cow<'_, str>, Origin)> {
    let results = message.results().map(|result| {
        let text = redact(&result.text);
        (if result.is_error() { format!("(failed) {text}").into() } else { text }, Origin::Tool)
    });
    let texts = frame::texts(message).map(|(text, origin)| (redact(text), origin));
    let others = message.items().iter().filter_map(|item| match item {
        Item::Call(call) => {
            Some((redact(&format!("{} {}", call.name, call.arguments)).into_owned().into(), Origin::Call))
        }
        Item::Image(_) => Some(("(an image)".into(), Origin::Injected)),
        Item::Opaque(opaque) if !opaque.text.is_empty() => Some((redact(&opaque.text), Origin::Tool)),
        _ => None,
    });
    results.chain(texts).chain(others)
}
