//! What is added after a host's own summary.

use serde_json::json;
use throughline_core::{Author, Pin, PinScope};
use throughline_policy::{Brief, Policy};

use crate::history::{History, view};

/// It is held to the budget, as every plan is.
fn supplement<'a>(mut brief: Brief<'a>, host_summary: &'a str) -> String {
    brief.host_summary = Some(host_summary);
    view(Policy::Excerpt, &brief).checkpoint
}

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
    let added = supplement(brief, "Work was done.");
    for fact in
        ["Amounts are in cents.", "Never squash commits.", "src/ledger/posting.rs", "eu_west_cluster", "history_search"]
    {
        assert!(added.contains(fact), "{fact}");
    }
    let said = history.0[4].message.readable();
    assert!(supplement(history.brief(3_000), "").contains(&said));
    assert!(!supplement(history.brief(3_000), &said).contains(&said));
}

#[test]
fn it_shrinks_to_one_line_and_then_to_nothing() {
    let history = history();
    assert!(supplement(history.brief(150), "").contains("Facts from the archive"));
    assert!(supplement(history.brief(60), "").contains("summarized here"));
    assert_eq!(supplement(history.brief(20), ""), "");
}
