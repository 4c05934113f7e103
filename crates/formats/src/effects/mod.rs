//! Reads what a message puts in force, which exchanges of the provider's it is part of, and what files it holds.

mod items;
mod media;
mod texts;
mod ties;
mod tools;

use throughline_core::{
    Item, Role,
    effects::{Directive, DirectiveKind, Effects},
};

pub(crate) use self::texts::is_project_reminder;
use crate::{
    injected,
    wire::{Layout, Part},
};

pub(crate) fn of(layout: &Layout<'_>, items: &[Item]) -> Effects {
    let mut effects = Effects::default();
    effects.speaker = speaker(layout);
    for (at, (part, item)) in layout.parts.iter().zip(items).enumerate() {
        let json = match part {
            Part::Block(block) => block,
            Part::Whole => &layout.fields,
            Part::ToolCall(_) | Part::Field(_) => continue,
        };
        match (item, layout.role) {
            (Item::Text(text), Role::System) => effects.directives.extend(texts::of_turn(at, text, &layout.fields)),
            (Item::Text(text), Role::User) => {
                effects.directives.extend(texts::of_user_text(at, text));
                effects.is_client_summary |= injected::is_summary(&text.text);
            }
            (Item::Text(_) | Item::Reasoning(_), _) => {}
            _ => {
                let is_whole = matches!(part, Part::Whole);
                effects.directives.extend(items::directive(layout, at, item, json, is_whole));
                effects.ties.extend(ties::of(layout.format, at, item, json));
                effects.media.extend(media::of(layout, at, item, json, is_whole));
                effects.is_signal |= is_whole && layout.role == Role::User;
            }
        }
    }
    if layout.has_settings() {
        let settings = layout.fields.object("output_config");
        let subjects = settings.fields().map(|(name, _)| format!("output_config.{name}")).collect();
        effects.directives.push(Directive::new(DirectiveKind::Setting, None, subjects));
    }
    effects
}

/// Outside a turn of dialogue, `name` is a tool's.
fn speaker(layout: &Layout<'_>) -> Option<String> {
    let is_dialogue = matches!(&*layout.fields.word("role"), "user" | "assistant");
    let name = layout.fields.word("name");
    (is_dialogue && !name.is_empty()).then(|| name.into_owned())
}
