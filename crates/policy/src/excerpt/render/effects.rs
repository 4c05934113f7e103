//! What the agent did that had an outside effect, so that it does none of it twice.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{quote, text};

use super::{Space, entries::Entries, labels::Labels, state::goes_on};
use crate::{
    excerpt::{
        candidates::{Candidates, Source},
        read::Traits,
        score::WEIGHTS,
    },
    kit::frame,
};

const TITLE: &str = "\n## Already done";
const OUTCOME_BYTES: usize = 100;
/// A label, and the line that counts what is left out.
const LABEL_TOKENS: usize = 8;
const COUNT_TOKENS: usize = 24;
/// The verdict of a command is among this many of its first lines.
const OUTCOME_LINES: usize = 100;
const FEW_LINES: usize = 2;
const REPEATED_BYTES: usize = 20;

struct Done<'a> {
    call: &'a Source<'a>,
    /// The call, and whether it failed.
    line: String,
    outcome: Option<String>,
}

/// A line for each, within a share of `room`. Where that is short, first the outcomes go, and then the oldest lines.
pub(super) fn section(
    candidates: &Candidates<'_>,
    entries: &Entries<'_>,
    room: Space,
    count: &dyn Fn(&str) -> usize,
) -> String {
    let done = newest_first(candidates, entries);
    let fitting = |with_outcomes: bool| {
        let mut used = count(TITLE) + COUNT_TOKENS;
        let mut used_by_old = 0;
        let fits = |done: &&Done<'_>| {
            let tokens = count(&done.text(with_outcomes)) + LABEL_TOKENS;
            used += tokens;
            used_by_old += if done.is_old() { tokens } else { 0 };
            used <= room.share(WEIGHTS.share.effects) && used_by_old <= room.share(WEIGHTS.share.old_effects)
        };
        done.iter().take_while(fits).count()
    };
    let recent = done.iter().take_while(|done| !done.is_old()).count();
    let with_outcomes = fitting(true) >= recent;
    let (shown, earlier) = done.split_at(fitting(with_outcomes));

    let mut lines = String::new();
    if let Some(last) = earlier.first().filter(|_| room.share(WEIGHTS.share.effects) > COUNT_TOKENS) {
        lines = format!("\n{} more up to #{}: search before you repeat one.", earlier.len(), last.call.reference);
    }
    let mut labels = Labels::default();
    for done in shown.iter().rev() {
        labels.write(&mut lines, done.call);
        quote(&mut lines, &done.text(with_outcomes));
    }
    frame::titled(TITLE, lines)
}

impl Done<'_> {
    fn text(&self, with_outcome: bool) -> String {
        match self.outcome.as_ref().filter(|_| with_outcome) {
            Some(outcome) => format!("{} → {outcome}", self.line),
            None => self.line.clone(),
        }
    }

    fn is_old(&self) -> bool {
        self.call.tokens_after as f32 > WEIGHTS.place.old_tokens
    }
}

fn newest_first<'a>(candidates: &'a Candidates<'a>, entries: &Entries<'_>) -> Vec<Done<'a>> {
    let mut done = Vec::<(Done<'a>, usize)>::new();
    let mut places = FxHashMap::<&str, usize>::default();
    let mut worked = FxHashSet::default();
    let calls = candidates.sources[..candidates.folded].iter().rev();
    for (call, effect) in calls.filter_map(|call| Some((call, call.action()?.effect.as_deref()?))) {
        let result = candidates.partner(call);
        let is_refused = |result: &Source<'_>| result.passage.failed || is_error(result.headline());
        let mark = match result.map(is_refused) {
            Some(false) if result.and_then(Source::result).is_some_and(goes_on) => " (had not ended yet)",
            Some(false) => "",
            // The step that failed may be a later one.
            Some(true) if effect.starts_with('$') => " (its command line failed)",
            Some(true) => " (failed)",
            None => " (no result)",
        };
        // An attempt that failed and was made good is no news.
        let kind: Vec<_> = effect.split(' ').take(if effect.starts_with('$') { 3 } else { usize::MAX }).collect();
        if mark.is_empty() {
            worked.insert(kind);
        } else if worked.contains(&kind) {
            continue;
        }
        let outcome =
            result.and_then(|result| outcome(effect, result)).map(|outcome| entries.shorten(&outcome).into_owned());
        // A commit's message is not in its line, so two alike are not the same.
        match places.get(effect).filter(|_| !effect.contains("git commit")) {
            Some(&at) => done[at].1 += 1,
            None => {
                places.extend(mark.is_empty().then_some((effect, done.len())));
                done.push((Done { call, line: format!("{}{mark}", entries.shorten(effect)), outcome }, 1));
            }
        }
    }
    let counted = |(done, times): (Done<'a>, usize)| match times {
        1 => done,
        _ => Done { line: format!("{} ({times} times)", done.line), ..done },
    };
    done.into_iter().map(counted).collect()
}

/// Not every format has a flag for an error.
fn is_error(first_line: &str) -> bool {
    first_line.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("error:"))
}

/// The line of a result that tells most about what came of it: a record's id, a commit, a link.
fn outcome(effect: &str, result: &Source<'_>) -> Option<String> {
    let with = |traits: Traits| result.lines().take(OUTCOME_LINES).find(|(_, piece)| piece.traits.has(traits));
    let failure = with(Traits::FAILURE).filter(|_| result.passage.failed);
    let telling = [Traits::RECORD, Traits::HASH, Traits::LINK, Traits::OUTCOME].into_iter().find_map(with);
    let only = result.lines().next().filter(|_| result.passage.pieces.list.len() <= FEW_LINES);
    let (line, _) = failure.or(telling).or(only)?;
    // Git repeats a commit's message after its hash.
    let is_repeated = |(_, rest): &(&str, &str)| effect.contains(text::head(rest, REPEATED_BYTES));
    let line = line.split_once("] ").filter(is_repeated).map_or(line, |(hash, _)| &line[..=hash.len()]);
    let shown = text::head(line, OUTCOME_BYTES);
    Some(format!("{shown}{}", if shown.len() < line.len() { "…" } else { "" }))
}
