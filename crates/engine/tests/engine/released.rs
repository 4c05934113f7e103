//! Sessions that the first release archived go on, although some of their items are now read differently.

use std::sync::Arc;

use serde_json::Value;
use throughline_core::Format;
use throughline_engine::{Address, Request};
use throughline_store::SqliteStore;

use crate::support::*;

#[tokio::test]
async fn a_session_of_the_first_release_goes_on_with_its_tools_and_no_doubled_message() {
    let request: Value = serde_json::from_str(include_str!("../fixtures/responses.json")).unwrap();
    let archived = request["input"].as_array().unwrap();
    let addresses = [
        Address::session("s").on_host("whole"),
        Address::session("s").on_host("compacted"),
        Address::default().on_host("unnamed"),
    ];
    for address in addresses {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("archive.db");
        std::fs::write(&file, include_bytes!("../fixtures/responses-96a87e7.db")).unwrap();
        let engine = engine_on(Arc::new(SqliteStore::open(&file).await.unwrap()));

        let mut history = archived.clone();
        let mut compactions = 0;
        for round in 10..30 {
            history.extend(work_in(Format::Responses, round..round + 1));
            let request = Request::new(transcript(Format::Responses, &history), address.clone());
            let prepared = engine.prepare(request.with(in_window(4_000))).await.unwrap();
            let body = prepared.body().unwrap();
            assert_eq!((prepared.report.archived, body.matches("additional_tools").count()), (2, 1), "{address:?}");
            compactions += usize::from(prepared.report.compacted);
            // The release's own compaction stands until the next one, which brings back what it had lost.
            assert!(compactions == 0 || archived[..3].iter().all(|item| body.contains(&item.to_string())));

            let exported: Vec<Value> =
                serde_json::from_str(&engine.export(&prepared.address(), None).await.unwrap().json).unwrap();
            assert_eq!(exported, history, "{address:?}");
        }
        assert!(compactions > 0);
    }
}
