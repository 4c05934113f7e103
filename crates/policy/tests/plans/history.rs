//! Small histories, and what a model would see of their plans.

use serde_json::{Value, json};
use throughline_core::{
    Call, Edit, Format, Item, Message, O200k, Original, Reference, Role, Text, TokenCounter, ToolResult, rounds,
};
use throughline_policy::{Brief, Part, Plan, Policy};

pub const POLICIES: [Policy; 3] = [Policy::Excerpt, Policy::Mask, Policy::Tail];

#[derive(Clone, Debug, Default)]
pub struct History(pub Vec<Original>);

impl History {
    pub fn push(mut self, role: Role, items: Vec<Item>) -> Self {
        let message = Message::new(Format::Responses, format!("{role:?} {items:?}"), role, items);
        let tokens = O200k.message(&message);
        self.0.push(Original::new(Reference(self.0.len() as u64 + 1), message, tokens));
        self
    }

    /// Goes on with the messages of another history.
    pub fn then(self, later: Self) -> Self {
        later.0.iter().fold(self, |history, next| history.push(next.message.role(), next.message.items().to_vec()))
    }

    pub fn user(self, words: &str) -> Self {
        self.push(Role::User, vec![text(words)])
    }

    pub fn says(self, words: &str) -> Self {
        self.push(Role::Assistant, vec![text(words)])
    }

    /// A call that has no result yet.
    pub fn calls(self, id: &str, tool: &str, arguments: &Value) -> Self {
        self.push(Role::Assistant, vec![Item::Call(Call::new(id, tool, arguments.to_string()))])
    }

    pub fn uses(self, tool: &str, arguments: &Value, output: &str) -> Self {
        let id = format!("call{}", self.0.len());
        self.calls(&id, tool, arguments).push(Role::Tool, vec![Item::Result(ToolResult::new(id, output))])
    }

    pub fn runs(self, command: &str, output: &str) -> Self {
        self.uses("shell", &json!({ "command": command }), output)
    }

    /// Rounds of about 450 tokens, no two alike.
    pub fn works(self, rounds: usize) -> Self {
        (0..rounds).fold(self, |history, _| {
            let seed = history.0.len();
            let output: Vec<_> = (0..12).map(|line| sentence(seed * 16 + line)).collect();
            history.says(&sentence(seed * 16 + 15)).runs(&format!("./step {}", word(seed)), &output.join("\n"))
        })
    }

    pub fn brief(&self, budget: usize) -> Brief<'_> {
        Brief::new(&self.0, budget, &O200k)
    }

    /// The checkpoint of the default policy.
    pub fn checkpoint(&self, budget: usize) -> String {
        view(Policy::Excerpt, &self.brief(budget)).checkpoint
    }
}

pub fn text(words: &str) -> Item {
    Item::Text(Text::new(words))
}

/// A text that is all the host's.
pub fn injected(words: &str) -> Item {
    let mut text = Text::new(words);
    text.injected.push(0..words.len());
    Item::Text(text)
}

pub fn word(seed: usize) -> String {
    let syllables = ["ka", "lo", "mi", "ren", "to", "vas", "ne", "dur", "pi", "sol", "fa", "gu", "bel"];
    let seed = seed.wrapping_mul(2_654_435_761) >> 7;
    [seed, seed / 13, seed / 169].map(|digit| syllables[digit % 13]).concat()
}

pub fn sentence(seed: usize) -> String {
    format!("The {}.", (0..10).map(|at| word(seed * 10 + at)).collect::<Vec<_>>().join(" "))
}

pub fn prose(seeds: std::ops::Range<usize>) -> String {
    seeds.map(sentence).collect::<Vec<_>>().join("\n")
}

/// The part of a checkpoint under this title, or nothing.
pub fn section(checkpoint: &str, title: &str) -> String {
    checkpoint.split("\n## ").find(|section| section.starts_with(title)).unwrap_or_default().to_owned()
}

/// A plan as it is sent.
pub struct View {
    pub checkpoint: String,
    pub kept: Vec<(usize, Message)>,
    pub tokens: usize,
}

impl View {
    /// The text of the kept messages.
    pub fn tail(&self) -> String {
        let texts = self.kept.iter().flat_map(|(_, message)| message.items()).filter_map(|item| match item {
            Item::Text(text) => Some(text.text.as_str()),
            Item::Call(call) => Some(&call.arguments),
            Item::Result(result) => Some(&result.text),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

pub fn view(policy: Policy, brief: &Brief<'_>) -> View {
    checked(&policy.plan(brief).unwrap(), brief)
}

/// Applies a plan, and asserts what every plan promises.
pub fn checked(plan: &Plan, brief: &Brief<'_>) -> View {
    let mut view = View { checkpoint: String::new(), kept: Vec::new(), tokens: 0 };
    for (at, part) in plan.parts.iter().enumerate() {
        let message = match part {
            Part::Checkpoint(checkpoint) => {
                assert_eq!(at, 0, "the checkpoint comes first");
                view.checkpoint.clone_from(checkpoint);
                Message::new(Format::Responses, "", Role::User, vec![text(checkpoint)])
            }
            Part::Kept { index, edits, .. } => {
                let message = edited(&brief.history[*index].message, edits);
                view.kept.push((*index, message.clone()));
                message
            }
            other => panic!("{other:?}"),
        };
        view.tokens += brief.counter.message(&message);
    }
    assert!(view.tokens <= brief.budget, "{} tokens for a budget of {}", view.tokens, brief.budget);
    assert!(view.kept.is_sorted_by(|a, b| a.0 < b.0));
    if view.checkpoint.is_empty() && view.kept.first().is_some_and(|first| first.0 > 0) {
        assert_eq!(view.kept[0].1.role(), Role::User);
    }
    for round in rounds(brief.history) {
        let kept: Vec<_> = view.kept.iter().filter(|(index, _)| round.contains(index)).collect();
        let is_request =
            matches!(kept[..], [(_, message)] if message.role() == Role::User && message.results().count() == 0);
        assert!(kept.is_empty() || kept.len() == round.len() || is_request, "round {round:?} is cut");
    }
    view
}

fn edited(message: &Message, edits: &[Edit]) -> Message {
    let items = message.items().iter().enumerate().filter_map(|(at, old)| {
        let edit =
            edits.iter().find(|edit| matches!(edit, Edit::Replace { item, .. } | Edit::Remove { item } if *item == at));
        match (old, edit) {
            (Item::Call(_) | Item::Reasoning(_), Some(_)) => panic!("a call or reasoning is edited"),
            (Item::Reasoning(reasoning), None) if reasoning.bound => None,
            (Item::Result(result), Some(Edit::Replace { text, .. })) => {
                Some(Item::Result(ToolResult::new(&result.call_id, text)))
            }
            (_, Some(Edit::Replace { text: new, .. })) => Some(text(new)),
            (_, Some(_)) => None,
            (_, None) => Some(old.clone()),
        }
    });
    Message::new(message.format(), "", message.role(), items.collect())
}
