//! The command from end to end, on small generated histories.

use super::*;
use crate::eval::record::{Arm, CONTROL};

async fn eval(flags: &str, paths: &[&Path]) -> Result<()> {
    Eval::from_words(flags.split(' ').chain(paths.iter().map(|path| path.to_str().unwrap())))?.run().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_generated_run_is_scored_reported_and_gated() {
    let folder = tempfile::tempdir().unwrap();
    let first = folder.path().join("first");
    let second = folder.path().join("second");
    let flags = "--generated-tokens 40k --budgets 2k --policies excerpt,tail --transcripts coding-1,conversation --out";
    eval(flags, &[&first]).await.unwrap();

    let json = first.join("results.json");
    let mut run = read_run(&json).unwrap();
    let figure = |measure, arm: Arm, name| run.find(measure, &arm).unwrap().mean(name).unwrap();
    let at_2k = |policy| Arm::new(policy, Some(2_000));
    assert_eq!(figure(Measure::Exams, Arm::new(CONTROL, None), "closed-book"), 1.0);
    assert!(
        figure(Measure::Exams, at_2k("tail"), "closed-book") < figure(Measure::Exams, at_2k("tail"), "with search")
    );
    for (measure, name) in [(Measure::Exams, "closed-book"), (Measure::Planted, "kept"), (Measure::Endurance, "kept")] {
        assert!(figure(measure, at_2k("excerpt"), name) > figure(measure, at_2k("tail"), name), "{measure}");
    }
    assert!(figure(Measure::Recall, at_2k("excerpt"), "supplied") > 0.0);

    eval("--from", &[&json, Path::new("--out"), &second]).await.unwrap();
    let page = |folder: &Path| std::fs::read_to_string(folder.join("results.html")).unwrap();
    assert_eq!(page(&first), page(&second));
    assert!(page(&first).contains("These histories are generated"));

    let worse = folder.path().join("worse.json");
    run.rows[0].figures.get_mut("closed-book").unwrap().0 = 0.0;
    std::fs::write(&worse, run.to_json()).unwrap();
    let gated = async |run: &Path| eval("--out", &[&second, "--from".as_ref(), run, "--gate".as_ref(), &json]).await;
    gated(&json).await.unwrap();
    assert!(gated(&worse).await.unwrap_err().to_string().contains("closed-book went from"));
}

#[tokio::test(flavor = "multi_thread")]
async fn own_logs_need_no_exam_and_an_unreadable_one_is_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let logs = folder.path().join("logs");
    let out = folder.path().join("out");
    std::fs::create_dir(&logs).unwrap();
    std::fs::write(logs.join("broken.json"), "{").unwrap();
    assert!(eval("--out", &[&out, &logs]).await.unwrap_err().to_string().contains("no transcript"));

    let log = throughline_formats::convert(&generate(Genre::Coding, 30_000, 1).transcript, None).unwrap();
    std::fs::write(logs.join("mine.json.zst"), zstd::encode_all(log.json.as_bytes(), 0).unwrap()).unwrap();
    eval("--budgets 3k --policies excerpt --out", &[&out, &logs]).await.unwrap();
    let run = read_run(&out.join("results.json")).unwrap();
    assert_eq!((run.source, run.rows.len(), run.rows[0].transcript.as_str()), (Source::Logs, 3, "mine"));
    assert!(run.rows[0].figures["next value"].1 > 0);
}
