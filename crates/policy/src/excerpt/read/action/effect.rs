//! Whether a call does something that must not be done twice: it sends, pays, pushes, creates or deletes.

use serde_json::Value;
use throughline_core::text;

use super::{Arguments, first, flatten, safe, words_of};

/// The first word of a name that is in one of these two lists decides.
const CHANGING_VERBS: &[&str] = &[
    "accept", "add", "append", "approve", "archive", "assign", "ban", "book", "buy", "cancel", "charge", "close",
    "comment", "complete", "confirm", "copy", "create", "decline", "delete", "deploy", "destroy", "disable", "drop",
    "edit", "enable", "exchange", "forward", "grant", "insert", "invite", "mark", "merge", "modify", "move", "notify",
    "pay", "place", "post", "publish", "purchase", "push", "put", "refund", "register", "reject", "remove", "rename",
    "reopen", "reply", "reschedule", "reserve", "reset", "restart", "return", "revoke", "save", "schedule", "sell",
    "send", "set", "share", "sign", "submit", "subscribe", "transfer", "trash", "unsubscribe", "update", "upload",
    "upsert", "withdraw", "write",
];
const LOOKING_VERBS: &[&str] = &[
    "calculate", "check", "count", "describe", "download", "fetch", "find", "get", "help", "list", "logs", "lookup",
    "preview", "query", "read", "retrieve", "search", "show", "status", "validate", "view",
];
/// A tool about one of these changes only the agent's own notes, as Claude Code's `Task…` tools do.
const OWN_SUBJECTS: &[&str] = &["plan", "todo", "todos", "stdin", "agent"];
/// Arguments that say what a general tool is to do.
const VERB_KEYS: &[&str] = &["method", "action", "operation", "sql", "statement"];
/// Programs that change only the project's files or what is installed, unless they publish.
const LOCAL_PROGRAMS: &[&str] = &[
    "apt", "apt-get", "brew", "bun", "bundle", "cargo", "cat", "cp", "echo", "find", "gem", "go", "grep", "ls", "man",
    "mkdir", "mv", "npm", "pip", "pip3", "pnpm", "poetry", "printf", "pytest", "rg", "sed", "set", "uv", "which",
    "yarn",
];
const SENDING_PROGRAMS: &[&str] = &["mail", "mailx", "sendmail", "scp", "dropdb", "createdb"];
const SENDING_FLAGS: &[&str] = &["-d", "--data", "--data-raw", "--data-binary", "--json", "-F", "--form", "-T"];
const VALUE_BYTES: usize = 60;
/// A line ends after the part that passes this length. The start of a command says more than that of a tool's arguments.
const TOOL_LINE_BYTES: usize = 200;
const COMMAND_LINE_BYTES: usize = 70;

/// The call in a line, if the tool has an outside effect. `words` are those of its name.
pub(super) fn of_tool(name: &str, words: &[String], arguments: &Arguments) -> Option<String> {
    if name.starts_with("Task") || words.iter().any(|word| OWN_SUBJECTS.contains(&word.as_str())) {
        return None;
    }
    let asked = first(arguments, VERB_KEYS).or(first(arguments, &["query"]).filter(|query| is_sql_change(query)));
    let asked = words_of(text::head(asked.unwrap_or_default().trim_start(), VALUE_BYTES));
    let is_patch = asked.first().is_some_and(|word| word == "patch");
    if !is_patch && !changes(asked.iter().take(2).chain(words).map(String::as_str)) {
        return None;
    }
    let mut fields = Vec::new();
    for (key, value) in arguments.iter().filter(|(_, value)| !matches!(value, Value::Null)) {
        flatten(key, value, &mut |_, line| fields.push(safe(line).replacen(": ", "=", 1)));
    }
    // Recipients and amounts are short, and must not give way to a body.
    fields.sort_by_key(|field| field.len() > VALUE_BYTES);
    Some(line(std::iter::once(name).chain(fields.iter().map(String::as_str)), TOOL_LINE_BYTES))
}

/// The command in a line, if it has an outside effect.
pub(super) fn of_command(words: &[&str]) -> Option<String> {
    let is_method = |word: &&str| ["POST", "PUT", "PATCH", "DELETE"].contains(&word.trim_start_matches("-X"));
    let is_scratch = |word: &&str| word.starts_with(['-', '$']) || word.contains("/tmp/") || word.contains('>');
    let has_effect = match words {
        _ if words.iter().any(|word| matches!(*word, "--dry-run" | "--help")) => false,
        ["git", "push" | "commit" | "merge" | "revert", ..] | ["git", "branch", "-d" | "-D", ..] => true,
        ["git", "tag", name, ..] => !name.starts_with('-') || *name == "-a",
        ["git", ..] => false,
        ["rm", rest @ ..] => !rest.iter().all(is_scratch),
        ["curl", rest @ ..] => rest.iter().any(|word| is_method(word) || SENDING_FLAGS.contains(word)),
        ["http" | "https", rest @ ..] | ["gh", "api", rest @ ..] => rest.iter().any(is_method),
        ["psql" | "mysql" | "sqlite3", rest @ ..] => rest.iter().any(|word| is_sql_change(word)),
        ["kubectl" | "terraform" | "helm", "apply" | "install" | "upgrade" | "scale", ..] => true,
        [program, ..] if SENDING_PROGRAMS.contains(program) => true,
        [program, rest @ ..] if LOCAL_PROGRAMS.contains(program) => {
            rest.iter().take(2).any(|word| matches!(*word, "publish" | "deploy"))
                && !matches!(*program, "echo" | "grep" | "rg" | "ls" | "cat" | "find" | "printf")
        }
        [_, rest @ ..] => changes(rest.iter().take(3).take_while(|word| !word.starts_with('-')).copied()),
        [] => false,
    };
    // A secret is known by the word before it, so it goes before any word is cut.
    has_effect.then(|| {
        let safe_words = safe(&words.join("\u{1f} "));
        line(
            safe_words.split("\u{1f} ").filter(|word| !word.starts_with("$(cat") && !word.starts_with("2>")),
            COMMAND_LINE_BYTES,
        )
    })
}

fn changes<'a>(mut words: impl Iterator<Item = &'a str>) -> bool {
    let verb = words.find(|word| CHANGING_VERBS.contains(word) || LOOKING_VERBS.contains(word));
    verb.is_some_and(|verb| CHANGING_VERBS.contains(&verb))
}

fn is_sql_change(text: &str) -> bool {
    let start = text::head(text.trim_start(), VALUE_BYTES * 2).to_ascii_lowercase();
    let starts = ["insert into ", "delete from ", "drop table ", "create table ", "alter table ", "truncate table "];
    starts.iter().any(|known| start.starts_with(known)) || (start.starts_with("update ") && start.contains(" set "))
}

/// The parts on one line, each of them short.
fn line<'a>(parts: impl Iterator<Item = &'a str>, most_bytes: usize) -> String {
    let mut line = String::new();
    for part in parts {
        if line.len() > most_bytes {
            return line + "…";
        }
        let shown = text::head(part.lines().next().unwrap_or_default(), VALUE_BYTES * 3 / 2);
        line.extend([shown, if shown.len() < part.len() { "… " } else { " " }]);
    }
    line.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use throughline_core::Call;

    use super::super::read;

    fn effect(tool: &str, arguments: serde_json::Value) -> Option<String> {
        read(&Call::new("a", tool, arguments.to_string())).action.effect
    }

    #[test]
    fn the_first_verb_of_a_name_decides() {
        let tools = ["mcp__mail__sendMessage", "invoices_create", "get_refund", "list_post_comments", "update_plan"];
        assert_eq!(tools.map(|tool| effect(tool, json!({})).is_some()), [true, true, false, false, false]);
        assert!(
            effect("http", json!({"method": "POST"})).is_some() && effect("http", json!({"method": "GET"})).is_none()
        );
    }

    #[test]
    fn a_line_has_the_short_arguments_first_and_no_secret() {
        let line = effect("pay", json!({"about": "x ".repeat(200), "amount": 12.5, "password": "hunter2x9"})).unwrap();
        assert!(line.starts_with("pay amount=12.5 password=[redacted] about=x x"), "{line}");
    }

    #[test]
    fn of_a_command_line_only_the_steps_with_an_effect_count() {
        let of = |command: &str| effect("Bash", json!({"command": command}));
        let commit = "git add . && git commit -m \"$(cat <<'END'\ngit push --force\nEND\n)\" && git push origin fix";
        assert_eq!(of(commit).as_deref(), Some("$ git commit -m; git push origin fix"));
        let harmless = ["git status", "grep delete a.txt", "echo 'git push'", "npm publish --dry-run", "gh pr view 3"];
        assert_eq!(harmless.map(of), [None, None, None, None, None]);
        assert_eq!(
            of("curl -X POST -H 'Authorization: Bearer abcd1234efgh5678' h/x").map(|line| line.contains("abcd")),
            Some(false)
        );
    }
}
