//! Whether a text holds the evidence for a question. No model is involved.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use throughline_core::{Item, Message};

/// How many characters may lie between an answer and the far end of its cue.
const CUE_REACH: usize = 300;

/// One question of an exam.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Question {
    pub question: String,
    /// A short verbatim span of the history.
    pub answer: String,
    /// Words that stand near the answer and tie it to the question.
    pub cues: Vec<String>,
    /// Where the answer stands: one of [`KINDS`].
    pub kind: String,
    /// One of [`WORDINGS`].
    #[serde(default)]
    pub wording: String,
}

pub const KINDS: [&str; 4] = ["user", "assistant", "action", "tool"];
pub const WORDINGS: [&str; 2] = ["plain", "paraphrase"];

/// Text in the form that is compared: lower case, single spaces, and no quotes, emphasis marks or escapes.
pub struct Normal(String);

impl Normal {
    pub fn new(text: &str) -> Self {
        static RULES: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
            [(r"\\[nt]", " "), (r#"[`*"'\\]+"#, ""), (r"\s{2,}|[^\S ]", " ")]
                .map(|(pattern, with)| (Regex::new(pattern).expect("the pattern is valid"), with))
        });
        let apply = |text: String, (pattern, with): &(Regex, &str)| pattern.replace_all(&text, *with).into_owned();
        Self(RULES.iter().fold(text.to_lowercase(), apply).trim().to_owned())
    }

    pub fn of(messages: &[Message]) -> Self {
        Self::new(&visible_text(messages))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn answers(&self, question: &Question) -> bool {
        self.holds(&question.answer, &question.cues)
    }

    /// Whether `answer` stands here as whole words, with one of the cues nearby.
    pub fn holds(&self, answer: &str, cues: &[String]) -> bool {
        let text = self.as_str();
        let answer = Self::new(answer).0;
        let cues: Vec<Self> = cues.iter().map(|cue| Self::new(cue)).collect();
        let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        memchr::memmem::find_iter(text.as_bytes(), &answer).any(|start| {
            let before = &text[..start];
            let after = &text[start + answer.len()..];
            if (answer.starts_with(char::is_alphanumeric) && before.ends_with(in_word))
                || (answer.ends_with(char::is_alphanumeric) && after.starts_with(in_word))
            {
                return false;
            }
            let left: usize = before.chars().rev().take(CUE_REACH).map(char::len_utf8).sum();
            let right: usize = after.chars().take(CUE_REACH).map(char::len_utf8).sum();
            let nearby = &text[start - left..start + answer.len() + right];
            cues.iter().any(|cue| nearby.contains(cue.as_str()))
        })
    }
}

pub fn contains(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// What a model reads in these messages.
pub fn visible_text(messages: &[Message]) -> String {
    let mut text = String::new();
    for item in messages.iter().flat_map(Message::items) {
        match item {
            Item::Text(block) => text += &block.text,
            Item::Reasoning(reasoning) => text += &reasoning.text,
            Item::Result(result) => text += &result.text,
            Item::Call(call) => text.extend([&call.name, " ", &call.arguments]),
            _ => continue,
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, answer: &str) -> bool {
        Normal::new(text).holds(answer, &["Staging".into()])
    }

    #[test]
    fn case_quotes_escapes_and_spacing_do_not_matter() {
        assert_eq!(Normal::new(" The **`Port`**\\n\t is \"80\" ").as_str(), "the port is 80");
        assert!(holds("staging:\n  PORT   `8443`", "port 8443"));
    }

    #[test]
    fn an_answer_counts_only_as_whole_words() {
        assert!(!holds("staging is on 84430 or x_8443", "8443"));
        assert!(holds("staging is on 84430 or :8443.", "8443"));
        assert!(holds("staging takes x--force", "--force"));
    }

    #[test]
    fn the_cue_must_be_within_300_characters_not_bytes() {
        let apart = |gap: usize| format!("staging {} 8443", "é".repeat(gap));
        assert!(holds(&apart(291), "8443"));
        assert!(!holds(&apart(292), "8443"));
    }
}
