use throughline_core::{Query, RecoveryIndex};
use throughline_search::TantivyIndex;

use crate::history::{History, references};

#[tokio::test]
async fn of_two_values_both_are_shown_and_the_later_first() {
    let filler = "and the other settings of the service stay just as they were before this change";
    let history = History::default().user(&format!("timeout 30 {filler}")).user(&format!("timeout 60 {filler}"));
    assert_eq!(references(&history.search("timeout").await), [2, 1]);
}

#[tokio::test]
async fn copies_are_shown_once() {
    let history = History::default().assistant("the disk is full").assistant("the disk is full");
    assert_eq!(references(&history.search("disk").await), [2]);
}

#[tokio::test]
async fn reasoning_ranks_below_speech() {
    let history = History::default().assistant("walrus in bay four").reasoning("walrus in bay five");
    assert_eq!(references(&history.search("walrus").await), [1, 2]);
}

#[tokio::test]
async fn what_is_in_view_ranks_last() {
    let mut history =
        History::default().user("walrus in bay four").user("walrus on deck five").user("walrus at gate six");
    history.in_view = 3..4;
    let mut query = Query::new("walrus", 5);
    query.shown = "[#2 user] walrus on\n deck five".into();
    let hits = TantivyIndex::in_memory().search(&[history.shared()], &query).await.unwrap();
    let order: Vec<_> = hits.iter().map(|hit| (hit.reference.0, hit.in_view)).collect();
    assert_eq!(order, [(1, false), (3, true), (2, true)]);
}

#[tokio::test]
async fn what_is_not_admitted_is_not_found() {
    let mut history = History::default().user("walrus one").user("walrus two").user("walrus three");
    history.abandoned = 2..3;
    assert_eq!(references(&history.search("where did we put the walrus then").await), [3, 1]);
}

#[tokio::test]
async fn a_question_finds_a_reply_that_shares_none_of_its_words() {
    let history = History::of_rounds(20).assistant("Which colour should the banner be?").user("teal");
    assert!(history.search("what was the colour of the banner?").await.iter().any(|hit| hit.text == "teal"));
}

#[tokio::test]
async fn certainty_tells_a_pointer_from_small_talk() {
    let history = History::of_rounds(60).run("import", "imported batch 7731 from the Lisbon warehouse");
    assert!(history.search("which batch came from Lisbon?").await[0].certainty > 0.8);
    assert!(history.search("do the tests pass?").await[0].certainty < 0.4);
}

#[tokio::test]
async fn scores_compare_across_archives() {
    let mut small = History::default().user("walrus on deck");
    let large = History::of_rounds(30).user("walrus on deck");
    small.number = 1;
    let index = TantivyIndex::in_memory();
    let query = Query::new("walrus", 1);
    let best = index.search(&[small.shared(), large.shared()], &query).await.unwrap();
    assert_eq!(best, index.search(&[large.shared(), small.shared()], &query).await.unwrap());
    let better = small.user("walrus, walrus");
    assert_eq!(references(&index.search(&[large.shared(), better.shared()], &query).await.unwrap()), [2]);
}
