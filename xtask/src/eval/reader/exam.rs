//! A model's exam on the part of a history that compaction folds.

use anyhow::Result;
use throughline_core::text;

use super::roles::{Roles, transcribe};
use crate::eval::{evidence::Normal, subject::Subject};

/// No arm's tail is longer. A fixed region keeps the exam the same, whichever arms run.
const TAIL_TOKENS: usize = 50_000;
const BYTES_PER_TOKEN: usize = 4;

pub struct Item {
    pub question: String,
    pub answer: String,
}

/// Up to `count` questions, from passages spread evenly over the messages before the tail.
pub async fn write(subject: &Subject, count: usize, passage_tokens: usize, roles: &Roles) -> Result<Vec<Item>> {
    let mut left = subject.tokens() - TAIL_TOKENS.min(subject.tokens() / 2);
    let folded =
        subject.sizes.iter().take_while(|&&size| left.checked_sub(size).map(|rest| left = rest).is_some()).count();
    let count = count.min(folded);
    let mut exam = Vec::new();
    for at in 0..count {
        let stretch = transcribe(&subject.chat[at * folded / count..(at + 1) * folded / count]);
        let passage = text::head(&stretch, passage_tokens.saturating_mul(BYTES_PER_TOKEN));
        exam.extend(item(&roles.examine(passage).await?, passage));
    }
    Ok(exam)
}

/// A question counts only if its answer stands in the passage, and not in the question.
fn item(reply: &str, passage: &str) -> Option<Item> {
    let field = |name| reply.lines().find_map(|line| line.trim_start_matches(['*', ' ']).strip_prefix(name));
    let [question, answer] = [field("Q:")?, field("A:")?].map(|text| text.trim_matches(['*', ' ']).to_owned());
    let gold = Normal::new(answer.trim_end_matches('.'));
    let holds = |text: &str| Normal::new(text).as_str().contains(gold.as_str());
    (holds(passage) && !holds(&question)).then_some(Item { question, answer })
}
