//! The share of older identifiers, typed in the agent's next calls, that are still in view. It needs no labels.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use throughline_core::Message;
use throughline_core::Result;

use super::{
    Design,
    needs::{NEXT_CALLS, cut_at},
};
use crate::{
    evidence::{contains, visible_text},
    record::{Measure, Row},
    subject::Subject,
    trial::{NEVER_FIRED, Trial, chat},
};

const CUTS: [f64; 3] = [0.5, 0.7, 0.9];
const SHORTEST_NAME: usize = 8;

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let history = subject.bare_chat();
    let trial = Trial::new();
    let contenders = design.contenders(&design.budgets);
    let mut rows: Vec<_> = contenders.iter().map(|it| Row::new(Measure::NextUse, it.arm(), &subject.name)).collect();
    let mut failures = vec![None; rows.len()];
    for cut in CUTS.into_iter().filter_map(|share| cut_at(&history, share)) {
        let Some(needs) = Needs::at(&history, cut) else { continue };
        for ((contender, row), failure) in contenders.iter().zip(&mut rows).zip(&mut failures) {
            let mut attempt = row.clone();
            match trial.compact(chat(history[..cut].to_vec()), contender, &mut attempt).await? {
                Some(context) => {
                    attempt.add("next use", needs.share_in(&visible_text(&context)));
                    *row = attempt;
                }
                // An early cut may fit the budget as it is, and then only the later ones count.
                None if attempt.invalid.as_deref() == Some(NEVER_FIRED) => {
                    *failure = failure.take().or(attempt.invalid)
                }
                None => *failure = attempt.invalid,
            }
        }
    }
    for (row, failure) in rows.iter_mut().zip(failures) {
        if let Some(reason) = failure.filter(|reason| reason != NEVER_FIRED || row.figures.is_empty()) {
            row.invalidate(reason);
        }
    }
    rows.retain(|row| row.invalid.is_some() || !row.figures.is_empty());
    Ok(rows)
}

/// The identifiers that the calls after a cut take from before it.
#[derive(Debug)]
pub struct Needs(BTreeSet<String>);

impl Needs {
    /// `None` if there are none. A name that the agent has seen again since the cut is not needed.
    pub fn at(history: &[Message], cut: usize) -> Option<Self> {
        let mut since = String::new();
        let mut unseen = BTreeSet::new();
        let mut calls = 0;
        for message in &history[cut..] {
            let typed = message.calls().flat_map(|call| identifiers(&call.arguments));
            unseen.extend(typed.filter(|name| !contains(&since, name)));
            since += &visible_text(std::slice::from_ref(message));
            calls += message.calls().count();
            if calls >= NEXT_CALLS {
                break;
            }
        }
        let before = visible_text(&history[..cut]);
        unseen.retain(|name| contains(&before, name));
        (!unseen.is_empty()).then_some(Self(unseen))
    }

    pub fn share_in(&self, view: &str) -> f64 {
        self.0.iter().filter(|name| contains(view, name)).count() as f64 / self.0.len() as f64
    }
}

/// Paths, dotted, snake-case and camel-case names, and hashes.
fn identifiers(arguments: &str) -> Vec<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\w./-]*(?:\w[/_.]\w|[a-z][A-Z])[\w./-]*|\b[0-9a-f]{7,40}\b").expect("the pattern is valid")
    });
    let text = arguments.replace("\\n", " ").replace("\\t", " ");
    let long = NAME.find_iter(&text).map(|found| found.as_str()).filter(|name| name.chars().count() >= SHORTEST_NAME);
    long.map(|name| name.trim_matches(['.', '/', '-']).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use throughline_core::{Call, Format, Item, Role, ToolResult};

    use super::*;

    fn exchange(arguments: &str, output: &str) -> [Message; 2] {
        let call = Call::new("a", "run", arguments);
        let result = ToolResult::new("a", output);
        [(Role::Assistant, Item::Call(call)), (Role::Tool, Item::Result(result))]
            .map(|(role, item)| Message::new(Format::Chat, "{}", role, vec![item]))
    }

    #[test]
    fn identifiers_are_long_names_with_a_joint_or_hashes() {
        let found = identifiers(r"cat ./src/app.rs\nparseHeader a.rs something 1a2b3c4d");
        assert_eq!(found, ["src/app.rs", "parseHeader", "1a2b3c4d"]);
    }

    #[test]
    fn only_older_names_that_were_not_seen_again_are_needed() {
        let history = [
            exchange("ls", "src/first.rs src/second.rs src/third.rs"),
            exchange("cat src/first.rs src/brand_new.rs", "see src/second.rs"),
            exchange("cat src/second.rs src/third.rs", ""),
        ];
        let needs = Needs::at(history.as_flattened(), 2).unwrap();
        assert_eq!(Vec::from_iter(&needs.0), ["src/first.rs", "src/third.rs"]);
        assert_eq!(needs.share_in("only src/third.rs"), 0.5);
    }

    #[test]
    fn the_twenty_first_call_is_too_late() {
        let history = |idle: usize| {
            let mut history = vec![exchange("ls", "src/first.rs"); 1 + idle];
            history[1..].fill(exchange("pwd", ""));
            history.push(exchange("cat src/first.rs", ""));
            history.concat()
        };
        assert!(Needs::at(&history(19), 2).is_some());
        assert!(Needs::at(&history(20), 2).is_none());
    }
}
