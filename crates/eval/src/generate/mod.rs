//! Seeded histories with exams, for a clone that has no corpus and for benchmarks.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

mod coding;
mod conversation;

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::{Codec, Format, Message, O200k, Provenance, TokenCounter};
use throughline_formats::Formats;

use super::{
    evidence::{Question, WORDINGS},
    subject::Subject,
    trial::chat,
};

const QUESTIONS: usize = 32;
/// The first message's time, in seconds since 1970.
const START: u64 = 1_750_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Genre {
    /// An agent that reads, edits, tests and commits.
    Coding,
    /// A person who plans events with an assistant, without tools.
    Conversation,
}

/// A valid Chat Completions history of at least `tokens`, and at most one episode more. A seed always gives the same.
pub fn generate(genre: Genre, tokens: usize, seed: u64) -> Subject {
    let mut script =
        Script { random: Rng::with_seed(seed), messages: Vec::new(), tokens: 0, time: START, facts: Vec::new() };
    let (name, episode): (_, fn(&mut Script, usize)) = match genre {
        Genre::Coding => ("coding", coding::episode),
        Genre::Conversation => ("conversation", conversation::episode),
    };
    for number in 0.. {
        episode(&mut script, number);
        if script.tokens >= tokens {
            break;
        }
    }
    let Script { mut random, messages, mut facts, .. } = script;
    let mut exam = Vec::new();
    while exam.len() < QUESTIONS && !facts.is_empty() {
        let Fact { kind, questions, answer, cue } = facts.swap_remove(random.u32(..facts.len() as u32) as usize);
        let question = questions[exam.len() % 2].clone();
        let wording = WORDINGS[exam.len() % 2].into();
        exam.push(Question { question, answer, cues: vec![cue], kind: kind.into(), wording });
    }
    Subject::with_exam(format!("generated-{name}-{seed}"), chat(messages), exam)
}

/// One of `choices`, the same on every platform.
pub fn pick<'a, T>(random: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[random.u32(..choices.len() as u32) as usize]
}

/// Something that an exam can ask, in plain words or paraphrased.
struct Fact {
    kind: &'static str,
    questions: [String; 2],
    answer: String,
    cue: String,
}

/// A history that is being written.
struct Script {
    random: Rng,
    messages: Vec<Message>,
    tokens: usize,
    time: u64,
    facts: Vec<Fact>,
}

impl Script {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        pick::<&str>(&mut self.random, choices)
    }

    fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| self.random.digit(16)).collect()
    }

    fn lines(&mut self, count: std::ops::Range<u32>, mut line: impl FnMut(&mut Self, u32) -> String) -> String {
        (1..=self.random.u32(count)).map(|number| line(self, number)).collect::<Vec<_>>().join("\n")
    }

    fn push(&mut self, seconds: u64, message: &Value) {
        let mut provenance = Provenance::default();
        self.time += self.random.u64(1..=seconds);
        provenance.time = Some(self.time);
        let message = Formats.parse(Format::Chat, &message.to_string()).expect("generated messages are well formed");
        self.tokens += O200k.message(&message);
        self.messages.push(message.with_provenance(provenance));
    }

    fn user(&mut self, text: &str) {
        self.push(400, &json!({"role": "user", "content": text}));
    }

    fn assistant(&mut self, text: &str) {
        self.push(20, &json!({"role": "assistant", "content": text}));
    }

    fn call(&mut self, remark: &str, tool: &str, arguments: &Value, output: &str) {
        let id = format!("call_{}", self.messages.len());
        let call =
            json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
        let content = (!remark.is_empty()).then_some(remark);
        self.push(20, &json!({"role": "assistant", "content": content, "tool_calls": [call]}));
        self.push(10, &json!({"role": "tool", "tool_call_id": id, "content": output}));
    }

    fn fact(&mut self, kind: &'static str, answer: impl ToString, cue: &str, questions: [String; 2]) {
        self.facts.push(Fact { kind, questions, answer: answer.to_string(), cue: cue.to_owned() });
    }
}

/// The `number`th pair from two lists of lengths without a common factor, so that none repeats before all are used.
fn pair<A: Copy, B: Copy>(first: &[A], second: &[B], number: usize) -> (A, B) {
    (first[number % first.len()], second[number % second.len()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Normal;

    #[test]
    fn histories_are_valid_of_the_size_asked_and_hold_their_own_answers() {
        for genre in [Genre::Coding, Genre::Conversation] {
            let subject = generate(genre, 50_000, 7);
            assert!((50_000..62_000).contains(&subject.tokens()), "{}", subject.tokens());
            assert!(throughline_formats::check(&subject.transcript).is_empty());
            assert_eq!(subject.exam.len(), QUESTIONS);
            let whole = Normal::of(&subject.chat);
            for question in &subject.exam {
                assert!(whole.answers(question) && !question.question.contains(&question.answer), "{question:?}");
            }
        }
    }

    #[test]
    fn a_seed_fixes_the_history() {
        let history = |seed| generate(Genre::Coding, 5_000, seed).chat;
        assert!(history(1) == history(1) && history(1) != history(2));
    }
}
