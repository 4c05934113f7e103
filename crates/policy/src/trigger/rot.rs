//! The rot score.
//!
//! An agent that has lost its way makes faulty calls and repeats itself. The rot score, from 0 to 100, counts those
//! signs. It looks at the last ten replies that made a call, since the last compaction.
//!
//! - 15: Call that could not run: bad arguments, an unknown tool or command, a missing file, an edit that did not
//!   match.
//! - 12: Reply whose calls all repeat earlier ones and get the same answers, with no edit between. Numbers and ids may
//!   differ. Waiting and polling do not count.
//! - 10: Error that was already seen, apart from its digits.
//!
//! A test that runs and fails scores nothing, and neither does a call that the user refused. A failure is known by the
//! host's error flag, an exit code or English wording.

use std::collections::{HashMap, HashSet};

use throughline_core::{Call, Item, Message, Pairing, Place, ToolOutcome, ToolResult, text};

use crate::outcome;

/// The score looks at the calls of this many of the latest replies that made any.
const REPLIES: usize = 10;
const POINTS_UNRUNNABLE: usize = 15;
const POINTS_SAME_CALL: usize = 12;
const POINTS_SAME_ERROR: usize = 10;
/// A host says why it could not run a call at the start of the result. Further on, the words are the program's.
const VERDICT_BYTES: usize = 300;

const UNRUNNABLE: &[&str] = &[
    "<tool_use_error>",
    "inputvalidationerror",
    "invalid arguments",
    "invalid json",
    "invalid tool",
    "failed to parse function arguments",
    "missing required",
    "no such tool",
    "unknown tool",
    "tool not found",
    "unsupported call",
    "command not found",
    "no such file or directory",
    "file does not exist",
    "file not found",
    "string to replace not found",
    "could not find the exact text",
    "verification failed",
];
const REFUSED_BY_USER: &[&str] = &["user doesn't want", "rejected by user", "interrupted by user", "aborted by user"];
const TEST_WORDS: &[&str] = &["test", "spec", "jest"];
const EDITING_TOOLS: &[&str] = &["edit", "write_file", "patch", "replace", "create", "insert"];
const EDITING_COMMANDS: &[&str] =
    &["sed -i", "apply_patch", "cat >", "tee ", "git apply", "git checkout", "git commit", "install", "mv ", "rm "];
/// Asking again is what these are for.
const POLLING: &[&str] = &["wait", "poll", "sleep", "stdin", "output"];

/// How far the agent's latest work has decayed, from 0 to 100: calls that could not run, identical calls with no edit
/// between, and the same error again and again. A test that runs and fails scores nothing, and neither does a call
/// that is repeated to watch something change, or beside a call that is new.
pub fn rot_score(messages: &[impl AsRef<Message>]) -> u8 {
    let messages = &messages[start_of_latest_replies(messages)..];
    let item = |place: Place| &messages[place.message].as_ref().items()[place.item];
    let mut answers_since_edit = HashMap::new();
    let mut errors = HashSet::new();
    let mut points = 0;
    // For each reply, by the message that it starts with: whether all its calls brought what was known already.
    let mut stalled: HashMap<usize, bool> = HashMap::new();
    for exchange in Pairing::of(messages).exchanges {
        let (Item::Call(call), Some(Item::Result(result))) = (item(exchange.call), exchange.result.map(item)) else {
            continue;
        };
        let opening = text::head(result.text.trim(), VERDICT_BYTES).to_lowercase();
        if mentions(&opening, REFUSED_BY_USER) {
            continue;
        }
        let failed = failed(result, &opening);
        let unrunnable = failed && mentions(&opening, UNRUNNABLE);
        let test_ran =
            !unrunnable && mentions(&format!("{} {}", call.name, call.arguments), TEST_WORDS) && !edits(call);
        if unrunnable {
            points += POINTS_UNRUNNABLE;
        }
        if failed && !test_ran && !errors.insert(gist(&result.text)) {
            points += POINTS_SAME_ERROR;
        }
        let before = answers_since_edit.insert((&call.name, &call.arguments), &result.text);
        let repeats = !polls(call) && before.is_some_and(|before| steady_words(before).eq(steady_words(&result.text)));
        let reply = (0..=exchange.call.message).rev().take_while(|&at| has_calls(&messages[at])).last();
        *stalled.entry(reply.unwrap_or_default()).or_insert(true) &= repeats;
        if !repeats && edits(call) && !failed {
            answers_since_edit.retain(|seen, _| *seen == (&call.name, &call.arguments));
        }
    }
    points += POINTS_SAME_CALL * stalled.values().filter(|&&stalled| stalled).count();
    points.min(100) as u8
}

fn has_calls(message: &impl AsRef<Message>) -> bool {
    message.as_ref().calls().next().is_some()
}

/// The words of an output without its times, counters and ids, which differ from run to run.
fn steady_words(output: &str) -> impl Iterator<Item = &str> {
    // A row of CSV or JSON has no spaces, and is no id.
    let words = output.split(|letter: char| letter.is_whitespace() || ",;|\"".contains(letter));
    words.filter(|word| !word.is_empty()).filter(|word| !word.bytes().any(|byte| byte.is_ascii_digit()))
}

fn start_of_latest_replies(messages: &[impl AsRef<Message>]) -> usize {
    let calls_in = |at: usize| has_calls(&messages[at]);
    let starts = (0..messages.len()).rev().filter(|&at| calls_in(at) && (at == 0 || !calls_in(at - 1)));
    starts.take(REPLIES).last().unwrap_or(0)
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A call that could not run has no exit code, so its words count too.
fn failed(result: &ToolResult, opening: &str) -> bool {
    let first_line = opening.lines().next().unwrap_or_default();
    let has_failed = match outcome::of(result) {
        ToolOutcome::Unknown => mentions(first_line, UNRUNNABLE),
        known => known == ToolOutcome::Failed,
    };
    has_failed || ["error", "{\"error\"", "fatal", "traceback"].iter().any(|start| opening.starts_with(start))
}

fn edits(call: &Call) -> bool {
    let name = call.name.to_lowercase();
    name == "write" || mentions(&name, EDITING_TOOLS) || mentions(&call.arguments, EDITING_COMMANDS)
}

fn polls(call: &Call) -> bool {
    mentions(&call.name.to_lowercase(), POLLING) || call.arguments.contains("sleep ")
}

/// The end of an error without its digits, which differ from run to run.
fn gist(error: &str) -> String {
    text::tail(error.trim(), VERDICT_BYTES).chars().filter(|letter| !letter.is_ascii_digit()).collect()
}

#[cfg(test)]
mod tests {
    use throughline_core::{Format, Role};

    use super::*;

    fn score(exchanges: &[(&str, &str, &str)]) -> u8 {
        rot_score(&messages(exchanges))
    }

    fn messages(exchanges: &[(&str, &str, &str)]) -> Vec<Message> {
        let pair = |(name, arguments, output): &(&str, &str, &str)| {
            let call = Item::Call(Call::new("a", *name, *arguments));
            let result = Item::Result(ToolResult::new("a", *output));
            [(Role::Assistant, call), (Role::Tool, result)]
                .map(|(role, item)| Message::new(Format::Chat, "{}", role, vec![item]))
        };
        exchanges.iter().flat_map(pair).collect()
    }

    #[test]
    fn a_test_that_runs_and_fails_between_edits_is_not_rot() {
        let test = ("bash", "cargo test", "Exit code 101\ntest parses_dates ... FAILED");
        let edits = ["1", "2", "3", "4", "5"].map(|change| [("edit", change, "ok"), test]);
        assert_eq!(score(edits.as_flattened()), 0);
    }

    #[test]
    fn calls_that_cannot_run_are_rot() {
        let broken = ["a", "b", "c"].map(|path| ("read", path, "Error: invalid arguments: missing required `path`"));
        assert_eq!(score(&broken), 3 * 15 + 2 * 10);
    }

    #[test]
    fn the_same_call_with_no_edit_between_is_rot_but_polling_is_not() {
        assert_eq!(score(&[("read", "main.rs", "fn main() {}"); 6]), 60);
        assert_eq!(score(&[("wait_for_job", "7", "still running"); 6]), 0);
    }

    #[test]
    fn watching_something_change_is_not_rot_but_a_new_timing_is_no_change() {
        let states = ["queued", "fetching", "building", "linking", "testing", "done"];
        assert_eq!(score(&states.map(|state| ("bash", "job status", state))), 0);
        let rows = ["rice", "oats", "tea", "salt", "flour", "cocoa"].map(|product| format!("7,{product},40"));
        assert_eq!(score(&rows.each_ref().map(|row| ("next_row", "{}", row.as_str()))), 0);
        let timings = ["1", "2", "3", "4", "5", "6"].map(|run| format!("run a{run}f took 0.{run}s\nnothing to do"));
        assert_eq!(score(&timings.each_ref().map(|output| ("bash", "make", output.as_str()))), 60);
    }

    #[test]
    fn a_reply_stalls_only_when_none_of_its_calls_is_new() {
        let replies = |files: [&str; 6]| {
            let reply = |file| {
                let mut parallel = messages(&[("bash", "git status", "clean"), ("read", file, "text")]);
                parallel.swap(1, 2);
                parallel
            };
            rot_score(&files.map(reply).concat())
        };
        assert_eq!(replies(["a", "b", "c", "d", "e", "f"]), 0);
        assert_eq!(replies(["a"; 6]), 60);
    }

    #[test]
    fn old_rot_is_forgotten() {
        let files: Vec<String> = (0..10).map(|number| format!("file{number}.rs")).collect();
        let mut exchanges = vec![("frob", "{}", "Error: no such tool"); 5];
        exchanges.extend(files.iter().map(|file| ("read", file.as_str(), "text")));
        assert_eq!(score(&exchanges), 0);
    }
}
