//! The pins of a checkpoint.

use std::cmp::Reverse;

use throughline_core::{Author, Pin, TokenCounter, internal::quote, redact};

const TITLE: &str = "\n## Pins, which still hold";

/// The most that pins take of a budget: a quarter, and a little more of a small one.
pub(crate) fn share(budget: usize) -> usize {
    budget / 4 + budget.min(400) / 4
}

/// The pins that fit whole in `room` tokens, oldest first, and how many more there are. The user's go before the
/// agent's, and newer ones before older.
pub(crate) fn section(pins: &[Pin], room: usize, counter: &dyn TokenCounter) -> String {
    let more = |left: usize| format!("\n{left} more pinned; history_search finds them.");
    let mut ranked: Vec<_> = pins.iter().enumerate().collect();
    ranked.sort_by_key(|&(at, pin)| (pin.author != Author::User, Reverse(at)));
    let lines: Vec<_> = ranked
        .into_iter()
        .map(|(at, pin)| (at, line(pin)))
        .map(|(at, line)| (at, counter.count(&line), line))
        .collect();
    let all_fit = counter.count(TITLE) + lines.iter().map(|(_, tokens, _)| tokens).sum::<usize>() <= room;
    let mut used = counter.count(TITLE) + if all_fit { 0 } else { counter.count(&more(pins.len())) };
    if pins.is_empty() || used > room {
        return String::new();
    }
    let fits = |(_, tokens, _): &(usize, usize, String)| (used + tokens <= room).then(|| used += tokens).is_some();
    let mut shown: Vec<_> = lines.into_iter().filter(fits).collect();
    shown.sort_unstable();
    let mut section = TITLE.to_owned();
    section.extend(shown.iter().map(|(.., line)| line.as_str()));
    section.extend((shown.len() < pins.len()).then(|| more(pins.len() - shown.len())));
    section
}

fn line(pin: &Pin) -> String {
    let author = pin.author.name();
    let mut line = format!("\n[pin {} by the {author}] ", pin.id);
    quote(&mut line, &redact(pin.text.trim()));
    line
}
