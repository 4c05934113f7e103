//! An entry's label: its reference, whose words it holds, and its day where that changes.

use throughline_core::{Origin, redact, text::day_of};

use crate::{excerpt::timeline::Source, kit::frame};

const MAX_NAME_CHARS: usize = 40;

/// Writes the labels of one section, in order.
#[derive(Default)]
pub(super) struct Labels {
    day: Option<String>,
}

impl Labels {
    pub fn write(&mut self, out: &mut String, source: &Source<'_>) {
        let message = &source.original.message;
        let mut who = match source.times_sent {
            1 => source.origin().name().to_owned(),
            // It may well be a timer's.
            times => format!("prompt, sent {times} times"),
        };
        if let Some(name) = message.speaker().filter(|_| source.origin() != Origin::Injected) {
            // A name must not close the label.
            let is_plain = |letter: &char| letter.is_alphanumeric() || matches!(letter, ' ' | '_' | '-' | '.' | '@');
            who.push(' ');
            who.extend(redact(name).chars().filter(is_plain).take(MAX_NAME_CHARS));
        }
        let day = message.provenance().time.and_then(day_of);
        if let Some(day) = day.filter(|day| self.day.as_ref() != Some(day)) {
            who.extend([", ", &day]);
            self.day = Some(day);
        }
        frame::label(out, source.reference, &who);
    }
}
