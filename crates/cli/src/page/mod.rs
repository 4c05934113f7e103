//! One self-contained page that shows what a session's compactions saved and kept.

mod chart;
mod history;
mod html;

use html::{Escaped, Grouped};
use throughline_core::{EntryKind, Origin, redact};
use throughline_engine::Inspection;

/// The page loads nothing, so a slip in escaping could still send nothing anywhere.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(inspection: &Inspection) -> String {
    let key = &inspection.session.key;
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\
         <title>Throughline: {id}</title><style>{style}</style>\n\
         <h1>Session {id} <small>{host}</small></h1>\n{figures}\n\
         <h2>Tokens over time</h2>\n{chart}\n{compactions}\n\
         <h2>What fills the context</h2>\n{filling}\n\
         <h2>Checkpoint</h2>\n{checkpoint}\n\
         <h2>History</h2>\n{history}\n<script>{script}</script></html>\n",
        id = Escaped(&key.id),
        host = Escaped(&key.host),
        style = include_str!("page.css"),
        figures = figures(inspection),
        chart = chart::render(inspection),
        compactions = compactions(inspection),
        filling = filling(inspection),
        checkpoint = checkpoint(inspection),
        history = history::render(inspection),
        script = include_str!("filter.js"),
    )
}

fn figures(inspection: &Inspection) -> String {
    let figures = [
        (inspection.originals.len(), "messages archived"),
        (inspection.originals.iter().map(|original| original.tokens).sum(), "tokens of history"),
        (parts(inspection).iter().map(|(_, tokens)| tokens).sum(), "tokens in the context"),
        (inspection.requests.iter().filter(|request| !request.sections.is_empty()).count(), "compactions"),
    ];
    let cells = figures.map(|(number, name)| format!("<div><b>{}</b>{name}</div>", Grouped(number)));
    format!("<div class=\"figures\">{}</div>", cells.concat())
}

fn compactions(inspection: &Inspection) -> String {
    let row = |request: &throughline_engine::SentRequest| {
        let decision = &request.decision;
        let [before, after, window] = [decision.tokens, request.tokens, decision.window].map(Grouped);
        let (leaf, gate, rot, reason) = (request.leaf, decision.gate, decision.rot, Escaped(&decision.reason));
        format!("<tr><td>#{leaf}<td>{gate}<td>{before}<td>{after}<td>{window}<td>{rot}<td>{reason}")
    };
    let rows: String = inspection.requests.iter().filter(|request| !request.sections.is_empty()).map(row).collect();
    if rows.is_empty() {
        return "<p>This session was never compacted.</p>".to_owned();
    }
    let table = format!("<table><tr><th>After<th>Gate<th>Before<th>Sent<th>Window<th>Rot<th>Why{rows}</table>");
    format!("<details><summary>Each compaction and its gate</summary>{table}</details>")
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

fn filling(inspection: &Inspection) -> String {
    let mut page = bar(&parts(inspection));
    if let Some(compaction) = inspection.requests.iter().rev().find(|request| !request.sections.is_empty()) {
        let sections = compaction.sections.iter().map(|section| (section.name.as_str(), section.tokens));
        page += "<p>The last compaction, by section:</p>";
        page += &bar(&sections.filter(|(_, tokens)| *tokens > 0).collect::<Vec<_>>());
    }
    page
}

fn bar(parts: &[(&str, usize)]) -> String {
    let (mut shares, mut legend) = (String::new(), String::new());
    for (at, (name, tokens)) in parts.iter().enumerate() {
        shares += &format!("<i class=\"c{}\" style=\"flex:{tokens}\"></i>", at % 8);
        legend += &format!("<span><i class=\"c{}\"></i>{} {}</span>", at % 8, Escaped(name), Grouped(*tokens));
    }
    format!("<div class=\"bar\">{shares}</div><p class=\"legend\">{legend}</p>")
}

fn checkpoint(inspection: &Inspection) -> String {
    match inspection.context.iter().map(|sent| &sent.entry).find(|entry| entry.kind == EntryKind::Checkpoint) {
        Some(entry) => format!("<pre class=\"checkpoint\">{}</pre>", Escaped(&redact(&entry.message.readable()))),
        None => "<p>The context has none.</p>".to_owned(),
    }
}
