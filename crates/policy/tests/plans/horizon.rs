//! Far back in a very long history, only the dialogue and what was done still count.

use throughline_policy::{Memo, Policy};

use crate::history::*;

const RULE: &str = "Never touch the ledger tables.";
const DETAIL: &str = "error: invoice 20461 failed, held in batch B-4471";

/// A history whose middle counts as this many tokens.
fn with_middle_of(tokens: usize) -> History {
    let output = format!("{DETAIL}\n{}\nerror: 1 of 90 failed", prose(0..9));
    let start =
        History::default().user(RULE).runs("./bill", &output).runs("git push origin main", "ok").says("Pushed.");
    let middle = start.0.len() - 1;
    let mut history = start.user("Go on.").works(12);
    history.0[middle].tokens = tokens;
    history
}

#[test]
fn beyond_it_rules_and_outside_effects_stay_and_output_goes_unless_there_is_a_focus() {
    let near = with_middle_of(100_000).checkpoint(5_000);
    assert!(near.contains(DETAIL), "{near}");

    let history = with_middle_of(2_000_000);
    let checkpoint = history.checkpoint(5_000);
    assert!(checkpoint.contains(RULE) && checkpoint.contains("git push origin main"), "{checkpoint}");
    assert!(!checkpoint.contains(DETAIL), "{checkpoint}");

    let mut brief = history.brief(5_000);
    brief.focus = Some("the invoice that was held in a batch");
    assert!(view(Policy::Excerpt, &brief).checkpoint.contains(DETAIL));
}

#[test]
fn a_warm_memo_gives_the_cold_plan_whichever_way_the_horizon_moves() {
    let memo = Memo::default();
    for tokens in [100_000, 2_000_000, 100_000] {
        let history = with_middle_of(tokens);
        let cold = history.brief(5_000);
        let mut warm = cold;
        warm.memo = Some(&memo);
        assert_eq!(Policy::Excerpt.plan(&warm).unwrap(), Policy::Excerpt.plan(&cold).unwrap());
    }
}
