use throughline_core::{Fingerprint, Item, Message};

use super::proof::{Strictness, could_be_from};
use crate::{Matching, session::ledger::Ledger};

/// One item of an incoming list that has an identity.
struct Unit<'a> {
    message: usize,
    item: usize,
    print: Fingerprint,
    /// Trimmed, and empty for any other item.
    text: &'a str,
    /// For a result that the client has shortened since it sent it: the id of its call.
    shortens: Option<&'a str>,
}

/// A place in an incoming list. `offset` is not 0 inside a text that the client joined from several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub unit: usize,
    pub offset: usize,
}

/// An incoming list as a row of items, since clients merge and split messages.
pub(super) struct Incoming<'a> {
    pub messages: &'a [Message],
    pub strictness: Strictness,
    units: Vec<Unit<'a>>,
}

impl<'a> Incoming<'a> {
    pub fn new(ledger: &Ledger, messages: &'a [Message], matching: Matching) -> Self {
        let mut units = Vec::with_capacity(messages.len());
        for (at, message) in messages.iter().enumerate() {
            let identified = identified_items(message).zip(message.fingerprints());
            units.extend(identified.map(|((item, content), &print)| {
                let text = if let Item::Text(text) = content { text.text.trim() } else { "" };
                let shortens = match content {
                    Item::Result(result) if result.is_shortened => Some(result.call_id.as_str()),
                    _ => None,
                };
                Unit { message: at, item, print, text, shortens }
            }));
        }
        Self { messages, strictness: Strictness::of(matching, ledger, messages), units }
    }

    pub fn is_loose(&self) -> bool {
        self.strictness == Strictness::Loose
    }

    pub fn prints(&self) -> impl Iterator<Item = Fingerprint> {
        self.units.iter().map(|unit| unit.print)
    }

    pub fn is_end(&self, at: Position) -> bool {
        at.unit == self.units.len()
    }

    /// The message that holds the next item, or the list's length at its end.
    pub fn message_at(&self, at: Position) -> usize {
        self.units.get(at.unit).map_or(self.messages.len(), |unit| unit.message)
    }

    /// How many messages are at least partly behind `at`.
    pub fn messages_begun(&self, at: Position) -> usize {
        let last = if at.offset > 0 { Some(at.unit) } else { at.unit.checked_sub(1) };
        last.map_or(0, |unit| self.units[unit].message + 1)
    }

    pub fn is_between_messages(&self, at: Position) -> bool {
        self.messages_begun(at) <= self.message_at(at)
    }

    /// The messages that are not wholly behind `at`.
    fn rest(&self, at: Position) -> &'a [Message] {
        &self.messages[self.messages_begun(at).min(self.message_at(at))..]
    }

    /// The index of the next item within its message, and what is left of it if it is a text that is partly behind.
    pub fn next_item(&self, at: Position) -> (usize, Option<&'a str>) {
        let unit = &self.units[at.unit];
        (unit.item, (at.offset > 0).then(|| &unit.text[at.offset..]))
    }

    /// The place after `known`, if the list goes on with all of it.
    pub fn past(&self, from: Position, known: &Message) -> Option<Position> {
        self.past_rest(from, known, 0)
    }

    /// The same, without the first `skipped` items of `known`.
    pub fn past_rest(&self, from: Position, known: &Message, skipped: usize) -> Option<Position> {
        if !known.fingerprints().is_empty() && self.is_between_messages(from) {
            let next = self.messages.get(self.message_at(from));
            let ids = known.provenance().host_id.as_ref().zip(next.and_then(|next| next.provenance().host_id.as_ref()));
            if ids.is_some_and(|(ours, theirs)| ours != theirs) {
                return None;
            }
        }
        if !self.is_loose() && !could_be_from(known, self.rest(from)) {
            return None;
        }
        let mut prints = known.fingerprints().iter().enumerate().skip(skipped);
        prints.try_fold(from, |at, (nth, &print)| {
            self.past_item(at, print).or_else(|| self.past_short_form(at, known, nth))
        })
    }

    /// A result that the client has shortened is no edit. It stands for the `nth` item of `known`, if that is its original.
    fn past_short_form(&self, at: Position, known: &Message, nth: usize) -> Option<Position> {
        let call_id = self.units.get(at.unit)?.shortens?;
        let (_, Item::Result(original)) = identified_items(known).nth(nth)? else { return None };
        (original.call_id == call_id).then_some(Position { unit: at.unit + 1, offset: 0 })
    }

    fn past_item(&self, at: Position, print: Fingerprint) -> Option<Position> {
        let unit = self.units.get(at.unit)?;
        let next = Position { unit: at.unit + 1, offset: 0 };
        if at.offset == 0 && unit.print == print {
            return Some(next);
        }
        // Clients join neighbouring texts with line breaks.
        let (start, rest) = unit.text[at.offset..].split_at_checked(print.text_len())?;
        let remainder = rest.trim_start();
        let ends_there =
            if rest.is_empty() { at.offset > 0 } else { rest[..rest.len() - remainder.len()].contains('\n') };
        if !ends_there || Fingerprint::of_text(self.messages[unit.message].role(), start) != Some(print) {
            return None;
        }
        Some(if rest.is_empty() { next } else { Position { offset: unit.text.len() - remainder.len(), ..at } })
    }
}

/// The items that have a fingerprint, with their indexes, in step with [`Message::fingerprints`].
pub(super) fn identified_items(message: &Message) -> impl Iterator<Item = (usize, &Item)> {
    message.items().iter().enumerate().filter(|(_, item)| match item {
        Item::Reasoning(_) => false,
        Item::Text(text) => !text.text.trim().is_empty(),
        _ => true,
    })
}
