//! Reading a tool's result.

use throughline_core::{Call, Origin, ToolResult, redact, replies};

use super::{
    Passage, Traits, action, html, of_redacted, of_text,
    pieces::Pieces,
    records, without_escapes,
    words::{self, Term},
};
use crate::{Cues, exit};

/// Starts what a host says below the text of a file.
pub(crate) const NOTE_BELOW_FILE: &str = "\n<system-reminder>";

/// The result, and after it what the user said in it, with the agent's questions.
pub(super) fn of_result(result: &ToolResult, call: Option<&Call>, item: usize, cues: &Cues) -> Vec<Passage> {
    let replies = call.map(|call| replies::of(call, result)).unwrap_or_default();
    let output = if replies.is_empty() { exit::output_of(&result.text) } else { "" };
    let mut own = of_output(output, call, item, cues);
    own.failed = exit::failed(result) == Some(true);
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

/// Output is cut by its structure: JSON into records, a page into its text, anything else into lines.
fn of_output(output: &str, call: Option<&Call>, item: usize, cues: &Cues) -> Passage {
    // In a file that the agent works on, the markup is what matters.
    let is_file = || call.is_some_and(|call| action::read(call).action.prints_files());
    let note = memchr::memmem::find(output.as_bytes(), NOTE_BELOW_FILE.as_bytes());
    let output = note.filter(|_| is_file()).map_or(output, |start| &output[..start]);
    if html::is_page(output) && !is_file() {
        return of_text(&html::text_of(output), Origin::Tool, Some(item), cues);
    }
    if output.trim_start().starts_with(['{', '[']) {
        let text = redact(output);
        let call = call.map(|call| words::terms(&format!("{} {}", call.name, call.arguments))).unwrap_or_default();
        let mut pieces = Pieces::default();
        if records::split_json(&mut pieces, &text, Term::of_all(&call), cues) {
            let values = pieces.values();
            return Passage {
                bytes: values.len(),
                ..Passage::of_pieces(pieces, &values, Origin::Tool, Some(item), cues)
            };
        }
    }
    let output = without_escapes(output);
    let text = redact(&output);
    of_redacted(&text, Origin::Tool, Some(item), cues)
}
