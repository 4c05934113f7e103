use std::sync::Arc;

use throughline_core::TokenCounter;
use throughline_store::MemoryStore;

use crate::support::*;

struct Bytes;

impl TokenCounter for Bytes {
    fn name(&self) -> &str {
        "bytes"
    }

    fn count(&self, text: &str) -> usize {
        text.len()
    }
}

#[tokio::test]
async fn a_budget_holds_in_another_vocabulary_though_the_archive_has_counts_of_the_first() {
    let store = Arc::new(MemoryStore::default());
    let history = task(30);
    compact(&engine_on(store.clone()), "s", &history, 4_000).await;
    let engine = engine_on(store).with_counter(Arc::new(Bytes));
    let prepared = prepare(&engine, request("s", &history, within(4_000))).await;
    let bytes: usize = prepared.messages.iter().map(|message| Bytes.message(message)).sum();
    assert!((1_000..=4_000).contains(&bytes), "{bytes}");
    assert_eq!(prepared.report.tokens_after, bytes);
}
