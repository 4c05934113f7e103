//! Shortening one message, and what it then costs.

use throughline_core::{
    Edit, Format, Item, Message, Origin, Original, Reference, Role, Text, TokenCounter, ToolResult,
};

use super::{clip, frame};
use crate::{Brief, ToolNames};

/// How much of each item of a message stays, in bytes. What is cut leaves a note that says how to read it. Calls and
/// reasoning are never shortened.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For a tool's result. `None` takes it out, for a message that is kept apart from its round.
    pub(crate) results: Option<usize>,
    /// For what the user typed or attached.
    pub(crate) typed: usize,
    /// For the model's text.
    pub(crate) said: usize,
    /// For what the host put there.
    pub(crate) injected: usize,
}

impl Limits {
    /// Nothing is shortened.
    pub const WHOLE: Self = Self::all(usize::MAX);

    /// The same limit for every item.
    pub const fn all(bytes: usize) -> Self {
        Self { results: Some(bytes), typed: bytes, said: bytes, injected: bytes }
    }

    /// The same, with this limit for a tool's result. At 0, only the note stays.
    #[must_use]
    pub const fn with_results(self, bytes: usize) -> Self {
        Self { results: Some(bytes), ..self }
    }

    /// The same, with this limit for what the host put into a message, such as a reminder.
    #[must_use]
    pub const fn with_injected(self, bytes: usize) -> Self {
        Self { injected: bytes, ..self }
    }
}

/// A picture stays under a limit that would admit a text of its cost.
const BYTES_PER_TOKEN: usize = 4;

/// A message as it will be sent.
#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub index: usize,
    pub edits: Vec<Edit>,
    pub tokens: usize,
}

/// The message at `index` within these limits.
pub(crate) fn shrink(brief: &Brief<'_>, index: usize, limits: Limits) -> Kept {
    let Brief { history, counter, tools, .. } = *brief;
    let Original { reference, message, .. } = &history[index];
    let shrinker = Shrinker { message, reference: *reference, limits, counter, tools };
    let edits: Vec<_> = message.items().iter().enumerate().filter_map(|(at, item)| shrinker.edit(at, item)).collect();
    Kept { index, tokens: cost(&history[index], &edits, counter), edits }
}

/// What a message costs after these edits. Bound reasoning is not charged, since a compacted context cannot keep it.
pub(crate) fn cost(Original { message, tokens, .. }: &Original, edits: &[Edit], counter: &dyn TokenCounter) -> usize {
    let is_bound = |item: &Item| matches!(item, Item::Reasoning(reasoning) if reasoning.bound);
    if edits.is_empty() {
        let unsent: usize = message.items().iter().filter(|item| is_bound(item)).map(|item| counter.item(item)).sum();
        return tokens.saturating_sub(unsent);
    }
    let sent = message.items().iter().enumerate().filter_map(|(at, item)| match (item, edit_of(edits, at)) {
        (Item::Result(old), Some(Edit::Replace { text, .. })) => {
            Some(Item::Result(ToolResult::new(&old.call_id, text)))
        }
        (_, Some(Edit::Replace { text, .. })) => Some(Item::Text(Text::new(text))),
        (_, Some(_)) => None,
        (_, None) => (!is_bound(item)).then(|| item.clone()),
    });
    counter.message(&Message::new(message.format(), "", message.role(), sent.collect()))
}

/// The edit that changes the item at this index.
pub(crate) fn edit_of(edits: &[Edit], index: usize) -> Option<&Edit> {
    edits.iter().find(|edit| matches!(edit, Edit::Replace { item, .. } | Edit::Remove { item } if *item == index))
}

/// What a user-role message of this text costs.
pub(crate) fn text_cost(text: &str, counter: &dyn TokenCounter) -> usize {
    counter.message(&Message::new(Format::Responses, "", Role::User, vec![Item::Text(Text::new(text))]))
}

/// The text for an item of the original `reference`, once its pictures or files are left out.
pub(crate) fn without_media(item: &Item, reference: Reference, tools: &ToolNames) -> String {
    match item {
        Item::Result(result) => {
            with_note(&result.text, if result.images.is_empty() { "attachment" } else { "image" }, reference, tools)
        }
        Item::Image(_) => with_note("", "image", reference, tools),
        _ => with_note("", "attachment", reference, tools),
    }
}

fn with_note(text: &str, what: &str, reference: Reference, tools: &ToolNames) -> String {
    format!("{text}\n{}", tools.gap(&format!("{what} left out"), reference, 0)).trim_start().to_owned()
}

struct Shrinker<'a> {
    message: &'a Message,
    reference: Reference,
    limits: Limits,
    counter: &'a dyn TokenCounter,
    tools: &'a ToolNames,
}

impl Shrinker<'_> {
    fn edit(&self, at: usize, item: &Item) -> Option<Edit> {
        let text = match item {
            Item::Result(result) => match self.limits.results {
                Some(limit) => self.result(result, limit),
                None => return Some(Edit::Remove { item: at }),
            },
            Item::Text(text) => self.text(text),
            Item::Image(image) => self
                .exceeds(self.counter.image(image), self.limit())
                .then(|| without_media(item, self.reference, self.tools)),
            // The model's own blocks, such as a server's tool and its result, are valid only as they came.
            Item::Opaque(opaque) if self.message.role() != Role::Assistant => {
                let tokens = opaque.extra_tokens.saturating_add(opaque.text.len() / BYTES_PER_TOKEN);
                self.exceeds(tokens, self.limit()).then(|| without_media(item, self.reference, self.tools))
            }
            _ => None,
        };
        text.map(|text| Edit::Replace { item: at, text })
    }

    fn limit(&self) -> usize {
        match self.message.origin() {
            Origin::User => self.limits.typed,
            Origin::Assistant => self.limits.said,
            _ => self.limits.injected,
        }
    }

    fn exceeds(&self, tokens: usize, limit: usize) -> bool {
        const NOTE_TOKENS: usize = 20;
        tokens > NOTE_TOKENS && tokens.saturating_mul(BYTES_PER_TOKEN) > limit
    }

    fn result(&self, result: &ToolResult, limit: usize) -> Option<String> {
        let clipped = clip(&result.text, limit, self.reference, self.tools);
        let pictures = result.images.iter().map(|image| self.counter.image(image)).sum();
        if result.images.is_empty() || (clipped.is_none() && !self.exceeds(pictures, limit)) {
            return clipped;
        }
        Some(with_note(clipped.as_deref().unwrap_or(&result.text), "image", self.reference, self.tools))
    }

    /// What the host injected into a user's block has its own limit, so that it gives way before their words do.
    fn text(&self, text: &Text) -> Option<String> {
        if (text.injected.is_empty() && !frame::is_checkpoint(&text.text)) || self.message.origin() != Origin::User {
            return clip(&text.text, self.limit(), self.reference, self.tools);
        }
        let limit = |injected| if injected { self.limits.injected } else { self.limits.typed };
        let parts: Vec<_> = text
            .parts()
            .flat_map(|(part, injected)| frame::apart(part, injected))
            .map(|(part, injected)| (part, clip(part, limit(injected), self.reference, self.tools)))
            .collect();
        let shown: Vec<_> = parts.iter().map(|(part, clipped)| clipped.as_deref().unwrap_or(part)).collect();
        parts.iter().any(|(_, clipped)| clipped.is_some()).then(|| shown.join("\n\n"))
    }
}
