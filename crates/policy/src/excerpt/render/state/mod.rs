//! Where the work stands: folder, branch, open tasks, running jobs, the last test result and changed files. A line that
//! cannot be told for sure is left out.

mod jobs;
mod place;
mod tasks;

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::text;

use self::tasks::Tasks;
pub(crate) use self::{jobs::goes_on, place::folder};
use super::entries::Entries;
use crate::{
    Brief,
    excerpt::{
        candidates::{Candidates, Source},
        read::{Traits, action::Purpose, pieces::Piece},
    },
    kit::frame,
};

const MAX_FILES: usize = 8;
const MAX_COMMANDS: usize = 4;
const HABIT_STEPS: usize = 400;
const MAX_LINE_BYTES: usize = 200;
/// A test's verdict is among this many of its last lines.
const VERDICT_LINES: usize = 12;

/// The lines of the state, the most needed first.
pub(crate) fn lines(
    brief: &Brief<'_>,
    candidates: &Candidates<'_>,
    folder: Option<&str>,
    entries: &Entries<'_>,
) -> Vec<String> {
    let short = |text: String| entries.shorten(&text).into_owned();
    let place = place::place(brief, candidates, folder);
    let tasks = Tasks::of(candidates);
    let branch_title = if place.elsewhere.is_some() { "Branch there" } else { "Branch" };
    let fields = [
        ("Folder (./ below)", folder.map(str::to_owned)),
        ("Latest commands ran in", place.elsewhere.map(|(folder, call)| format!("{folder} (as of #{call})"))),
        (branch_title, place.branch),
        ("Tasks left open", tasks.open()),
        ("Started and not seen to end", jobs::running(candidates).map(short)),
        ("Skill last loaded", jobs::skill(candidates)),
        ("Last test run", last_test(candidates).map(short)),
        ("Files changed, latest first", changed(candidates).map(short)),
        ("Commands run most", usual_commands(candidates).map(short)),
        ("Tasks done, latest last", tasks.done()),
    ];
    let line = |(title, value): (&str, Option<String>)| {
        let mut line = String::new();
        frame::field(&mut line, title, &value?);
        Some(line)
    };
    fields.into_iter().filter_map(line).collect()
}

fn changed(candidates: &Candidates<'_>) -> Option<String> {
    let mut seen = FxHashSet::default();
    let succeeded = candidates.actions().rev().filter(|(call, _)| candidates.succeeded(call));
    let paths = succeeded.flat_map(|(_, action)| &action.changed).filter(|path| seen.insert(*path));
    listed(paths.map(|path| text::tail(path, MAX_LINE_BYTES).to_owned()).collect(), MAX_FILES, " ")
}

/// How the agent builds, checks and tests here: the commands that it repeated, and that worked.
fn usual_commands(candidates: &Candidates<'_>) -> Option<String> {
    let mut runs: FxHashMap<&str, (usize, &Source<'_>)> = FxHashMap::default();
    for (call, action) in candidates.actions().rev().take_while(|(call, _)| call.age < HABIT_STEPS) {
        let is_check = matches!(action.purpose, Purpose::Run | Purpose::Test) && action.effect.is_none();
        let is_whole = call.passage.pieces.list.len() == 1;
        if is_check && is_whole && !call.headline().starts_with("$ git ") && candidates.succeeded(call) {
            // What filters the output differs from run to run.
            let command = call.headline().split(" 2>&1").next().and_then(|line| line.split(" | ").next());
            runs.entry(command.unwrap_or_default()).or_insert((0, call)).0 += 1;
        }
    }
    // The last test has a line of its own.
    let last_test =
        candidates.actions().rfind(|(_, action)| action.purpose == Purpose::Test).map(|(call, _)| call.reference);
    let is_usual = |(times, last): &(usize, &Source<'_>)| *times > 1 && Some(last.reference) != last_test;
    let mut usual: Vec<_> = runs.into_iter().filter(|(_, runs)| is_usual(runs)).collect();
    usual.sort_unstable_by_key(|&(command, (times, last))| (Reverse(times), last.age, command));
    let line = |(command, (_, last)): (&str, (usize, &Source<'_>))| {
        let result = candidates.partner(last).filter(|result| !result.result().is_some_and(jobs::goes_on))?;
        Some(format!("#{} {command}{}", result.reference, verdict(result, 1)))
    };
    listed(usual.into_iter().take(MAX_COMMANDS).filter_map(line).collect(), MAX_COMMANDS, "; ")
}

fn last_test(candidates: &Candidates<'_>) -> Option<String> {
    let mut tests = candidates.actions().rev().filter(|(_, action)| action.purpose == Purpose::Test);
    let (call, result) = tests.find_map(|(call, _)| Some((call, candidates.partner(call)?)))?;
    if result.result().is_some_and(jobs::goes_on) {
        return None;
    }
    let failed = if result.passage.failed { " (failed)" } else { "" };
    let output = verdict(result, 2);
    let mut later = candidates.actions().rev().take_while(|(later, _)| later.message > call.message);
    let is_stale = later.any(|(later, action)| !action.changed.is_empty() && candidates.succeeded(later));
    let stale = if is_stale { " (files changed since)" } else { "" };
    Some(format!("#{} {}{failed}{output}{stale}", result.reference, call.headline()))
}

/// At most this many of the last lines of a result that tell how it went, after an arrow.
fn verdict(result: &Source<'_>, most: usize) -> String {
    let is_verdict = |(_, piece): &(&str, &Piece)| {
        piece.traits.has(Traits::OUTCOME | Traits::FAILURE) && !piece.traits.has(Traits::ROUTINE | Traits::CODE)
    };
    let mut verdict: Vec<_> = result.lines().rev().take(VERDICT_LINES).filter(is_verdict).take(most).collect();
    if verdict.is_empty() && result.purpose == Some(Purpose::Test) {
        verdict.extend(result.lines().next_back());
    }
    let verdict: Vec<_> = verdict.iter().rev().map(|(line, _)| text::head(line, MAX_LINE_BYTES)).collect();
    if verdict.is_empty() { String::new() } else { format!(" → … {}", verdict.join(" … ")) }
}

fn listed(mut items: Vec<String>, most: usize, separator: &str) -> Option<String> {
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    (!items.is_empty()).then(|| items.join(separator))
}
