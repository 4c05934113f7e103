//! Every original, with what is still in view told apart from what is only archived.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use throughline_core::{EntryKind, Original, Reference, redact, text};
use throughline_engine::Inspection;

use super::html::{Grouped, printable};

const PREVIEW_BYTES: usize = 160;
/// A line or a sentence counts as quoted when every run of this many of its bytes is. A shorter one would match by chance.
const RUN: usize = 12;

/// Our own text in the context, as the runs of bytes that it holds. Spacing is ignored, since excerpts tidy it.
struct Quotes(HashSet<[u8; RUN]>);

fn unspaced(text: &str) -> Vec<u8> {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

impl Quotes {
    fn of(texts: impl Iterator<Item = String>) -> Self {
        let all: Vec<u8> = texts.flat_map(|text| unspaced(&redact(&text))).collect();
        Self(all.array_windows().copied().collect())
    }

    fn hold(&self, part: &str) -> bool {
        let part = unspaced(part);
        part.len() >= RUN && part.array_windows::<RUN>().all(|run| self.0.contains(run))
    }
}

pub fn render(inspection: &Inspection) -> Markup {
    let entries = || inspection.context.iter().map(|sent| &sent.entry);
    let is_whole = |kind| !matches!(kind, EntryKind::Checkpoint | EntryKind::Stub);
    let standing = entries().filter(|entry| !matches!(entry.kind, EntryKind::Checkpoint | EntryKind::Repair));
    let kinds: HashMap<Reference, EntryKind> =
        standing.flat_map(|entry| (entry.first.0..=entry.last.0).map(|at| (Reference(at), entry.kind))).collect();
    let quotes = Quotes::of(entries().filter(|entry| !is_whole(entry.kind)).map(|entry| entry.message.readable()));
    let sent_through = inspection.requests.last().map(|request| request.leaf);
    let kept = |reference| Some(reference) > sent_through || kinds.get(&reference).copied().is_some_and(is_whole);
    html! {
        div.controls {
            input id="words" type="search" placeholder="Filter by text" aria-label="Filter by text";
            select id="fate" aria-label="Filter by what was kept" {
                option value="" { "all messages" }
                option value="kept" { "kept whole" }
                option value="excerpted" { "excerpted" }
                option value="archived" { "archived only" }
            }
            output id="count" {}
        }
        p.legend { span { mark { "Marked words" } " stand in the context; the others can be searched and read." } }
        div id="history" {
            @for original in &inspection.originals { (row(original, kept(original.reference), &quotes)) }
        }
    }
}

fn row(original: &Original, kept: bool, quotes: &Quotes) -> Markup {
    let readable = original.message.readable();
    let whole = redact(&readable);
    let is_quoted = |part: &str| {
        // An excerpt may show an argument without its name.
        let argument = part.split_once(": ").filter(|_| original.message.calls().next().is_some());
        !kept && quotes.hold(argument.map_or(part, |(_, value)| value))
    };
    let mut parts = Vec::new();
    for line in whole.split_inclusive('\n') {
        if is_quoted(line) {
            parts.push((line, true));
        } else {
            // An excerpt may have only some sentences of a line.
            parts.extend(line.split_inclusive(". ").map(|sentence| (sentence, is_quoted(sentence))));
        }
    }
    let fate = match (kept, parts.iter().any(|(_, is_quoted)| *is_quoted)) {
        (true, _) => "kept",
        (false, true) => "excerpted",
        (false, false) => "archived",
    };
    html! {
        details class=(fate) {
            summary {
                b { "#" (original.reference) }
                em { (fate) }
                u { (original.message.origin().name()) }
                span { (printable(text::head(whole.trim_start(), PREVIEW_BYTES))) }
                small { (Grouped(original.tokens)) }
            }
            // A browser drops the first line break in it.
            pre {
                "\n"
                @for (part, is_quoted) in parts {
                    @if is_quoted { mark { (printable(part)) } } @else { (printable(part)) }
                }
            }
        }
        "\n"
    }
}
