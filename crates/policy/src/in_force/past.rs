//! A history without what was ever in force.

use std::ops::Range;

use throughline_core::{Item, Message, Original, Place, Text};

use super::InForce;

/// What a policy plans from. An instruction that was replaced is no part of it, lest it be excerpted as a rule.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Past {
    /// The messages. Their items keep their indexes, since one that was taken out leaves a blank text.
    pub history: Vec<Original>,
    /// The index of each in the whole history.
    pub(super) indexes: Vec<usize>,
}

impl InForce<'_> {
    /// The rest of the history.
    pub fn past(&self) -> Past {
        let mut past = Past::default();
        for (index, original) in self.history.iter().enumerate() {
            let is_plain = original.message.effects().directives.is_empty();
            if let Some(rest) = if is_plain { Some(original.clone()) } else { self.rest_of(index) } {
                past.history.push(rest);
                past.indexes.push(index);
            }
        }
        past
    }

    /// `None` if nothing is left of the message.
    fn rest_of(&self, index: usize) -> Option<Original> {
        let Original { reference, message, .. } = &self.history[index];
        let rest_of_item = |(item, content): (usize, &Item)| {
            let directives = self.directives_in(Place { message: index, item });
            let mut elements: Vec<_> = directives.iter().filter_map(|(it, _)| Some(it.span.clone()?.element)).collect();
            elements.dedup();
            match content {
                _ if directives.is_empty() => content.clone(),
                Item::Text(text) if !elements.is_empty() => Item::Text(without(text, &elements)),
                _ => Item::Text(Text::new("")),
            }
        };
        let items: Vec<Item> = message.items().iter().enumerate().map(rest_of_item).collect();
        if items.iter().all(|item| matches!(item, Item::Text(text) if text.text.trim().is_empty())) {
            return None;
        }
        let mut effects = message.effects().clone();
        effects.directives.clear();
        let rest = Message::new(message.format(), message.raw(), message.role(), items)
            .with_provenance(message.provenance().clone())
            .with_effects(effects);
        let tokens = self.counter.message(&rest);
        Some(Original::new(*reference, rest, tokens))
    }
}

/// The text without these ranges, which ascend.
fn without(text: &Text, cuts: &[Range<usize>]) -> Text {
    let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.end));
    let ends = cuts.iter().map(|cut| cut.start).chain([text.text.len()]);
    let mut rest = Text::new("");
    for (start, end) in starts.zip(ends) {
        let offset = rest.text.len();
        rest.text.push_str(text.text.get(start..end).unwrap_or_default());
        for injected in &text.injected {
            let shared = injected.start.max(start)..injected.end.min(end);
            if !shared.is_empty() {
                rest.injected.push(offset + shared.start - start..offset + shared.end - start);
            }
        }
    }
    rest
}
