use std::{
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{Json, Router, http::StatusCode};
use serde_json::{Value, json};

use crate::eval::{
    Eval,
    record::{Measure, Run},
};

/// A model that knows nothing until it has searched, and then only what the examiner asked about.
#[derive(Default)]
struct Model {
    asked: Mutex<Vec<String>>,
    /// It refuses from this many requests on.
    credit: AtomicUsize,
}

impl Model {
    async fn serve(credit: usize) -> (Arc<Self>, String) {
        let model = Arc::new(Self { credit: credit.into(), ..Self::default() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let served = model.clone();
        let handler = move |Json(body): Json<Value>| async move { served.answer(&body) };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        (model, url)
    }

    fn answer(&self, body: &Value) -> (StatusCode, Json<Value>) {
        let [system, user] = [0, 1].map(|at| body["messages"][at]["content"].as_str().unwrap());
        let mut asked = self.asked.lock().unwrap();
        if asked.len() >= self.credit.load(Ordering::Relaxed) {
            return (StatusCode::PAYMENT_REQUIRED, Json(json!({})));
        }
        asked.push(user.to_owned());
        let is_exam = user.contains("Question: Who spoke");
        let searched = user.contains("Your search found");
        let text = match () {
            () if system.starts_with("You summarize") => "The work went on as it had been planned.".into(),
            () if system.starts_with("You write") => format!("Q: Who spoke in passage {}?\nA: assistant", user.len()),
            () if system.starts_with("You judge") => {
                format!("Score: {}", if user.contains("Answer: assistant") { 2 } else { 0 })
            }
            () if user.contains("Do not answer yet") => "my own query".into(),
            () if searched => if is_exam { "assistant" } else { "a wild guess" }.into(),
            () => "Unknown.".into(),
        };
        let choice = json!({"message": {"content": text}, "finish_reason": "stop"});
        (StatusCode::OK, Json(json!({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 1}})))
    }

    fn requests(&self) -> usize {
        self.asked.lock().unwrap().len()
    }
}

async fn eval(url: &str, folder: &Path, more: &str) -> anyhow::Result<(Run, Value)> {
    let words =
        format!("--reader openai --no-key --reader-url {url} --transcripts coding-1 --questions 2 --plants 2 {more}");
    let out = folder.to_str().unwrap();
    let journal = folder.join("journal.jsonl");
    Eval::from_words(words.split(' ').chain(["--out", out, "--journal", journal.to_str().unwrap()]))?.run().await?;
    let file: Value = serde_json::from_slice(&std::fs::read(folder.join(super::report::FILE))?)?;
    Ok((serde_json::from_value(file["run"].clone())?, file["spent"].clone()))
}

fn requests(spent: &Value) -> usize {
    spent.as_object().unwrap().values().map(|role| role["requests"].as_u64().unwrap() as usize).sum()
}

const SMALL: &str = "--generated-tokens 8k --budgets 2k --policies excerpt,tail";

#[tokio::test]
async fn answers_are_judged_both_ways_and_only_the_judge_sees_the_gold() {
    let (model, url) = Model::serve(usize::MAX).await;
    let folder = tempfile::tempdir().unwrap();
    let (run, spent) = eval(&url, folder.path(), SMALL).await.unwrap();
    let exams = &run.series(Measure::Exams)[0];
    let planted = &run.series(Measure::Planted)[0];
    assert_eq!([exams.mean("closed-book"), exams.mean("with search")], [Some(0.0), Some(1.0)]);
    for figure in ["absent closed-book", "fabricated with search"] {
        assert_eq!(planted.mean(figure), Some(1.0), "{figure}");
    }
    assert_eq!(requests(&spent["this_run"]), model.requests());
    assert_eq!(spent["this_run"]["examiner"], json!({"requests": 2, "input": 20, "cache_read": 0, "output": 2}));
    assert!(model.asked.lock().unwrap().iter().all(|user| user.contains("Gold answer") == user.ends_with("Score:")));
}

#[tokio::test]
async fn an_interrupted_run_goes_on_where_it_stopped() {
    let (model, url) = Model::serve(2).await;
    let folder = tempfile::tempdir().unwrap();
    let stop = format!("{:#}", eval(&url, folder.path(), SMALL).await.unwrap_err());
    assert!(stop.contains("20 tokens in") && stop.contains("out of credit"), "{stop}");
    let journal = folder.path().join("journal.jsonl");
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap() + "{\"key\":\"torn").unwrap();

    model.credit.store(usize::MAX, Ordering::Relaxed);
    let (finished, spent) = eval(&url, folder.path(), SMALL).await.unwrap();
    assert!(requests(&spent["reused"]) == 2 && spent["this_run"].get("examiner").is_none());
    let paid = model.requests();
    let (again, spent) = eval(&url, folder.path(), SMALL).await.unwrap();
    assert_eq!((again.rows, model.requests(), requests(&spent["this_run"])), (finished.rows, paid, 0));
}

#[tokio::test]
async fn with_a_summarizer_the_peers_are_arms_at_their_own_size() {
    let (_, url) = Model::serve(usize::MAX).await;
    let folder = tempfile::tempdir().unwrap();
    let peers = "--generated-tokens 70k --budgets 5k --policies excerpt,lean,legacy,handoff";
    assert!(eval(&url, folder.path(), peers).await.unwrap_err().to_string().contains("--summarizer"));
    let (run, spent) =
        eval(&url, folder.path(), &format!("{peers} --summarizer openai --summarizer-url {url}")).await.unwrap();
    let arms: Vec<_> = run.series(Measure::Exams).iter().map(|series| series.arm.to_string()).collect();
    assert_eq!(arms, ["excerpt at 5K", "excerpt + summary at 5K", "lean", "lean + summary", "legacy", "handoff"]);
    assert!(run.rows.iter().all(|row| row.invalid.is_none()) && spent["this_run"]["summarizer"]["requests"] == 4);
}
