//! One self-contained page that shows what a session's compactions saved and kept.

mod chart;
mod history;
mod html;

use html::{Grouped, printable};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use throughline_core::{EntryKind, Origin, redact};
use throughline_engine::{Inspection, SentRequest};

use crate::{commands::stats, overview::compactions};

/// The page loads nothing, so a slip in escaping could still send nothing anywhere.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

const COLOURS: usize = 8;

pub fn render(inspection: &Inspection) -> String {
    let key = &inspection.session.key;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { "Throughline: " (printable(&key.id)) }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { "Session " (printable(&key.id)) " " small { (printable(&key.host)) } }
            (figures(inspection))
            h2 { "Tokens over time" }
            (chart::render(inspection))
            (compaction_table(inspection))
            h2 { "What fills the context" }
            (filling(inspection))
            h2 { "Checkpoint" }
            (checkpoint(inspection))
            h2 { "History" }
            (history::render(inspection))
            script { (PreEscaped(include_str!("filter.js"))) }
        }
    };
    page.into_string() + "\n"
}

fn figures(inspection: &Inspection) -> Markup {
    let mut figures = vec![
        (inspection.originals.len(), "messages archived"),
        (inspection.originals.iter().map(|original| original.tokens).sum(), "tokens of history"),
        (parts(inspection).iter().map(|(_, tokens)| tokens).sum(), "tokens in the context"),
        (compactions(inspection).count(), "compactions"),
    ];
    let requests = stats::comparisons(inspection);
    let for_notes: usize = inspection.notes.iter().map(|note| note.spent.input).sum();
    let billed = for_notes + requests.iter().map(|request| request.billed.input).sum::<usize>();
    let alone: usize = requests.iter().map(|request| request.alone.input).sum();
    if !inspection.notes.is_empty() {
        figures.push((inspection.notes.len(), "model calls for hand-over notes"));
        figures.push((for_notes, "input tokens for those"));
    }
    if !requests.is_empty() {
        figures.push((billed, "input tokens billed"));
        let saving = if alone < billed {
            "more than the agent alone, estimated"
        } else {
            "saved against the agent alone, estimated"
        };
        figures.push((alone.abs_diff(billed), saving));
    }
    html! {
        div.figures {
            @for (number, name) in figures { div { b { (Grouped(number)) } (name) } }
        }
    }
}

fn compaction_table(inspection: &Inspection) -> Markup {
    if compactions(inspection).next().is_none() {
        return html! { p { "This session was never compacted." } };
    }
    html! {
        details {
            summary { "Each compaction and its reason" }
            table {
                tr { @for title in ["After", "Before", "Sent", "Window", "Rot", "Why"] { th { (title) } } }
                @for SentRequest { leaf, decision, tokens, .. } in compactions(inspection) {
                    tr {
                        td { "#" (leaf) }
                        td { (Grouped(decision.tokens)) }
                        td { (Grouped(*tokens)) }
                        td { (Grouped(decision.window)) }
                        td { (decision.rot) }
                        td { (printable(&decision.reason)) }
                    }
                }
            }
        }
    }
}

/// The last request's context and what was archived after it, by kind.
fn parts(inspection: &Inspection) -> Vec<(&'static str, usize)> {
    let last = inspection.requests.last();
    let sent = inspection.context.iter().map(|sent| (Some(sent.entry.kind), sent.entry.message.origin(), sent.tokens));
    let since = inspection.originals.iter().filter(|original| Some(original.reference) > last.map(|last| last.leaf));
    let in_entries: usize = inspection.context.iter().map(|sent| sent.tokens).sum();
    let mut parts = vec![("instructions and tools", last.map_or(0, |last| last.tokens.saturating_sub(in_entries)))];
    for (kind, origin, tokens) in sent.chain(since.map(|original| (None, original.message.origin(), original.tokens))) {
        let name = match (kind, origin) {
            (Some(EntryKind::Checkpoint), _) => "checkpoint",
            (_, Origin::User) => "user messages",
            (_, Origin::Assistant) => "replies and calls",
            (_, Origin::Tool) => "tool results",
            _ => "injected text",
        };
        match parts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum += tokens,
            None => parts.push((name, tokens)),
        }
    }
    parts.retain(|(_, tokens)| *tokens > 0);
    parts
}

fn filling(inspection: &Inspection) -> Markup {
    let sections = compactions(inspection).next_back().map(|compaction| {
        let filled = compaction.sections.iter().filter(|section| section.tokens > 0);
        filled.map(|section| (section.name.as_str(), section.tokens)).collect::<Vec<_>>()
    });
    html! {
        (bar(&parts(inspection)))
        @if let Some(sections) = sections {
            p { "The last compaction, by section:" }
            (bar(&sections))
        }
    }
}

fn bar(parts: &[(&str, usize)]) -> Markup {
    html! {
        div.bar {
            @for (at, (_, tokens)) in parts.iter().enumerate() { i class={ "c" (at % COLOURS) } style={ "flex:" (tokens) } {} }
        }
        p.legend {
            @for (at, (name, tokens)) in parts.iter().enumerate() {
                span { i class={ "c" (at % COLOURS) } {} (printable(name)) " " (Grouped(*tokens)) }
            }
        }
    }
}

fn checkpoint(inspection: &Inspection) -> Markup {
    match inspection.context.iter().map(|sent| &sent.entry).find(|entry| entry.kind == EntryKind::Checkpoint) {
        Some(entry) => html! { pre.checkpoint { (printable(&redact(&entry.message.readable()))) } },
        None => html! { p { "The context has none." } },
    }
}
