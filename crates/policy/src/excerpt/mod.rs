//! The default policy: a checkpoint of verbatim excerpts and anchors, then the latest rounds.

use throughline_core::{Result, redact};

use crate::{
    Brief, Plan, Section, SummarySlot, frame,
    shrink::{Limits, text_cost},
    tail::{Outline, Tail},
};

pub(crate) fn plan(outline: &Outline<'_>) -> Result<Plan> {
    let tail = tail(outline)?;
    let Brief { history, budget, counter, .. } = outline.brief;
    let room = budget - tail.tokens;
    let (mut entries, mut used) = (Vec::new(), 100);
    for original in history[..tail.start].iter().rev() {
        for (text, origin) in original.message.texts().filter(|(text, _)| text.len() < 4_000) {
            let mut entry = String::new();
            frame::label(&mut entry, original.reference, origin.name());
            frame::quote(&mut entry, &redact(text));
            let cost = counter.count(&entry);
            if used + cost <= room {
                used += cost;
                entries.push(entry);
            }
        }
    }
    entries.reverse();
    let footer = frame::footer(&history[..tail.start], "only excerpted here");
    let text = format!("{}{}\n{footer}\n{}", frame::OPEN, entries.concat(), frame::CLOSE);
    let tokens = text_cost(&text, counter);
    Ok(outline.plan(tail, (tokens <= room).then(|| (text, vec![Section::new("excerpts", tokens)]))))
}

pub(crate) fn summary_slot(outline: &Outline<'_>) -> Option<SummarySlot> {
    let tail = tail(outline).ok()?;
    let max_tokens = ((outline.brief.budget - tail.tokens) / 5).min(4_000);
    (tail.start > 0 && max_tokens >= 100).then_some(SummarySlot { region: 0..tail.start, max_tokens })
}

fn tail(outline: &Outline<'_>) -> Result<Tail> {
    let budget = outline.brief.budget;
    let mut tail = outline.newest(budget / 4)?;
    let limits = Limits { results: Some(budget / 25), ..Limits::WHOLE };
    while outline.round_before(&tail).is_some_and(|round| outline.extend(&mut tail, round, |_| limits, budget / 6)) {}
    Ok(tail)
}

/// What a host's own summary lost.
pub fn supplement(brief: &Brief<'_>, _host_summary: &str, max_chars: usize) -> String {
    let text = frame::one_line(brief.history);
    if text.len() <= max_chars && brief.counter.count(&text) <= brief.budget { text } else { String::new() }
}
