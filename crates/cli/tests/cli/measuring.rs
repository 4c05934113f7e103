//! `eval` and `savings`, on logs of the user's own.

use serde_json::{Value, json};

use crate::support::{Scratch, example, log};

/// A Claude Code log of this many requests, each 2,000 tokens larger than the last, with all the rest cached.
fn log_with_usage(session: &str, requests: usize) -> String {
    let prompt = "word ".repeat(1_990);
    let turns: Vec<&str> = (0..requests).flat_map(|_| [prompt.as_str(), "Done."]).collect();
    let with_usage = |(at, line): (usize, &str)| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["timestamp"] = json!(format!("2026-01-05T10:{:02}:{:02}Z", at / 60, at % 60));
        let cached = 10_000 + 2_000 * (at / 2);
        record["message"]["usage"] = json!({"input_tokens": 0, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 2_000, "output_tokens": 10});
        format!("{record}\n")
    };
    log(session, &turns).lines().enumerate().map(with_usage).collect()
}

#[test]
fn savings_finds_the_agents_logs_and_names_the_cheapest_trigger() {
    let scratch = Scratch::new();
    scratch.run(&["savings"]).fails(1, &["found no logs", "name a log"]);
    scratch.run(&["savings", &example()]).fails(1, &["no log records"]);
    scratch.write(".claude/projects/shop/long.jsonl", log_with_usage("long", 70));
    scratch.write(".claude/projects/shop/broken.jsonl", "{\"type\": \"user\", \"message\": \n\u{0}\n{");
    scratch.write(".claude/projects/shop/settings.json", "{}");

    let found = scratch.run(&["savings", "--json", "--input-price", "10"]).json();
    // 70 requests read 10,000 to 148,000 tokens, and each wrote 2,000 and got 10.
    let dollars = 70.0 * (79_000.0 * 0.1 + 2_000.0 * 1.25 + 10.0 * 5.0) * 10.0 / 1e6;
    assert!((found["logged"]["dollars"].as_f64().unwrap() - dollars).abs() < 1e-9, "{found}");
    let saved = |at: usize| found["triggers"][at]["saved"].as_f64().unwrap();
    assert!(saved(2) > 0.1 && saved(2) > saved(0), "{found}");

    // Each note reads the context and writes 1,500 tokens.
    let without_notes = scratch.run(&["savings", "--json", "--input-price", "10", "--notes", "off"]).json();
    let (bill, cheaper) = (&found["triggers"][2]["bill"], &without_notes["triggers"][2]["bill"]);
    let added_output = bill["output"].as_u64().unwrap() - cheaper["output"].as_u64().unwrap();
    assert!(added_output > 0 && added_output == 1_500 * bill["compactions"].as_u64().unwrap(), "{found}");

    let text = scratch.run(&["savings"]).ok().stdout;
    assert!(
        text.starts_with("A simulation") && text.ends_with("throughline run --trigger economy -- claude\n"),
        "{text}"
    );
    assert!(!scratch.path("home").exists());
}

#[test]
fn short_sessions_are_not_promised_a_saving() {
    let scratch = Scratch::new();
    scratch.write("short.jsonl", log_with_usage("short", 3));
    assert!(scratch.run(&["savings", "short.jsonl"]).ok().stdout.contains("No trigger saves much"));
}

#[test]
#[cfg(unix)]
fn eval_scores_other_programs_beside_ours_and_stores_nothing() {
    let scratch = Scratch::new();
    scratch.run(&["eval", &example()]).fails(2, &["smaller --budget"]);
    scratch.run(&["eval", &example(), "--arm", "cat"]).fails(2, &["NAME=COMMAND"]);
    scratch.run(&["eval", &example(), "--policies", "legacy"]).fails(2, &["only a model"]);
    scratch.run(&["eval", "missing"]).fails(1, &["cannot open missing"]);

    let arms = ["--arm", "<b>all=cat", "--arm", "broken=echo 'no such module' >&2; false"];
    let ran =
        scratch.run(&[&["eval", &example(), "--budget", "1200", "--json", "figures.json"], &arms[..]].concat()).ok();
    let row = |arm: &str| ran.stdout.lines().find(|line| line.starts_with(arm)).unwrap_or_default();
    assert!(row("excerpt at 1.2K").ends_with("1.2K") && !row("excerpt").contains("(!)"), "{ran:?}");
    assert!(row("<b>all at 1.2K (!)").contains("100.0") && row("(!) broken").contains("failed"), "{ran:?}");
    assert!(ran.stderr.contains("broken said: no such module"));
    let page = std::fs::read_to_string(scratch.path("throughline-eval.html")).unwrap();
    assert!(page.contains("&lt;b&gt;all") && !page.contains("B-4471"));
    assert!(scratch.path("figures.json").exists() && !scratch.path("home").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn eval_leaves_no_child_of_an_arm_running() {
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    let eventually = |holds: &dyn Fn() -> bool| {
        (0..3_000).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            holds()
        })
    };
    for signal in [Some(Signal::INT), Some(Signal::TERM), Some(Signal::QUIT), None] {
        let scratch = Scratch::new();
        let then = if signal.is_some() { "wait" } else { "cat" };
        let arm = format!("slow=/bin/sleep 200 >/dev/null 2>&1 & echo $! >>children; {then}");
        let mut command = scratch.command(&["eval", &example(), "--budget", "1200", "--arm", &arm]);
        let mut eval = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        let children = || std::fs::read_to_string(scratch.path("children")).unwrap_or_default();
        assert!(eventually(&|| children().ends_with('\n')));
        signal.into_iter().for_each(|signal| kill_process(Pid::from_child(&eval), signal).unwrap());
        assert_eq!(eval.wait().unwrap().success(), signal.is_none());
        // One that has ended has no command line, even if nobody has waited for it.
        let has_ended = |id: &str| std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty();
        assert!(eventually(&|| children().lines().all(has_ended)), "{signal:?}");
    }
}
