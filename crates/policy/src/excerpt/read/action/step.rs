//! A call that may have had an effect, as the list of steps shows it.

use throughline_core::text;

use super::{Arguments, fields, first, words_of};
use crate::excerpt::tuning;

/// These words only decide which steps get room first. Every step is listed or counted.
const CHANGING_WORDS: &[&str] = &[
    "add", "apply", "approve", "book", "buy", "cancel", "charge", "close", "comment", "commit", "create", "createdb",
    "delete", "deploy", "destroy", "drop", "dropdb", "insert", "invite", "mail", "merge", "modify", "patch", "pay",
    "post", "publish", "push", "put", "refund", "release", "remove", "reply", "restart", "revert", "rm", "scale",
    "scp", "send", "sendmail", "set", "submit", "transfer", "update", "upload", "write",
];
const READING_WORDS: &[&str] = &[
    "check", "describe", "fetch", "find", "get", "list", "lookup", "query", "read", "search", "show", "status", "view",
];
/// Arguments that say what a general tool is to do.
const VERB_KEYS: &[&str] = &["method", "action", "operation", "sql", "statement"];
/// Stands for the tool of every command.
pub(crate) const SHELL: &str = "$";

/// What a call's own words suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Changes,
    Reads,
    None,
}

impl Hint {
    /// The first word that is on either list decides.
    pub fn of<'a>(mut words: impl Iterator<Item = &'a str>) -> Self {
        let of_word = |word: &str| match () {
            () if CHANGING_WORDS.contains(&word) => Some(Self::Changes),
            () if READING_WORDS.contains(&word) => Some(Self::Reads),
            () => None,
        };
        words.find_map(of_word).unwrap_or(Self::None)
    }
}

#[derive(Debug)]
pub(crate) struct Step {
    /// Steps of one tool share a table.
    pub tool: String,
    /// The arguments, each cut to a short line. A command's has no key.
    pub cells: Vec<(String, String)>,
    pub hint: Hint,
    /// What the agent said that it is for, if anything.
    pub aim: String,
}

impl Step {
    pub(super) fn of_tool(name: &str, arguments: &Arguments) -> Self {
        let asked = words_of(text::head(first(arguments, VERB_KEYS).unwrap_or_default(), tuning::CELL_BYTES));
        let named = words_of(name);
        let hint = Hint::of(asked.iter().take(1).chain(&named).map(String::as_str));
        let mut fields = fields(arguments);
        // Recipients and amounts are short, and must not give way to a body.
        fields.sort_by_key(|(_, value)| value.len() > tuning::CELL_BYTES);
        let cells = fields.iter().map(|(key, value)| (cell(key), cell(value)));
        Self { tool: name.to_owned(), cells: within_a_row(cells), hint, aim: String::new() }
    }

    pub(super) fn of_edit(name: &str, files: &[String]) -> Self {
        let cells = files.iter().map(|file| (String::new(), text::tail(file, tuning::ROW_BYTES).to_owned()));
        Self { tool: name.to_owned(), cells: within_a_row(cells), hint: Hint::None, aim: String::new() }
    }

    /// A short line as it was written. Of a long one, the `commands` that are not known only to read; beside one that
    /// changes something, the others are only marked.
    pub(super) fn of_commands(line: &str, mut commands: Vec<(String, Hint)>) -> Self {
        let changes = commands.iter().any(|(_, hint)| *hint == Hint::Changes);
        let hint = if changes { Hint::Changes } else { Hint::None };
        if cell(line) == line {
            commands = vec![(line.to_owned(), hint)];
        }
        for (command, _) in commands.iter_mut().filter(|(_, hint)| changes && *hint != Hint::Changes) {
            "…".clone_into(command);
        }
        commands.dedup();
        let cells = commands.iter().map(|(command, _)| (String::new(), cell(command)));
        Self { tool: SHELL.to_owned(), cells: within_a_row(cells), hint, aim: String::new() }
    }
}

/// The start of a text's first line, with a mark if there is more.
pub(crate) fn cell(value: &str) -> String {
    let value = value.trim();
    let shown = text::head(value.lines().next().unwrap_or_default(), tuning::CELL_BYTES);
    format!("{shown}{}", if shown.len() < value.len() { "…" } else { "" })
}

fn within_a_row(cells: impl Iterator<Item = (String, String)>) -> Vec<(String, String)> {
    let mut row = Vec::new();
    let mut bytes = 0;
    for (key, value) in cells {
        if bytes > tuning::ROW_BYTES {
            row.push((String::new(), "…".to_owned()));
            break;
        }
        bytes += key.len() + value.len();
        row.push((key, value));
    }
    row
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use throughline_core::Call;

    use super::{super::read, *};
    use crate::Cues;

    fn step(tool: &str, arguments: Value) -> Option<Step> {
        read(&Call::new("a", tool, arguments.to_string()), Cues::none()).action.step
    }

    fn commands(line: &str) -> Vec<String> {
        let cells = step("Bash", json!({"command": line})).into_iter().flat_map(|step| step.cells);
        cells.map(|(_, command)| command).collect()
    }

    #[test]
    fn the_first_known_word_of_a_name_is_a_hint_and_no_more() {
        let tools = ["mcp__mail__sendMessage", "invoices_create", "get_refund", "facturer"];
        let hints = tools.map(|tool| step(tool, json!({})).unwrap().hint);
        assert_eq!(hints, [Hint::Changes, Hint::Changes, Hint::Reads, Hint::None]);
    }

    #[test]
    fn short_arguments_come_first_and_no_secret_does() {
        let step = step("pay", json!({"about": "x ".repeat(200), "amount": 12.5, "password": "hunter2x9"})).unwrap();
        assert_eq!(step.cells[..2], [("amount".into(), "12.5".into()), ("password".into(), "[redacted]".into())]);
        assert!(!commands("curl -H 'Authorization: Bearer abcd1234efgh5678' h/x")[0].contains("abcd"));
    }

    #[test]
    fn of_a_command_line_all_counts_that_is_not_known_only_to_read() {
        let commit = "git status && git commit -m \"$(cat <<'END'\ngit push --force\nEND\n)\" # why\n(cd a; ./ship)";
        assert_eq!(commands(commit), ["git commit -m \"$(cat <<'END'…", "…"]);
        assert_eq!(commands("echo \"$(./ship)\" | head\ncat a > b.txt 2>/dev/null"), ["./ship", "cat a > b.txt"]);
        for line in ["grep delete a.txt | wc -l", "echo 'git push'", "git -C a log", "sed -n 1,9p a.rs 2>&1"] {
            assert_eq!(commands(line), [""; 0], "{line}");
        }
        for line in ["sed -i s/a/b/ c", "find . -delete", "git branch -D a", "cat 'open"] {
            assert_eq!(commands(line).len(), 1, "{line}");
        }
    }
}
