//! What an agent's next steps took from its past. The history itself says, so this needs no labels.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use throughline_core::{Item, Message, Role};

use crate::evidence::{Normal, contains};

const NEXT_CALLS: usize = 20;
const EDITS: usize = 10;
const SHORTEST_LINE: usize = 12;
const OLD_TEXT_KEYS: [&str; 3] = ["old_string", "oldText", "old_str"];
const SHORTEST_VALUE: usize = 5;

/// Text from before a cut that the agent needed after it.
#[derive(Debug)]
pub struct Need {
    /// How many messages come before the cut.
    pub cut: usize,
    texts: Vec<String>,
}

impl Need {
    /// For up to ten edits in the later two thirds: the lines that each replaces, and that the agent had seen.
    pub fn of_edits(history: &[Message]) -> Vec<Self> {
        let edits: Vec<_> =
            (history.len() / 3..history.len()).filter(|&at| !replaced_lines(&history[at]).is_empty()).collect();
        let mut before = String::new();
        let mut read = 0;
        let mut needs = Vec::new();
        for &cut in edits.iter().step_by((edits.len() / EDITS).max(1)).take(EDITS) {
            before.extend([" ", plain_text(&history[read..cut]).as_str()]);
            read = cut;
            let mut texts = replaced_lines(&history[cut]);
            texts.retain(|line| contains(&before, line));
            if !texts.is_empty() {
                needs.push(Self { cut, texts });
            }
        }
        needs
    }

    /// The values of the calls after a cut, if they take any from before it.
    pub fn of_values(instructions: &[Message], history: &[Message], cut: usize) -> Option<Self> {
        let texts = Vec::from_iter(needed_values(instructions, history, cut));
        (!texts.is_empty()).then_some(Self { cut, texts })
    }

    pub fn share_in(&self, view: &Normal) -> f64 {
        self.texts.iter().filter(|text| contains(view.as_str(), text)).count() as f64 / self.texts.len() as f64
    }

    pub fn is_wholly_in(&self, view: &Normal) -> bool {
        self.texts.iter().all(|text| contains(view.as_str(), text))
    }
}

/// The first place from this share of the messages on that parts no result from its call.
pub fn cut_at(history: &[Message], share: f64) -> Option<usize> {
    ((history.len() as f64 * share) as usize..history.len()).find(|&at| history[at].role() != Role::Tool)
}

/// The values in the next calls' arguments that came from before the cut, and that nothing else shows.
fn needed_values(instructions: &[Message], history: &[Message], cut: usize) -> BTreeSet<String> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"[\w./@-]*(?:\w[/_.@]\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{4})[\w./@-]*";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let before = plain_text(&history[..cut]);
    let mut since = plain_text(instructions).as_str().to_owned();
    let mut needed = BTreeSet::new();
    let mut calls = 0;
    for message in &history[cut..] {
        for text in argument_values(message) {
            let typed = VALUE.find_iter(&text).map(|found| found.as_str().trim_matches(['.', '/', '-']));
            let values = typed.filter(|value| value.chars().count() >= SHORTEST_VALUE).map(str::to_lowercase);
            needed.extend(values.filter(|value| !contains(&since, value) && contains(before.as_str(), value)));
        }
        since.extend([" ", plain_text(std::slice::from_ref(message)).as_str()]);
        calls += message.calls().count();
        if calls >= NEXT_CALLS {
            break;
        }
    }
    needed
}

/// The lines that a message's edits replace, or name as their context.
fn replaced_lines(message: &Message) -> Vec<String> {
    let mut lines = Vec::new();
    for call in message.calls() {
        let arguments = Value::from(call.arguments_object());
        let edits = [&arguments].into_iter().chain(arguments["edits"].as_array().into_iter().flatten());
        let old_texts = edits.flat_map(|edit| OLD_TEXT_KEYS.map(|key| edit[key].as_str().unwrap_or_default()));
        lines.extend(old_texts.flat_map(str::lines).map(Normal::new));
    }
    for patch in argument_values(message).iter().filter(|text| text.contains("*** Update File:")) {
        let of_patch = patch.lines().flat_map(|line| line.split("\\n"));
        lines.extend(of_patch.filter_map(|line| line.strip_prefix([' ', '-'])).map(Normal::new));
    }
    lines.iter().map(|line| line.as_str().to_owned()).filter(|line| line.chars().count() >= SHORTEST_LINE).collect()
}

/// The strings and numbers in a message's calls, without their keys.
fn argument_values(message: &Message) -> Vec<String> {
    let mut waiting: Vec<Value> = message.calls().map(|call| call.arguments_object().into()).collect();
    let mut values = Vec::new();
    while let Some(value) = waiting.pop() {
        match value {
            Value::Object(fields) => waiting.extend(fields.into_values()),
            Value::Array(items) => waiting.extend(items),
            Value::String(text) => values.push(text),
            Value::Null => {}
            other => values.push(other.to_string()),
        }
    }
    values
}

/// What a model reads, without the escapes that JSON adds.
pub fn plain_text(messages: &[Message]) -> Normal {
    let mut parts = Vec::new();
    for message in messages {
        parts.extend(message.items().iter().filter_map(|item| match item {
            Item::Text(text) => Some(text.text.clone()),
            Item::Reasoning(reasoning) => Some(reasoning.text.clone()),
            Item::Result(result) => Some(result.text.clone()),
            _ => None,
        }));
        parts.extend(argument_values(message));
    }
    Normal::new(&parts.join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use throughline_core::{Call, Format, Role, ToolResult};

    use super::*;

    fn call(arguments: Value) -> Message {
        Message::new(
            Format::Chat,
            "{}",
            Role::Assistant,
            vec![Item::Call(Call::new("a", "run", arguments.to_string()))],
        )
    }

    fn result(text: &str) -> Message {
        Message::new(Format::Chat, "{}", Role::Tool, vec![Item::Result(ToolResult::new("a", text))])
    }

    #[test]
    fn an_edit_needs_its_longer_old_lines_and_a_patch_its_context_too() {
        let edit = call(json!({"old_string": "let total = 0;\n}", "new_string": "let total = 10;"}));
        assert_eq!(replaced_lines(&edit), ["let total = 0;"]);
        let patch =
            call(json!({"input": "*** Update File: a\n fn add_item() {\n-    count += 2;;\n+    count += 1;;"}));
        assert_eq!(replaced_lines(&patch), ["fn add_item() {", "count += 2;;"]);
    }

    #[test]
    fn only_older_values_are_needed_and_never_a_key() {
        let history = [
            result("order_id: ORD-7741, ORD-7742"),
            call(json!({"order_id": "ORD-7741", "note": "ORD-9999"})),
            result("see ORD-7742"),
            call(json!({"order_id": "ORD-7742"})),
        ];
        assert_eq!(Vec::from_iter(needed_values(&[], &history, 1)), ["ord-7741"]);
    }
}
