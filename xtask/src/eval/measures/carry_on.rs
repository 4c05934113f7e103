//! Whether the agent could go on from a cut: what it needs there, the lines of its next edit, and its next values.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::Result;
use regex::Regex;
use serde_json::Value;
use throughline_core::{Item, Message, O200k, TokenCounter, Transcript};

use super::{
    Design,
    next_use::{NEXT_CALLS, cut_at},
};
use crate::eval::{
    evidence::{Normal, contains, visible_text},
    record::{Measure, Row},
    subject::Subject,
    trial::{CANNOT_FIT, Contender, Trial, cannot_fit, chat},
};

const EDITS: usize = 10;
const SHORTEST_LINE: usize = 12;
const OLD_TEXT_KEYS: [&str; 3] = ["old_string", "oldText", "old_str"];
const CUTS: [f64; 4] = [0.4, 0.55, 0.7, 0.85];
const SHORTEST_VALUE: usize = 5;
/// A short history gets a third of its size and at least this, so that it is compacted too.
const SMALLEST_BUDGET: usize = 800;

/// The arms, each with its row.
struct Arms(Vec<(Contender, Row)>);

impl Arms {
    fn new(subject: &Subject, design: &Design) -> Self {
        let with_row = |contender: Contender| (contender, Row::new(Measure::CarryOn, contender.arm(), &subject.name));
        Self(design.contenders(&[design.budget]).into_iter().map(with_row).collect())
    }

    /// Scores each arm's context for a history, within `most` tokens. A history that fits is its own context.
    async fn score(
        &mut self,
        trial: &Trial,
        history: &Transcript,
        most: usize,
        score: impl Fn(&[Message], &mut Row),
    ) -> Result<()> {
        for (contender, row) in self.0.iter_mut().filter(|(_, row)| row.invalid.is_none()) {
            let contender = Contender { budget: Some(contender.size().min(most)), ..*contender };
            match trial.prepare(Trial::request(history.clone(), contender.settings())).await {
                Ok(prepared) => score(&prepared.messages, row),
                Err(error) if cannot_fit(&error) => row.invalidate(CANNOT_FIT),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn rows(self) -> Vec<Row> {
        self.0.into_iter().map(|(_, row)| row).filter(|row| row.invalid.is_some() || !row.figures.is_empty()).collect()
    }
}

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let mut arms = Arms::new(subject, design);
    for (before, exam) in &subject.hand_overs {
        let sit = |context: &[Message], row: &mut Row| {
            let view = Normal::of(context);
            exam.iter().for_each(|question| row.count("hand-over", view.answers(question)));
        };
        arms.score(&Trial::new(), before, usize::MAX, sit).await?;
    }
    next_edit(&subject.bare_chat(), &mut arms).await?;
    next_value(subject, "next value", &mut arms).await?;
    Ok(arms.rows())
}

pub async fn in_support(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let mut arms = Arms::new(subject, design);
    next_value(subject, "next value in support", &mut arms).await?;
    Ok(arms.rows())
}

async fn next_edit(history: &[Message], arms: &mut Arms) -> Result<()> {
    let trial = Trial::new();
    let edits: Vec<_> =
        (history.len() / 3..history.len()).filter(|&at| !replaced_lines(&history[at]).is_empty()).collect();
    let mut before = String::new();
    let mut read = 0;
    for &at in edits.iter().step_by((edits.len() / EDITS).max(1)).take(EDITS) {
        before.extend([" ", plain_text(&history[std::mem::replace(&mut read, at)..at]).as_str()]);
        let mut lines = replaced_lines(&history[at]);
        lines.retain(|line| contains(&before, line));
        let score = |context: &[Message], row: &mut Row| {
            let view = plain_text(context);
            row.count("next edit", lines.iter().all(|line| contains(view.as_str(), line)));
        };
        if !lines.is_empty() {
            arms.score(&trial, &chat(history[..at].to_vec()), usize::MAX, score).await?;
        }
    }
    Ok(())
}

async fn next_value(subject: &Subject, figure: &str, arms: &mut Arms) -> Result<()> {
    let trial = Trial::new();
    let history = subject.bare_chat();
    // A log's host gives its instructions anew, and a request has its own.
    let instructions =
        if subject.transcript.host.is_some() { &[] } else { &subject.transcript.preamble.instructions[..] };
    let size = |messages: &[Message]| O200k.count(&visible_text(messages));
    for cut in CUTS.into_iter().filter_map(|share| cut_at(&history, share)) {
        let needed = needed_values(instructions, &history, cut);
        if needed.is_empty() {
            continue;
        }
        let score = |context: &[Message], row: &mut Row| {
            let view = plain_text(context);
            let shown = needed.iter().filter(|value| contains(view.as_str(), value)).count();
            row.add(figure, shown as f64 / needed.len() as f64);
        };
        let mut before = chat(history[..cut].to_vec());
        before.preamble.instructions = instructions.to_vec();
        let most = size(instructions) + SMALLEST_BUDGET.max(size(&history[..cut]) / 3);
        arms.score(&trial, &before, most, score).await?;
    }
    Ok(())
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
fn plain_text(messages: &[Message]) -> Normal {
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
