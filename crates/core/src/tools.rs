//! The names of tools: our recovery tools, and those that a history loads.

use serde_json::Value;

use crate::Call;

/// Searches the archive.
pub const SEARCH: &str = "history_search";
/// Reads one original.
pub const READ: &str = "history_read";
/// Keeps pins.
pub const PIN: &str = "history_pin";

const PROGRAM: &str = "throughline";
/// The command's name is among this many words after the program's.
const LEADING_WORDS: usize = 5;

/// Which of ours a host's tool is. Hosts put an MCP server's name before its tools, but `browser_history_search` is
/// someone else's.
pub fn named(name: &str) -> Option<&'static str> {
    let is_server = |prefix: &str| {
        prefix.is_empty()
            || prefix.ends_with("__")
            || prefix.ends_with(['.', '/', ':'])
            || prefix.contains("throughline")
    };
    [SEARCH, READ, PIN].into_iter().find(|ours| name.strip_suffix(ours).is_some_and(is_server))
}

/// A tool's name in lower case and without its server's, given that name or a call's line that starts with it.
pub fn short_name(line: &str) -> String {
    let name = line.split_whitespace().next().unwrap_or_default();
    let name = name.rsplit("__").next().unwrap_or(name);
    name.rsplit(['.', '/', ':']).next().unwrap_or(name).to_lowercase()
}

/// Whether the agent speaks to the user through this tool, as with `send_message` or `final_answer`. Its name has a word
/// of speech, and no word that would make it something else, such as `delete_message`.
pub fn is_speech(name: &str) -> bool {
    const SPEECH: &[&str] = &[
        "answer", "completion", "final", "finish", "message", "notify", "reply", "respond", "response", "say", "speak",
        "talk", "tell",
    ];
    const BESIDE: &[&str] =
        &["ask", "attempt", "chat", "mode", "output", "plan", "result", "send", "submit", "the", "to", "user"];
    let mut letters = short_name(name).replace(['_', '-'], "");
    let has_speech = SPEECH.iter().any(|word| letters.contains(word));
    while let Some(word) = SPEECH.iter().chain(BESIDE).find(|word| letters.starts_with(**word)) {
        letters.drain(..word.len());
    }
    has_speech && letters.is_empty()
}

/// Whether a call searches or reads the archive, as a tool or through the shell. Its result repeats the history.
pub fn is_lookup(call: &Call) -> bool {
    if matches!(named(&call.name), Some(SEARCH | READ)) {
        return true;
    }
    if !call.arguments.contains(PROGRAM) {
        return false;
    }
    let arguments = call.arguments_object();
    let command = match arguments.get("command").or(arguments.get("cmd")) {
        Some(Value::Array(words)) => words.last().and_then(Value::as_str),
        command => command.and_then(Value::as_str),
    };
    command.is_some_and(runs_lookup)
}

/// Whether a command line does nothing but look something up, and perhaps filter that.
fn runs_lookup(command: &str) -> bool {
    let mut steps = command.split("&&").flat_map(|step| step.split(['\n', ';'])).map(str::trim);
    steps.all(|step| {
        let mut words = step.split_whitespace().skip_while(|word| word.contains('='));
        match words.next().map(|program| program.rsplit(['/', '\\']).next().unwrap_or(program)) {
            Some(PROGRAM) => words.take(LEADING_WORDS).any(|word| matches!(word, "search" | "read")),
            Some("cd") | None => true,
            Some(_) => false,
        }
    })
}

/// The subject of a directive that loads the tool of this name.
pub fn loaded_subject(name: &str) -> String {
    format!("loaded {name}")
}

/// A list of tools without those that are deferred and not loaded, also within namespaces.
pub fn without_deferred(tools: &Value, is_loaded: &dyn Fn(&str) -> bool) -> Value {
    let Some(list) = tools.as_array() else { return tools.clone() };
    let is_shown = |tool: &&Value| tool["defer_loading"] != true || tool["name"].as_str().is_some_and(is_loaded);
    let shown = |tool: &Value| {
        let mut tool = tool.clone();
        if let Some(members) = tool.get_mut("tools") {
            *members = without_deferred(members, is_loaded);
        }
        tool
    };
    list.iter().filter(is_shown).map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_through_the_shell_is_one_unless_other_work_shares_its_result() {
        let looks = |command| is_lookup(&Call::new("a", "Bash", serde_json::json!({"command": command}).to_string()));
        assert!(looks("throughline search 'port'") && looks("cd a && bin/throughline --home h read 7 | head"));
        assert!(!looks("grep throughline search.md") && !looks("throughline search port && make"));
    }

    #[test]
    fn a_servers_prefix_is_ours_and_a_longer_name_is_not() {
        for name in ["history_read", "mcp__memory__history_read", "memory.history_read", "throughline_history_read"] {
            assert_eq!(named(name), Some(READ), "{name}");
        }
        for name in ["browser_history_search", "git_history_log", "history_reader"] {
            assert_eq!(named(name), None, "{name}");
        }
    }
}
