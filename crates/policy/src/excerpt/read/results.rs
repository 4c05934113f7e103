//! Reading a tool's result.

use throughline_core::{Call, Origin, ToolResult, redact, replies};

use super::{
    Passage, Traits, action, html, of_text,
    pieces::Pieces,
    records,
    words::{self, Term},
};
use crate::{Cues, outcome};

/// The result, and after it what the user said in it, with the agent's questions.
pub(super) fn of_result(result: &ToolResult, call: Option<&Call>, item: usize, cues: &Cues) -> Vec<Passage> {
    let replies = call.map(|call| replies::of(call, result)).unwrap_or_default();
    let output = if replies.is_empty() { outcome::output_of(&result.text) } else { "" };
    let mut own = Passage { outcome: outcome::of(result), ..of_output(output, call, item, cues) };
    if !result.images.is_empty() {
        own.pieces.push("(picture)", None, Traits::empty());
    }
    let mut passages = vec![own];
    for reply in replies {
        passages.extend(reply.question.iter().map(|question| of_text(question, Origin::Assistant, Some(item), cues)));
        let words = of_text(&reply.words, Origin::User, Some(item), cues);
        passages.push(Passage { answers: reply.question.is_some(), ..words });
    }
    passages
}

/// What a viewer printed, without what its host says around that.
pub(crate) fn text_of_files(output: &str) -> &str {
    let output = output.split("\n<system-reminder>").next().unwrap_or(output);
    match output.split_once("\n<content>\n") {
        Some((header, text)) if header.starts_with("<path>") => text.trim_end().trim_end_matches("</content>"),
        _ => output,
    }
}

/// Output is cut by its structure: JSON into records, a page into its text, anything else into lines.
fn of_output(output: &str, call: Option<&Call>, item: usize, cues: &Cues) -> Passage {
    let is_file = || call.is_some_and(|call| action::read(call, cues).action.prints_files());
    let unwrapped = text_of_files(output);
    let output = if unwrapped.len() < output.len() && is_file() { unwrapped } else { output };
    // In a file that the agent works on, the markup is what matters.
    if html::is_page(output) && !is_file() {
        return of_text(&html::text_of(output), Origin::Tool, Some(item), cues);
    }
    if output.trim_start().starts_with(['{', '[']) {
        let call = call.map(|call| words::terms(&format!("{} {}", call.name, call.arguments))).unwrap_or_default();
        let mut pieces = Pieces::default();
        if records::split_json(&mut pieces, &redact(output), Term::of_all(&call), cues) {
            let lines: Vec<_> = pieces
                .list
                .iter()
                .filter(|piece| !piece.traits.has(Traits::FILLER))
                .map(|piece| (piece.field, pieces.text(piece).to_owned()))
                .collect();
            let values: Vec<_> =
                lines.iter().map(|(field, line)| field.and(line.split_once(": ")).unwrap_or(("", line))).collect();
            return Passage::of_pieces(pieces, &values, Origin::Tool, Some(item), cues);
        }
    }
    of_text(output, Origin::Tool, Some(item), cues)
}
