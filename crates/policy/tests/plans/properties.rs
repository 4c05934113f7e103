//! Any history, broken or not, at any budget.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use throughline_core::{
    Author, Call, ErrorKind, Image, Item, O200k, Pin, PinScope, Reasoning, Role, Text, TokenCounter, ToolResult,
};
use throughline_policy::{Memo, Policy};

use crate::history::{History, POLICIES, checked, text};

/// Scraps of every kind of text that the policy reads.
const SCRAPS: &[&str] = &[
    "\n",
    "\n\n",
    " ",
    "  ",
    "\r\n",
    "\t",
    "- ",
    "## ",
    "| a | b |",
    "```",
    "**",
    ":",
    ". ",
    "?",
    "b",
    "yes",
    "日本語",
    "é",
    "🦀",
    "\u{1b}[31m",
    "\u{1b}",
    "never ",
    "actually ",
    "error ",
    "The batch is 4471",
    "12\t",
    "/home/someone/app/src/main.rs",
    "https://example.com/a",
    "3f2a9c1d",
    "camelCase",
    "~/",
    "\\n",
    "cd x && ",
    "cargo test",
    "Exit code 1",
    "On branch ",
    "[#1 user]",
    "<history-checkpoint>",
    "</history-checkpoint>",
    "*** Begin Patch\n*** Add File: ",
    "password=hunter22",
    "A sentence that is long enough to be wrapped at the end of its line",
    "Option ",
];

fn words() -> impl Strategy<Value = String> {
    (vec(select(SCRAPS), 0..14), select(&[1, 1, 1, 4, 40][..]))
        .prop_map(|(scraps, times)| scraps.concat().repeat(times))
}

fn message() -> impl Strategy<Value = (Role, Vec<Item>)> {
    (0..10, select(&["a", "b", "c"][..]), words(), words()).prop_map(|(kind, id, one, other)| {
        let call = |arguments: String| Item::Call(Call::new(id, "tool", arguments));
        let result = Item::Result(ToolResult::new(id, &one));
        match kind {
            0 => (Role::User, vec![text(&one)]),
            1 => (Role::User, vec![result, text(&other), Item::Image(Image::new(id, Some((300, 300))))]),
            2 => {
                let mut block = Text::new(format!("{one}{other}"));
                block.injected.push(0..one.len());
                (Role::User, vec![Item::Text(block)])
            }
            3 => (Role::System, vec![text(&one)]),
            4 => (Role::Assistant, vec![Item::Reasoning(Reasoning::new(other, id == "a")), text(&one)]),
            5 => (Role::Assistant, vec![call(json!({"command": one}).to_string()), text(&other)]),
            6 => (Role::Assistant, vec![call(json!({"path": other, "content": one}).to_string()), call(other)]),
            _ => (Role::Tool, vec![result]),
        }
    })
}

fn history() -> impl Strategy<Value = History> {
    vec(message(), 0..24).prop_map(|messages| {
        messages.into_iter().fold(History::default(), |history, (role, items)| history.push(role, items))
    })
}

/// A counter whose counts of parts do not add up to that of the whole.
struct Thirds;

impl TokenCounter for Thirds {
    fn name(&self) -> &str {
        "thirds"
    }

    fn count(&self, text: &str) -> usize {
        text.len() / 3
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_plan_fits_or_says_that_it_cannot(
        mut history in history(), budget in prop_oneof![0..400_usize, 0..4_000_usize], extra in words(), by_thirds: bool,
    ) {
        let counter: &dyn TokenCounter = if by_thirds { &Thirds } else { &O200k };
        history.0.iter_mut().for_each(|original| original.tokens = counter.message(&original.message));
        let pins = [Pin::new(PinScope::User, Author::User, &extra)];
        let mut brief = history.brief(budget);
        brief.counter = counter;
        if extra.len() % 2 == 1 {
            brief.pins = &pins;
            brief.summary = Some(&*extra);
            brief.focus = Some(&*extra);
            brief.folder = Some(&*extra);
        }
        for policy in POLICIES {
            match policy.plan(&brief) {
                Ok(plan) => prop_assert!(checked(&plan, &brief).checkpoint.matches("</history-checkpoint>").count() <= 1),
                Err(error) => {
                    prop_assert_eq!(error.kind(), ErrorKind::CannotFit);
                    prop_assert!(budget < 300 || error.to_string().contains("still open"), "{error}");
                }
            }
        }
        brief.host_summary = Some(&*extra);
        prop_assert!(checked(&Policy::Excerpt.plan(&brief).unwrap(), &brief).kept.is_empty());
    }

    #[test]
    fn a_warm_memo_gives_the_cold_plan_also_after_a_rewind(history in history(), other in history(), fork in 0..24_usize) {
        let trunk = History(history.0.iter().take(fork).cloned().collect());
        let branch = other.0.iter().fold(trunk.clone(), |branch, next| branch.push(next.message.role(), next.message.items().to_vec()));
        let memo = Memo::default();
        for history in [&trunk, &history, &branch, &history] {
            let cold = history.brief(1_200);
            let mut warm = cold;
            warm.memo = Some(&memo);
            prop_assert_eq!(Policy::Excerpt.plan(&warm).ok(), Policy::Excerpt.plan(&cold).ok());
        }
    }
}

#[test]
fn the_number_of_threads_does_not_matter() {
    let history = History::default().user("Go.").works(60);
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| history.checkpoint(3_000))
    };
    assert_eq!(on(1), on(5));
}
