//! Thought signatures. From Gemini 3 on, the first call of each reply in the current turn must carry one.
//!
//! A signature is sent back as it came. A call that never had one gets the stand-in that Google documents for that.

use throughline_core::{Message, Role};

use super::parts::{CALL, SIGNATURE};
use crate::{
    json,
    wire::{Layout, Part},
};

pub(super) const STAND_IN: &str = "skip_thought_signature_validator";

pub(super) fn are_demanded_by(model: Option<&str>) -> bool {
    let generation = model.and_then(|model| model.split_once("gemini-")).map(|(_, rest)| rest);
    generation.is_some_and(|generation| !generation.starts_with("1.") && !generation.starts_with("2."))
}

/// The indexes of the messages that hold the first call of their reply.
pub(super) fn first_callers(messages: &[impl AsRef<Message>]) -> Vec<usize> {
    let mut callers = Vec::new();
    let mut has_called = false;
    for (at, message) in messages.iter().map(AsRef::as_ref).enumerate() {
        has_called &= message.role() == Role::Assistant;
        if !has_called && message.calls().next().is_some() {
            callers.push(at);
            has_called = true;
        }
    }
    callers
}

/// The indexes of the messages whose call Google would refuse as unsigned.
pub(super) fn missing_in(messages: &[impl AsRef<Message>]) -> Vec<usize> {
    let starts_turn = |message: &Message| message.role() == Role::User && message.results().next().is_none();
    let turn = messages.iter().rposition(|message| starts_turn(message.as_ref())).unwrap_or(0);
    let callers = first_callers(&messages[turn..]).into_iter().map(|at| turn + at);
    callers.filter(|&at| with_stand_in(messages[at].as_ref()).is_some()).collect()
}

/// The message with the stand-in on its first call. `None` if that has a signature.
pub(super) fn with_stand_in(message: &Message) -> Option<Message> {
    let mut layout = Layout::of(message)?;
    let call = layout.parts.iter_mut().find_map(|part| match part {
        Part::Block(block) if block.kind() == CALL.camel => Some(block),
        _ => None,
    })?;
    if SIGNATURE.text(call).is_some() {
        return None;
    }
    // A dump has the field as a null, and Google refuses one that is there in both spellings.
    call.remove(SIGNATURE.snake);
    call.set(SIGNATURE.camel, json::quote(STAND_IN));
    layout.close(message)
}
