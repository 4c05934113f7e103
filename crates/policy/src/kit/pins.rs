//! The pins of a checkpoint.

use std::cmp::Reverse;

use throughline_core::{Author, Pin, quote, redact};

use crate::Brief;

const TITLE: &str = "\n## Pins, which still hold";

/// The most that pins take of a budget: a quarter, and a little more of a small one.
pub(crate) fn share(budget: usize) -> usize {
    budget / 4 + budget.min(400) / 4
}

/// The pins that fit whole in `room` tokens, oldest first, and how many more there are. The user's go before the
/// agent's, and newer ones before older.
pub fn section(brief: &Brief<'_>, room: usize) -> String {
    let Brief { pins, counter, tools, .. } = *brief;
    let advice = tools.search().map(|search| format!("; {search} finds them")).unwrap_or_default();
    let more = |left: usize| format!("\n{left} more pinned{advice}.");
    let lines: Vec<String> = pins.iter().map(line).collect();
    let sizes: Vec<usize> = lines.iter().map(|line| counter.count(line)).collect();

    let mut used = counter.count(TITLE);
    if used + sizes.iter().sum::<usize>() > room {
        used += counter.count(&more(pins.len()));
    }
    if pins.is_empty() || used > room {
        return String::new();
    }

    let mut ranked: Vec<usize> = (0..pins.len()).collect();
    ranked.sort_by_key(|&at| (pins[at].author != Author::User, Reverse(at)));
    let mut shown = Vec::new();
    for at in ranked {
        if used + sizes[at] <= room {
            used += sizes[at];
            shown.push(at);
        }
    }
    shown.sort_unstable();

    let mut section = TITLE.to_owned();
    section.extend(shown.iter().map(|&at| lines[at].as_str()));
    if shown.len() < pins.len() {
        section.push_str(&more(pins.len() - shown.len()));
    }
    section
}

fn line(pin: &Pin) -> String {
    let author = pin.author.name();
    let mut line = format!("\n[pin {} by the {author}] ", pin.id);
    quote(&mut line, &redact(pin.text.trim()));
    line
}
