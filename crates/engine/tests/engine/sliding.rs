//! What slides out of a client's window counts as compacted. What was taken out in another way stays out.

use std::sync::Arc;

use serde_json::Value;
use throughline_core::Format;
use throughline_engine::{Address, Engine, Matching, Prepared, Request};
use throughline_store::MemoryStore;

use crate::support::*;

const RULE: &str = "Never drop the ledger_archive table.";
const SECRET: &str = "otter1111";

async fn send(engine: &Engine, matching: Matching, list: &[Value], window: usize) -> Prepared {
    let mut address = Address::session("s");
    address.matching = Some(matching);
    prepare(engine, Request::new(transcript(Format::Chat, list), address).with(in_window(window))).await
}

fn turns(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.flat_map(|number| [assistant(&format!("Answer {number}.")), user(&format!("Question {number}?"))]).collect()
}

#[tokio::test]
async fn the_first_rule_stays_in_view_and_nothing_is_archived_again() {
    for matching in [Matching::Sliding, Matching::Loose] {
        // An odd window starts on a result whose call slid out, and the last is too long for the model.
        for (kept, window) in [(6, 32_000), (7, 32_000), (24, 3_000)] {
            let store = Arc::new(MemoryStore::default());
            let mut history = vec![user(&format!("Audit every table. {RULE}"))];
            for round in 0..20 {
                let engine = engine_on(store.clone());
                history.extend(work(round..round + 1));
                let start = history.len().saturating_sub(kept);
                let prepared = send(&engine, matching, &history[start..], window).await;
                let output = sent(&prepared);
                let case = format!("{matching:?}, {kept} kept, round {round}");
                assert!(text_of(&output).contains(RULE) && output.last() == history.last(), "{case}: {output:?}");
                assert!(start == 0 || prepared.abridged, "{case}");
                assert!(window < 32_000 || prepared.report.compacted == (start > 0), "{case}");
                assert!(output[1..].iter().all(|message| history[start..].contains(message)), "{case}: {output:?}");
                assert_eq!(stored(&engine, "s").await as usize, history.len(), "{case}");

                let retry = send(&engine, matching, &history[start..], window).await;
                assert!(sent(&retry) == output && !retry.report.compacted, "{case}");
            }
            assert!(search(&engine_on(store), &Address::session("s"), "table 0").await.contains("of table 0"));
        }
    }
}

#[tokio::test]
async fn while_the_window_only_grows_each_output_extends_the_last() {
    let engine = engine();
    let history = [vec![user(RULE)], turns(0..8)].concat();
    send(&engine, Matching::Sliding, &history[..9], 32_000).await;
    let first = sent(&send(&engine, Matching::Sliding, &history[4..11], 32_000).await);
    let second = sent(&send(&engine, Matching::Sliding, &history[4..], 32_000).await);
    assert!(text_of(&first).contains(RULE) && second.starts_with(&first));
}

#[tokio::test]
async fn a_list_with_a_gap_brings_nothing_back() {
    let history = [vec![user(&format!("My account is {SECRET}."))], turns(0..6)].concat();
    let filtered = [&history[2..6], &history[8..], &turns(6..7)].concat();
    for matching in [Matching::Sliding, Matching::Loose] {
        let engine = engine();
        send(&engine, matching, &history, 32_000).await;
        let prepared = send(&engine, matching, &filtered, 32_000).await;
        assert_eq!(sent(&prepared), filtered, "{matching:?}");
        let found = search(&engine, &prepared.address(), "account").await;
        assert!(matching == Matching::Loose || !found.contains(SECRET), "{found}");
    }
}

#[tokio::test]
async fn a_last_turn_that_was_blocked_stays_out_while_the_window_slides() {
    let engine = engine();
    let history = [vec![user(RULE)], turns(0..4)].concat();
    let blocked = [assistant("Anything else?"), user(&format!("My account is {SECRET}."))];
    send(&engine, Matching::Sliding, &[&history[..], &blocked].concat(), 32_000).await;
    let prepared = send(&engine, Matching::Sliding, &[&history[4..], &turns(4..5)].concat(), 32_000).await;
    let output = text_of(&sent(&prepared));
    assert!(output.contains(RULE) && !output.contains(SECRET), "{output}");
}

#[tokio::test]
async fn a_window_into_an_abandoned_branch_or_after_a_summary_starts_anew() {
    let history = [vec![user(&format!("My account is {SECRET}."))], turns(0..4)].concat();
    let summary = user("This session is being continued from a previous conversation. We talked.");
    for (between, list) in [(vec![user("Begin again.")], history[4..].to_vec()), (history.clone(), vec![summary])] {
        let engine = engine();
        send(&engine, Matching::Sliding, &history, 32_000).await;
        send(&engine, Matching::Sliding, &between, 32_000).await;
        let prepared = send(&engine, Matching::Sliding, &list, 32_000).await;
        assert!(prepared.unchanged && !search(&engine, &prepared.address(), "account").await.contains(SECRET));
    }
}
