use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str =
    "</pre></script><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>";

fn page(scratch: &Scratch) -> String {
    page_with_request(scratch, &format!("{HOSTILE} and token={}", "4f9c2b7d".repeat(5)))
}

fn page_with_request(scratch: &Scratch, request: &str) -> String {
    let mut history: Vec<Value> = serde_json::from_slice(&std::fs::read(example()).unwrap()).unwrap();
    history[1]["content"] = json!(request);
    scratch.pipe(&["compact", "-", "--session", "<b>s", "--budget", "900"], &json!(history).to_string()).ok();
    scratch.run(&["report", "--session", "<b>s", "--html", "page.html"]).ok();
    std::fs::read_to_string(scratch.path("page.html")).unwrap()
}

#[test]
fn the_page_tells_kept_from_archived_and_keeps_text_as_text() {
    let page = page(&Scratch::new());
    assert!(["kept", "excerpted", "archived"].iter().all(|fate| page.contains(&format!("<details class=\"{fate}\""))));
    assert!(page.contains(">budget</text>"), "the compaction's gate");
    assert!(page.contains("<mark>Round once on the total."));
    assert_eq!((page.matches("<script").count(), page.matches("<img").count()), (1, 0));
    assert!(
        !page.contains("<b>s") && !page.contains("4f9c2b7d") && !page.contains("http:") && !page.contains("https:")
    );
}

#[test]
fn a_message_of_which_only_a_sentence_is_in_view_is_excerpted() {
    let rule = "Never delete the folder named quarantine, since the auditors still need it. ";
    let remarks: String =
        (0..200).map(|day| format!("On day {day} the weather was much as it had been before. ")).collect();
    let page = page_with_request(&Scratch::new(), &format!("{rule}{remarks}"));
    assert!(page.contains("<b>#1</b><em>excerpted</em>") && page.contains(&format!("<mark>{rule}</mark>")), "{page}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_filter_works_in_a_browser_and_no_transcript_text_runs() {
    let scratch = Scratch::new();
    let typing = "<script>words.value = 'fin-212'; words.dispatchEvent(new Event('input')); count.textContent = count.value</script>";
    scratch.write("typed.html", page(&scratch) + typing);
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&scratch.path("typed.html").metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let plain = tempfile::tempdir().unwrap();
    std::fs::copy(scratch.path("typed.html"), plain.path().join("page.html")).unwrap();
    chromium.env("HOME", plain.path()).arg(format!("--user-data-dir={}", plain.path().join("profile").display()));
    let dom = run(chromium.arg("--dump-dom").arg(plain.path().join("page.html")), "").ok().stdout;
    assert!(dom.contains("<title>Throughline: &lt;b&gt;s</title>") && dom.contains(">1 of 25</output>"), "{dom}");
    assert_eq!(dom.matches("hidden=\"\"").count(), 24);
}
