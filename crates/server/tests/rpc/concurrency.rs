use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use throughline_core::{Result, Summarizer, Summary, SummaryRequest};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{engine, history, rpc};

/// A model that answers when it is let.
struct Held(tokio::sync::watch::Receiver<bool>);

#[async_trait::async_trait]
impl Summarizer for Held {
    fn name(&self) -> &str {
        "held"
    }

    async fn summarize(&self, _: &SummaryRequest) -> Result<Summary> {
        self.0.clone().wait_for(|&may_answer| may_answer).await.unwrap();
        Ok(Summary::new("The services are healthy."))
    }
}

/// The ids of the answers to a greeting, a slow compaction and a quick request. The model answers once the answer
/// `release_after` has come.
async fn order_of_answers(hello: Value, release_after: &str) -> Vec<String> {
    let slow = json!({"session": "slow", "request": history(), "trigger": "now", "budget": 6_000});
    let quick = json!({"session": "quick", "request": [{"role": "user", "content": "Hi."}]});
    let requests = [("hello", "hello", hello), ("slow", "prepare", slow), ("quick", "prepare", quick)];
    let input = requests.map(|(id, method, params)| json!({"id": id, "method": method, "params": params}).to_string());
    let input = input.join("\n");

    let (release, held) = tokio::sync::watch::channel(false);
    let rpc = rpc(engine().with_summarizer(Arc::new(Held(held))));
    let (output, answers) = tokio::io::duplex(1 << 20);
    let reading = async {
        let mut ids = Vec::new();
        let mut lines = BufReader::new(answers).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            let answer: Value = serde_json::from_str(&line).unwrap();
            assert!(answer.get("error").is_none(), "{answer}");
            if answer["id"] == release_after {
                release.send(true).unwrap();
            }
            ids.push(answer["id"].as_str().unwrap().to_owned());
        }
        ids
    };
    let both = async { tokio::join!(rpc.serve(input.as_bytes(), output), reading) };
    let (served, ids) = tokio::time::timeout(Duration::from_secs(120), both).await.expect("the connection hangs");
    served.unwrap();
    ids
}

#[tokio::test]
async fn a_slow_compaction_holds_up_no_other_session_of_a_client_that_asks_for_concurrency() {
    assert_eq!(order_of_answers(json!({"concurrent": true}), "quick").await, ["hello", "quick", "slow"]);
}

#[tokio::test]
async fn other_clients_keep_their_order() {
    assert_eq!(order_of_answers(json!({}), "hello").await, ["hello", "slow", "quick"]);
}

#[tokio::test]
async fn work_that_outlasts_the_linger_is_dropped() {
    let ids = order_of_answers(json!({"concurrent": true, "linger": 1}), "never").await;
    assert!(ids[0] == "hello" && !ids.contains(&"slow".to_owned()), "{ids:?}");
}
