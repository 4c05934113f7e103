//! What is added after a host's own summary.

use serde_json::json;
use throughline_core::{Author, O200k, Pin, PinScope, TokenCounter};
use throughline_policy::internal::supplement;

use crate::history::History;

fn history() -> History {
    let edit = json!({"path": "src/ledger/posting.rs", "content": "fn post_entry() {}"});
    History::default()
        .user("Never squash commits.")
        .works(10)
        .uses("write", &edit, "ok")
        .runs("./deploy eu_west_cluster", "done")
        .works(3)
}

#[test]
fn it_holds_what_the_summary_lost() {
    let history = history();
    let pins = [Pin::new(PinScope::User, Author::User, "Amounts are in cents.")];
    let mut brief = history.brief(1_000);
    brief.pins = &pins;
    let added = supplement(&brief, "Work was done.", 10_000);
    for fact in
        ["Amounts are in cents.", "Never squash commits.", "src/ledger/posting.rs", "eu_west_cluster", "history_search"]
    {
        assert!(added.contains(fact), "{fact}");
    }
    assert!(!supplement(&brief, "It deployed to eu_west_cluster.", 10_000).contains("eu_west_cluster"));
}

#[test]
fn it_keeps_to_both_limits() {
    let history = history();
    for (budget, max_chars) in [0, 40, 90, 150, 5_000]
        .into_iter()
        .flat_map(|budget| [0, 200, 400, 600, usize::MAX].map(|chars| (budget, chars)))
    {
        let added = supplement(&history.brief(budget), "", max_chars);
        assert!(O200k.count(&added) <= budget && added.chars().count() <= max_chars);
        assert!(!added.is_empty() || budget < 90 || max_chars < 400);
    }
}
