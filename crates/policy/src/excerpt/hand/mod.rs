//! What the agent has in hand, which stays whole: a request that came in a result, the approved plan, the current
//! failure, and the latest view of the files that it works on.

mod blocks;
mod shelf;
mod views;

use throughline_core::{Origin, Reference, quote, redact, replies, text};

use super::{
    candidates::{Candidates, Source},
    read::{action::Purpose, without_escapes},
    render::{Space, entries::Entries},
    score::WEIGHTS,
};
use crate::{
    exit,
    kit::{Outline, clip, frame},
};

const TITLE: &str = "\n## In hand (as in a diff, each line starts with one added space)";
const APPROVED: &str = "User has approved your plan";
const BEFORE_APPROVED_PLAN: &str = "Approved Plan";
/// How a host starts the message that hands a plan back to the agent.
const HANDED_BACK: &[&str] = &["Implement the following plan", "Implement the plan"];
const PROPOSED: (&str, &str) = ("<proposed_plan>", "</proposed_plan>");
/// After this many tokens a plan is past, and after this many steps a failure.
const PLAN_TOKENS: usize = 120_000;
const FAILURE_STEPS: usize = 12;
const MIN_BYTES: usize = 200;

/// What the section is made from.
pub(crate) struct Hand<'a> {
    pub outline: &'a Outline<'a>,
    pub candidates: &'a Candidates<'a>,
    pub entries: &'a Entries<'a>,
    /// What the model will see beside the checkpoint.
    pub beside: &'a str,
}

/// The section, and the sources that it shows whole.
#[derive(Default)]
pub(crate) struct InHand {
    pub text: String,
    pub whole: Vec<usize>,
}

/// One text that is in hand.
struct Held {
    source: usize,
    title: String,
    text: String,
}

impl Hand<'_> {
    /// The section, in which files and the failure take at most `working_room` tokens.
    pub fn section(&self, room: Space, working_room: usize) -> InHand {
        let count = |text: &str| self.outline.brief.counter.count(text);
        let shares = &WEIGHTS.share;
        let left = |section: &InHand| room.share(shares.in_hand).saturating_sub(count(TITLE) + count(&section.text));
        let mut section = InHand::default();
        for held in [self.request(), self.plan()] {
            let most = room.share(shares.plan).min(left(&section));
            self.add(&mut section, held, most);
        }
        let working_room = working_room.min(left(&section));
        let before_failure = count(&section.text);
        self.add(&mut section, self.failure(), room.share(shares.failure).min(working_room));

        let left = working_room.saturating_sub(count(&section.text) - before_failure);
        if left > 0 {
            let views = views::latest(self.candidates);
            section.text += &blocks::write(&views, self, left);
        }
        section.text = frame::titled(TITLE, section.text);
        section
    }

    /// Adds a text whole, or both of its ends where it would take more than `room` tokens.
    fn add(&self, section: &mut InHand, held: Option<Held>, room: usize) {
        let Some(held) = held.filter(|held| held.source < self.candidates.folded) else { return };
        let source = &self.candidates.sources[held.source];
        let text = redact(held.text.trim());
        let mut bytes = text.len().min(room.saturating_mul(8));
        loop {
            let clipped = clip(&text, bytes, source.reference, self.outline.brief.tools);
            let entry = entry(source.reference, source.origin(), &held.title, clipped.as_deref().unwrap_or(&text));
            if self.outline.brief.counter.count(&entry) <= room {
                section.text += &entry;
                section.whole.extend(clipped.is_none().then_some(held.source));
                return;
            }
            bytes = bytes * 3 / 4;
            if bytes < MIN_BYTES {
                return;
            }
        }
    }

    /// The newest request, where it came in a result.
    fn request(&self) -> Option<Held> {
        let message = self.outline.request_in_result?;
        let is_it = |source: &Source<'_>| source.message == message && source.origin() == Origin::User;
        let source = self.candidates.sources.iter().rposition(is_it)?;
        let result = &self.candidates.sources[source.checked_sub(1)?];
        let reply = replies::of(self.candidates.partner(result)?.call()?, result.result()?).pop()?;
        Some(Held { source, title: "(the current request)".into(), text: reply.words })
    }

    fn plan(&self) -> Option<Held> {
        let sources = self.candidates.sources.iter().enumerate().rev();
        let mut recent = sources.take_while(|(_, source)| source.tokens_after < PLAN_TOKENS);
        let (source, text) = recent.find_map(|(at, source)| match source.origin() {
            Origin::Call => self.approved_by_result(at),
            Origin::User => self.approved_by_message(at),
            _ => None,
        })?;
        // The newest request stays as a message.
        let is_request = self.outline.request == Some(self.candidates.sources[source].message);
        (!is_request).then(|| Held { source, title: "(the plan that the user approved)".into(), text })
    }

    fn approved_by_result(&self, at: usize) -> Option<(usize, String)> {
        let source = &self.candidates.sources[at];
        let call = source.call().filter(|call| matches!(&*call.name, "ExitPlanMode" | "exit_plan_mode"))?;
        let verdict = &self.candidates.partner(source)?.result()?.text;
        if !verdict.starts_with(APPROVED) {
            return None;
        }
        // The result has the plan with the user's edits.
        match verdict.split_once(BEFORE_APPROVED_PLAN).and_then(|(_, rest)| rest.split_once('\n')) {
            Some((_, plan)) => Some((source.partner?, plan.to_owned())),
            None => Some((at, call.arguments_object().get("plan")?.as_str()?.to_owned())),
        }
    }

    fn approved_by_message(&self, at: usize) -> Option<(usize, String)> {
        let sources = &self.candidates.sources;
        let words = sources[at].original.message.typed().next()?;
        if !HANDED_BACK.iter().any(|start| words.starts_with(start)) {
            return None;
        }
        if words.len() > MIN_BYTES {
            return Some((at, words.to_owned()));
        }
        let said = sources[..at].iter().rposition(|source| source.origin() == Origin::Assistant)?;
        let (_, rest) = sources[said].original.message.texts().find_map(|(text, _)| text.split_once(PROPOSED.0))?;
        Some((said, rest.split_once(PROPOSED.1)?.0.to_owned()))
    }

    /// The newest command that failed, unless it or any test has worked since.
    fn failure(&self) -> Option<Held> {
        let candidates = self.candidates;
        let recent = candidates.actions().rev().take_while(|(call, _)| call.age < FAILURE_STEPS);
        let mut runs = recent.filter(|(_, action)| matches!(action.purpose, Purpose::Run | Purpose::Test));
        let (call, _) = runs.find(|(call, action)| action.purpose == Purpose::Test || !candidates.succeeded(call))?;
        let result = candidates.partner(call).filter(|result| result.passage.failed && call.worked_at.is_none())?;
        let output = without_escapes(exit::output_of(&result.result()?.text));
        let output = self.outline.brief.cues.without_ignored(&output);
        let title = format!("(the latest failure) {}", self.entries.shorten(text::head(call.headline(), MIN_BYTES)));
        Some(Held { source: call.partner?, title, text: output.into_owned() })
            .filter(|held| !held.text.trim().is_empty())
    }
}

/// A label and a title, and below them a text with its layout.
fn entry(reference: Reference, origin: Origin, title: &str, text: &str) -> String {
    let mut entry = String::new();
    frame::label(&mut entry, reference, origin.name());
    quote(&mut entry, &format!("{title}\n{text}"));
    entry
}
