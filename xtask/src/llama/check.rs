//! What is asked of the server.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use throughline_core::Meter;
use throughline_engine::{Policy, Settings};
use throughline_summarize::{Adapter, Client, Config, ModelSummarizer, Prompt};

use super::Server;
use crate::eval::{Eval, trial::Trial};

pub const WINDOW: usize = 2_048;
const BUDGET: usize = 600;

/// A reply, a reply that is cut off, an overflow, and a compaction with a summary.
pub async fn adapter(server: &Server, adapter: Adapter) -> Result<()> {
    let name = adapter.name();
    let mut config = Config::new(adapter);
    config.url = Some(format!("{}/v1", server.origin()));
    let client = Client::new(config)?;
    let ask = async |user: &str, cap| client.complete(&Prompt::new("Be brief.", user, cap), &Meter::default()).await;

    let reply = ask("What is the capital of France?", 200).await.context(name)?;
    ensure!(
        !reply.cut_off && reply.text.contains("Paris") && reply.usage.input > 0,
        "{name}: a reply came out as {reply:?}"
    );
    let cut = ask("Tell a long story.", 3).await.context(name)?;
    ensure!(cut.cut_off, "{name}: a reply that was cut off passed for finished");
    let overflow =
        ask(&"word ".repeat(WINDOW + 100), 10).await.err().context("a prompt over the window was answered")?;
    ensure!(
        overflow.to_string().contains(&format!("window of {WINDOW}")),
        "{name}: an overflow was read as: {overflow}"
    );

    let summarizer = ModelSummarizer::new(client).with_window(WINDOW);
    let trial = Trial::with_summarizer(Some(Arc::new(summarizer)));
    let history = throughline_formats::read(history().to_string().as_bytes())?;
    let mut settings = Settings::within(BUDGET);
    settings.policy = Policy::Handoff;
    let report = trial.prepare(Trial::request(history, settings)).await?.report;
    let summary = report.summary.context("the compaction asked for no summary")?;
    // So small a model may write a summary that is rightly refused, but it must have been heard.
    ensure!(summary.spent.output > 0, "{name}: the model wrote nothing: {:?}", summary.failure);
    let refused = summary.failure.as_ref().map(|why| format!(" (refused: {why})")).unwrap_or_default();
    println!("{name}: reply, cut-off and overflow understood; {summary}{refused}");
    Ok(())
}

/// A little over the budget.
fn history() -> Value {
    let said = |role, text: String| json!({"role": role, "content": text});
    let rooms = ["kitchen", "hall", "attic", "cellar", "study", "porch", "garage", "pantry", "landing"];
    let turn = |room| {
        let report = format!(
            "I cleared the {room}, washed its walls, filled the cracks and gave it two coats of white paint. The first \
             coat dried overnight and the second went on evenly. I cleaned the brushes and put the furniture back, so \
             the {room} is ready to use."
        );
        [said("user", format!("Please paint the {room} white, and tell me how it went.")), said("assistant", report)]
    };
    rooms.into_iter().flat_map(turn).chain([said("user", "What is left?".into())]).collect()
}

/// One question and one planted detail, on one arm.
pub async fn model_read(server: &Server) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [log, journal] = ["house.json", "journal.jsonl"].map(|name| folder.path().join(name));
    std::fs::write(&log, history().to_string())?;
    let flags = format!(
        "--reader openai --no-key --reader-url {}/v1 --policies excerpt --budgets 300 --questions 1 --plants 1 \
         --passage-tokens 100 --search-tokens 150 --reply-tokens 40",
        server.origin()
    );
    let [log, journal, out] = [&log, &journal, folder.path()].map(|path| path.to_string_lossy());
    Eval::from_words(flags.split(' ').chain([&*log, "--journal", &*journal, "--out", &*out]))?.run().await?;
    let results: Value = serde_json::from_slice(&std::fs::read(folder.path().join("model-read.json"))?)?;
    for role in ["examiner", "reader", "judge"] {
        ensure!(results["spent"]["this_run"][role]["output"].as_u64() > Some(0), "the {role} wrote nothing");
    }
    Ok(())
}
