//! How chosen pieces read: an entry for each message, in order of time, with its origin, its reference and its gaps.

mod labels;
mod tables;

use std::{borrow::Cow, fmt::Write};

use throughline_core::{Origin, ToolOutcome, quote};

use self::labels::Labels;
use super::{
    read::{
        Traits,
        action::{Purpose, step::cell},
    },
    timeline::{Source, Timeline},
    tuning,
};

/// A text that is shown whole, in place of its source's pieces.
pub(crate) struct WholeText {
    pub source: usize,
    /// Its title, and below that its lines.
    pub body: String,
}

/// The least that is shown of a piece. A table names a key only once.
pub(crate) fn shortest_text<'a>(timeline: &Timeline<'a>, id: usize) -> Cow<'a, str> {
    let piece = timeline.piece(id);
    if piece.field.is_some() && piece.siblings as usize >= tuning::FEW {
        return format!(" | {}", tables::key_and_value(timeline.text(id)).1).into();
    }
    timeline.text(id).into()
}

/// The entries for these pieces and texts.
pub(crate) fn entries(timeline: &Timeline<'_>, mut chosen: Vec<usize>, whole: &[WholeText]) -> String {
    let entry = |id: &usize| timeline.entry(timeline.owner(*id));
    chosen.retain(|id| whole.iter().all(|text| timeline.entry(text.source) != entry(id)));
    chosen.sort_unstable_by_key(|id| (entry(id), *id));
    let excerpted = chosen.chunk_by(|a, b| entry(a) == entry(b)).map(|pieces| {
        let parts = pieces.chunk_by(|a, b| timeline.owner(*a) == timeline.owner(*b));
        let parts: Vec<_> = parts.map(|part| of_source(timeline, part)).collect();
        (timeline.owner(pieces[pieces.len() - 1]), parts.join("\n→ "))
    });
    let mut bodies: Vec<_> = excerpted.chain(whole.iter().map(|text| (text.source, text.body.clone()))).collect();
    bodies.sort_by_key(|(source, _)| *source);

    let mut entries = String::new();
    let mut labels = Labels::default();
    for (source, body) in bodies {
        labels.write(&mut entries, &timeline.sources[source]);
        quote(&mut entries, &body);
    }
    entries
}

fn of_source(timeline: &Timeline<'_>, pieces: &[usize]) -> String {
    let source = timeline.source(pieces[0]);
    let mut body = String::new();
    let mut next = source.ids.start;
    let is_field = |id: &usize| timeline.piece(*id).field.is_some();
    for run in pieces.chunk_by(|a, b| is_field(a) && is_field(b)) {
        let id = run[0];
        let traits = timeline.piece(id).traits;
        let text = if is_field(&id) { Cow::from(tables::of(run, timeline)) } else { timeline.text(id).into() };
        let has_gap = !is_field(&id) && (id > next || traits.has(Traits::AFTER_GAP));
        match (body.is_empty(), has_gap) {
            (true, false) => body.push_str(text.trim_start()),
            (true, true) => body.extend(["… ", text.trim_start()]),
            (false, false) if traits.has(Traits::RUNS_ON) => body.push_str(&text),
            (false, false) => body.extend(["\n", &text]),
            (false, true) => body.extend([" …\n", &text]),
        }
        next = run[run.len() - 1] + 1;
    }
    let all = &source.passage.pieces;
    let lacks_fields = pieces.iter().any(is_field) && pieces.len() < all.list.len();
    if next < source.ids.start + all.list.len() || all.is_partial || lacks_fields {
        body.push_str(" …");
    }
    body + &notes(timeline, source)
}

/// What became of a call, or of the file that a result shows.
fn notes(timeline: &Timeline<'_>, source: &Source<'_>) -> String {
    let mut notes = String::new();
    if let Some(call) = source.changed_at {
        let _ = write!(notes, " (the file may have changed at #{call})");
    }
    if source.origin() != Origin::Call {
        return notes;
    }
    match (timeline.partner(source), source.outcome) {
        (None, _) => notes.push_str(" (no result)"),
        (_, ToolOutcome::Failed) => notes.push_str(" (failed)"),
        (Some(result), ToolOutcome::Unknown) if source.purpose() == Some(Purpose::Write) => {
            let _ = write!(notes, " (asked for; the answer was: {})", cell(result.headline()));
        }
        _ => {}
    }
    notes + &later_run(timeline, source)
}

/// Says where a call was last made again, if it then went otherwise.
pub(crate) fn later_run(timeline: &Timeline<'_>, call: &Source<'_>) -> String {
    let Some(again) = call.repeated_by.map(|at| &timeline.sources[at]) else { return String::new() };
    if call.failed() && again.outcome == ToolOutcome::Worked {
        return format!(" (worked at #{})", again.reference);
    }
    // A queue or a log gives something new each time, so this is no second try.
    let [before, after] = [call, again].map(|call| timeline.partner(call).and_then(Source::result).map(|it| &it.text));
    if before == after {
        String::new()
    } else {
        format!(" (the same call gave another result at #{})", again.reference)
    }
}
