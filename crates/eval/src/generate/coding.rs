//! An agent that fixes one fault after another in an invented Python service.

use serde_json::json;

use super::{Script, pair};

const AREAS: &[&str] = &[
    "billing", "shipping", "catalog", "accounts", "payroll", "inventory", "checkout", "reporting", "messaging",
    "bookings", "refunds", "loyalty", "audit",
];
/// A part, and what else it may be called.
const PARTS: &[(&str, &str)] = &[
    ("scheduler", "job planner"),
    ("importer", "data loader"),
    ("webhook", "callback endpoint"),
    ("cache", "memo layer"),
    ("exporter", "dump writer"),
    ("validator", "input checker"),
    ("notifier", "alert sender"),
];
/// A symptom, its cause and the error that it raises.
const FAULTS: &[(&str, &str, &str)] = &[
    ("hangs under load", "a lock held across a network call", "TimeoutError"),
    ("drops the last record", "an exclusive upper bound", "IndexError"),
    ("runs twice after a restart", "a marker written too late", "DuplicateKeyError"),
    ("is an hour off in summer", "a naive local timestamp", "ValueError"),
    ("garbles accented names", "a Latin-1 decode of UTF-8 input", "UnicodeDecodeError"),
    ("leaks connections", "an early return before the close", "PoolExhausted"),
];
const VERBS: &[&str] = &["load", "merge", "parse", "flush", "resolve", "encode", "retry", "collect", "apply", "split"];
const NOUNS: &[&str] = &["batch", "cursor", "entry", "window", "payload", "record", "token", "header", "queue", "page"];
const ASIDES: &[&str] = &[
    "Keep the public interface as it is.",
    "Support saw it again this morning.",
    "Do not add a dependency for this.",
    "Add a regression test while you are there.",
];

pub(super) fn episode(script: &mut Script, number: usize) {
    let (area, (part, alias)) = pair(AREAS, PARTS, number);
    let topic = format!("{area} {part}");
    let other_words = format!("{alias} for {area}");
    let path = format!("services/{area}/{part}.py");
    let tests = format!("tests/{area}/test_{part}.py");
    let (symptom, cause, error) = *super::pick(&mut script.random, FAULTS);
    let ticket = format!("BUG-{}", script.random.u32(1_000..10_000));
    let function = name(script);
    let aside = script.pick(ASIDES);
    script.user(&format!("The {topic} {symptom}; it is tracked as {ticket}. Please find out why and fix it. {aside}"));
    let asked =
        [format!("Under which ticket is the {topic} tracked?"), format!("What issue id did the {other_words} get?")];
    script.fact("user", &ticket, &topic, asked);

    let matches = script.lines(8..30, |script, _| {
        format!("services/{}/{part}.py:{}:{}", script.pick(AREAS), script.random.u32(1..400), statement(script))
    });
    shell(script, "I will look for where this is handled.", &format!("grep -rn {part} services"), &matches);
    read(script, &path);
    for _ in 0..script.random.u32(1..4) {
        let (area, (part, _)) = pair(AREAS, PARTS, script.random.u32(..=number as u32) as usize);
        read(script, &format!("services/{area}/{part}.py"));
    }

    let test = format!("test_{}", name(script));
    let request = format!("req-{}", script.hex(8));
    let failure = format!("FAILED {tests}::{test}\nE   {error}: {topic} gave up on {request}\n1 failed");
    run_tests(script, &tests, &failure);
    let asked =
        [format!("On which request did the {topic} give up?"), format!("Which call made the {other_words} fail?")];
    script.fact("tool", &request, &topic, asked);

    let setting = format!("{area}_{part}_limit").to_uppercase();
    let limit = script.random.u32(100..9_000);
    let code = script.lines(4..14, |script, _| statement(script));
    let change = json!({"path": path, "old": statement(script), "new": format!("{setting} = {limit}\n{code}")});
    let finding =
        format!("The {topic} fails because of {cause} in `{function}`. I will correct that and bound the work.");
    script.call(&finding, "edit_file", &change, &format!("Updated {path}"));
    let asked = [format!("Why does the {topic} fail?"), format!("What was behind the trouble in the {other_words}?")];
    script.fact("assistant", cause, &topic, asked);
    let asked = [format!("What was {setting} set to?"), format!("What ceiling was written into the {other_words}?")];
    script.fact("action", limit, &setting, asked);
    run_tests(script, &tests, "all passed");

    let commit = script.hex(9);
    let subject = format!("Fix the {topic}");
    let output = format!("[main {commit}] {subject}\n 2 files changed, {} insertions(+)", script.random.u32(5..60));
    shell(script, "", &format!("git commit -m '{subject}' {path} {tests}"), &output);
    let asked = [format!("Which commit fixed the {topic}?"), format!("Under what hash was the {other_words} mended?")];
    script.fact("tool", &commit, &subject, asked);

    let time = format!("{} ms", script.random.u32(20..900));
    script.assistant(&format!(
        "Fixed and committed.\n\n- `{function}` in `{path}` no longer raises `{error}`.\n- One pass of the {topic} now \
         takes {time}.\n- `{test}` covers the case, and the other tests still pass."
    ));
    let asked = [format!("How long does one pass of the {topic} take?"), format!("How fast is the {other_words} now?")];
    script.fact("assistant", time, &topic, asked);
}

fn shell(script: &mut Script, remark: &str, command: &str, output: &str) {
    script.call(remark, "bash", &json!({"command": command}), output);
}

fn read(script: &mut Script, path: &str) {
    let source = script.lines(30..140, |script, line| match line % 9 {
        1 => format!("{line}\tdef {}(self, {}):", name(script), script.pick(NOUNS)),
        _ => format!("{line}\t{}", statement(script)),
    });
    script.call("", "read_file", &json!({"path": path}), &source);
}

fn run_tests(script: &mut Script, tests: &str, verdict: &str) {
    let passed = script.lines(10..35, |script, _| format!("{tests}::test_{} PASSED", name(script)));
    let output = format!("{passed}\n{verdict} in {:.2}s", script.random.f64() * 9.0);
    shell(script, "", &format!("pytest -v {tests}"), &output);
}

fn name(script: &mut Script) -> String {
    format!("{}_{}_{}", script.pick(VERBS), script.pick(NOUNS), script.pick(NOUNS))
}

fn statement(script: &mut Script) -> String {
    let left = script.pick(NOUNS);
    let right = script.pick(NOUNS);
    let verb = script.pick(VERBS);
    match script.random.u32(..5) {
        0 => format!("    if {left} is None or len({right}) > {}:", script.random.u32(1..99)),
        1 => format!("    log.debug(\"could not {verb} the {left}: %s\", {right})"),
        2 => format!("    # The {left} may be stale here, so {verb} the {right} first."),
        3 => format!("    return [{verb}({left}) for {left} in self.{right}s]"),
        _ => format!("    {left} = self.{verb}_{right}({right})"),
    }
}
