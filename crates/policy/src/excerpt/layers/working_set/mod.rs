//! What the agent is working with right now: the current failure, and the latest view of its files.

mod blocks;
mod views;

use throughline_core::{Origin, Reference, quote, redact};

pub(super) use self::views::without_numbers;
use super::{Context, room::part_of};
use crate::{
    excerpt::{
        read::{action::Purpose, without_escapes},
        tuning,
    },
    kit::{clip, frame},
    outcome,
};

const TITLE: &str = "\n## In hand (as in a diff, each line starts with one added space)";

/// The section within `room` tokens, without the lines that `view` has.
pub(super) fn section(context: &Context<'_>, view: &str, room: usize) -> String {
    let count = |text: &str| context.brief.counter.count(text);
    let room = room.saturating_sub(count(TITLE));
    let failure = failure(context, part_of(room, tuning::FAILURE_SHARE)).filter(|entry| count(entry) <= room);
    let failure = failure.unwrap_or_default();
    let files = blocks::write(context, &views::latest(context), view, room - count(&failure));
    frame::titled(TITLE, failure + &files)
}

/// The newest command that failed, in about `room` tokens, unless one of its kind has run since.
fn failure(context: &Context<'_>, room: usize) -> Option<String> {
    let timeline = context.timeline;
    let recent = timeline.calls().rev().take_while(|(call, _)| call.age < tuning::LATEST_STEPS);
    let runs: Vec<_> = recent.filter(|(_, action)| action.purpose == Purpose::Run).collect();
    let newer = runs.iter().position(|(call, _)| call.failed())?;
    let (call, action) = runs[newer];
    if runs[..newer].iter().any(|(_, later)| later.kind == action.kind) || call.partner? >= timeline.folded {
        return None;
    }
    let result = timeline.partner(call)?;
    let output = without_escapes(outcome::output_of(&result.result()?.text));
    let output = redact(context.brief.cues.without_ignored(&output).trim()).into_owned();
    let clipped = clip(&output, room * 4, result.reference, context.brief.tools);
    let title = format!("(the latest failure) {}", call.headline());
    (!output.is_empty()).then(|| entry(result.reference, Origin::Tool, &title, clipped.as_deref().unwrap_or(&output)))
}

/// A label and a title, and below them a text with its layout.
fn entry(reference: Reference, origin: Origin, title: &str, text: &str) -> String {
    let mut entry = String::new();
    frame::label(&mut entry, reference, origin.name());
    quote(&mut entry, &format!("{title}\n{text}"));
    entry
}
