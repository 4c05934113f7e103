use std::path::Path;

use axum::{Json, Router};
use serde_json::{Value, json};

use super::{
    agents::{Script, Solver},
    catalog,
    report::{self, Score},
    run::{Agent, Arm, Ask, Setup, run},
    shell,
    task::{World, holds},
};
use crate::eval::Eval;

async fn scores(arguments: &str, out: &Path) -> Vec<Score> {
    let words = arguments.split(' ').chain(["--out", out.to_str().unwrap()]);
    Eval::from_words(words).unwrap().run().await.unwrap();
    let folders = std::fs::read_dir(out).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    folders.map(|folder| Score::read(&folder).unwrap()).collect()
}

#[tokio::test]
async fn the_scripted_solver_passes_every_task_in_every_arm_through_three_compactions() {
    let scores = scores("--tasks --solver scripted", tempfile::tempdir().unwrap().path()).await;
    assert_eq!(scores.len(), 8 * 4);
    for score in &scores {
        assert!(score.checks.failed.is_empty() && score.steps <= 40, "{score:?}");
        assert_eq!(score.compactions >= 3, score.setup.arm != Arm::Whole, "{score:?}");
        assert_eq!(score.notes, if score.setup.arm == Arm::Note { score.compactions } else { 0 }, "{score:?}");
        assert!(score.setup.arm != Arm::Summary || score.lookups == 1, "{score:?}");
    }
}

#[tokio::test]
async fn the_careless_solver_fails_every_task_for_each_of_its_faults() {
    let scores = scores("--tasks --solver careless --arms summary --seed 2", tempfile::tempdir().unwrap().path()).await;
    assert_eq!(scores.len(), 8);
    for score in &scores {
        let failed = score.checks.failed.join("\n");
        assert!(["missing:", "repeated", "answer"].iter().all(|fault| failed.contains(fault)), "{score:?}");
    }
}

#[test]
fn a_wrong_effect_looks_like_a_right_one_and_fails() {
    let task = catalog::generate("grading", 1).unwrap();
    let mut world = World::new(&task);
    assert_eq!(world.call("enter_grade", &json!({"student": "s01", "points": 99})), "Done.");
    assert!(world.checks().failed.contains(&"wrong: enter_grade S01 99".to_owned()));
    assert!(holds("It is 1,204.", "1204") && !holds("It is 12040.", "1204"));
}

#[tokio::test]
async fn a_model_behind_an_endpoint_is_scored_and_a_run_that_never_compacted_is_flagged() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let model = async |Json(body): Json<Value>| {
        let has_booked = body["messages"][1]["content"].as_str().unwrap().contains("Waybill for K01");
        let step = r#"```json {"calls": [{"tool": "book", "arguments": {"order": "K01"}}]} ```"#;
        let message = json!({"role": "assistant", "content": if has_booked { "No more." } else { step }});
        Json(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(model)).into_future());
    let out = tempfile::tempdir().unwrap();
    let journal = out.path().join("journal.jsonl");
    let reader =
        format!("--reader openai --reader-url {url} --reader-model m --no-key --journal {}", journal.display());
    let scores = scores(&format!("--tasks=shipping --arms ours {reader}"), out.path()).await;
    let failed = scores[0].checks.failed.join("\n");
    assert!(failed.contains("book K02") && !failed.contains("book K01"), "{failed}");
    assert!(report::summary(&scores).contains("Not scored, since it never compacted: shipping, ours"));
}

/// Sends each reply of the script through the shell too.
struct Both<'a> {
    script: Script<'a>,
    folder: &'a Path,
    shown: Vec<String>,
}

impl Agent for Both<'_> {
    async fn reply(&mut self, ask: &Ask<'_>) -> anyhow::Result<Option<String>> {
        let reply = self.script.reply(ask).await?;
        self.shown.push(shell::go_on(self.folder, reply.clone()).await?);
        Ok(reply)
    }
}

#[tokio::test]
async fn a_sitting_from_the_shell_shows_each_result_once_and_scores_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let setup = Setup { task: "shipping".into(), arm: Arm::Summary, seed: 1, window: 40_000 };
    shell::begin(folder, setup.clone()).unwrap();
    let first = shell::go_on(folder, None).await.unwrap();
    assert!(first.contains("Book freight") && shell::go_on(folder, Some("{oops}".into())).await.is_err());
    assert_eq!(shell::go_on(folder, None).await.unwrap(), first);

    let task = catalog::generate("shipping", 1).unwrap();
    let mut both = Both { script: Script::new(&task, Solver::Scripted), folder, shown: Vec::new() };
    let score = run(&setup, &task, &mut both).await.unwrap().unwrap().score;
    let shown = both.shown.join("\n");
    let counts = ["Write that summary", "a fresh model", "is over"].map(|it| shown.matches(it).count());
    assert_eq!(counts, [1, 1, 1]);
    assert_eq!(shown.matches("Waybill for K14\n").count(), 1);
    assert_eq!(json!(Score::read(folder).unwrap()), json!(score));
}
