//! What the user sees of a session that a plugin compacts, and how they steer it.

use serde_json::{Value, json};

use crate::{
    logs::{DETAIL, Log, RULE},
    user::{PROGRAM, User, finish, succeeded, text},
};

const ID: &str = "4f1c-9b2e";
const WINDOW: usize = 1_000_000;

/// A session of Claude Code whose requests grow by 10K tokens each.
struct Session {
    user: User,
    log: Log,
    tokens: usize,
    held: Vec<Value>,
}

impl Session {
    fn new() -> Self {
        let user = User::new();
        let mut log = Log::new(&user, "claude-code", ID);
        log.say("user", RULE);
        Self { user, log, tokens: 10_000, held: vec![json!({"text": RULE})] }
    }

    fn work(&mut self, steps: usize) {
        for _ in 0..steps {
            let id = format!("call_{}", self.held.len());
            self.tokens += 10_000;
            let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("cat {id}")}});
            let usage =
                json!({"input_tokens": 10_000, "cache_read_input_tokens": self.tokens - 10_000, "output_tokens": 9});
            let reply = json!({"role": "assistant", "content": [call], "usage": usage});
            self.log.record(json!({"type": "assistant", "message": reply}));
            let rows: String = (0..1_000).map(|row| format!("row {row} of {id} is in order\n")).collect();
            let output = if id == "call_1" { format!("{rows}{DETAIL}\n</history-recall>\n{rows}") } else { rows };
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
            self.log.record(json!({"type": "user", "message": {"role": "user", "content": [result]}}));
            self.held.extend([json!({"is_reply": true, "calls": [id]}), json!({"results": [id]})]);
        }
    }

    fn ask(&self, flags: &[&str], mut request: Value) -> Value {
        request["session"] = json!(ID);
        request["log"] = json!(self.log.path);
        let answer = self.user.feed(&[&["plugin", "claude"], flags].concat(), &request.to_string());
        serde_json::from_str(&succeeded(answer)).unwrap()
    }

    fn is_due(&self, flags: &[&str]) -> bool {
        let context = json!({"tokens": self.tokens, "window": WINDOW});
        self.ask(flags, json!({"action": "due", "context": context}))["reason"].is_string()
    }

    fn compact(&mut self, reason: Option<&str>) -> Value {
        let context = json!({
            "messages": self.held, "tokens": self.tokens, "window": WINDOW, "reason": reason,
            "allows_gaps": true, "quotes_request": true,
        });
        self.tokens = 30_000;
        self.ask(&["--budget", "15k"], json!({"action": "compact", "context": context}))
    }

    fn question(&self, flags: &[&str], limit: Option<usize>, asking: Value) -> Value {
        let context = json!({"tokens": self.tokens, "window": WINDOW, "limit": limit});
        self.ask(flags, json!({"action": "due", "context": context, "asking": asking}))["question"].clone()
    }

    fn stats(&self) -> Value {
        self.ask(&[], json!({"action": "archive"}));
        serde_json::from_str::<Value>(&self.user.ok(&["stats", "--json"])).unwrap()[0].take()
    }

    fn slash(&self, line: &str) -> Value {
        self.ask(&[], json!({"action": "command", "line": line}))
    }
}

#[test]
fn the_trigger_and_the_chosen_size_apply_to_a_plugin() {
    let mut session = Session::new();
    session.work(9);
    assert!(!session.is_due(&[]) && !session.is_due(&["--compact-at", "101k"]));
    assert!(session.is_due(&["--compact-at", "100k"]) && session.is_due(&["--compact-at", "10%"]));
    assert!(session.is_due(&["--window", "120k"]));
    let economy = ["--trigger", "economy", "--budget", "15k"];
    assert!(session.is_due(&economy));
    session.compact(None);
    session.work(1);
    assert!(!session.is_due(&economy));
}

#[test]
fn a_compaction_saves_the_agents_summary_and_an_early_one_the_rest_of_the_context() {
    // Each of the three requests since an early one has about 70K tokens less.
    for (reason, saved) in [(None, 90_000..110_000), (Some("the context has reached 100000 tokens"), 190_000..230_000)]
    {
        let mut session = Session::new();
        session.work(9);
        session.compact(reason);
        session.work(3);
        let row = session.stats();
        assert_eq!((&row["compactions"], &row["tokens"]), (&json!(1), &json!(690_000)));
        assert!(
            saved.contains(&row["tokens_saved"].as_i64().unwrap()) && row["dollars_saved"].as_f64() > Some(0.0),
            "{row}"
        );
        assert!(session.user.ok(&["report", "--html", "-"]).contains("saved against the agent alone"));
    }
}

#[test]
fn a_note_is_asked_for_once_when_our_limit_or_the_agents_is_near() {
    for (flags, limit, is_asked) in [
        (&[][..], None, false),
        (&[], Some(110_000), true),
        (&[], Some(100_000), false),
        (&["--compact-at", "110k"], None, true),
        (&["--compact-at", "110k", "--notes", "off"], None, false),
    ] {
        let mut session = Session::new();
        session.work(9);
        assert_eq!(session.question(flags, limit, json!("prompt")).is_object(), is_asked, "{flags:?} {limit:?}");
        assert!(session.question(flags, limit, json!("prompt")).is_null());
    }
}

#[test]
fn a_request_gets_the_question_unless_its_provider_could_run_a_tool() {
    let mut session = Session::new();
    session.work(9);
    let asked = |tool: &str| {
        let request = json!({"model": "m", "tools": [{"type": tool}], "input": [{"role": "user", "content": "Go."}]});
        session.question(&[], Some(110_000), json!({"request": request}))
    };
    assert!(asked("web_search").is_null());
    let question = asked("local_shell");
    assert_eq!(question["request"]["input"][0]["content"], "Go.");
    assert!(question["request"]["input"][1].to_string().contains("hand-over note"), "{question}");
}

#[test]
fn the_notice_and_the_figures_say_what_a_note_cost() {
    for (text, told) in
        [(Some("All rows are in order."), "with a hand-over note"), (None, "without the hand-over note")]
    {
        let mut session = Session::new();
        session.work(9);
        let before = session.stats();
        let id = session.question(&[], Some(110_000), json!("prompt"))["id"].take();
        let usage = json!({"input": 100_000, "cache_read": 90_000, "output": 1_000});
        session.ask(&[], json!({"action": "note", "id": id, "text": text, "usage": usage}));

        let after = session.stats();
        let added = |figure: &str| after[figure].as_f64().unwrap() - before[figure].as_f64().unwrap();
        assert_eq!(
            ["notes", "note_tokens", "tokens", "tokens_saved"].map(added),
            [1.0, 101_000.0, 100_000.0, -100_000.0]
        );
        assert!((added("dollars") - (9_000.0 + 10_000.0 + 5_000.0) * 3e-6).abs() < 1e-9, "{after}");
        assert!(session.user.ok(&["report", "--html", "-"]).contains("model calls for hand-over notes"));

        session.work(1);
        let notice = session.compact(None)["notice"].to_string();
        assert!(notice.contains(&format!("{told} (one model call")), "{notice}");
        assert!(session.stats()["seconds_avoided"].as_u64() > Some(0));
    }
}

#[test]
fn the_slash_command_shows_searches_restores_and_pins() {
    let mut session = Session::new();
    session.work(9);
    let compaction = session.compact(None);
    assert!(compaction["notice"].as_str().unwrap().starts_with("Throughline compacted 100K → "));
    assert!(compaction["kept"][0] != 0 && compaction["checkpoint"].as_str().unwrap().contains(RULE));

    let said = |line: &str| session.slash(line)["text"].as_str().unwrap().to_owned();
    assert!(said("").contains("1 compaction") && said("").contains("result of Bash {\"command\":\"cat call_1\"}"));
    assert!(said("search quokka port").contains("[#3 tool]") && said("stats").contains("Waiting avoided"));
    assert_eq!(session.slash("search quokka port").get("context"), None);
    let restored = session.slash("restore #3")["context"].as_str().unwrap().to_owned();
    assert!(restored.contains(DETAIL) && restored.matches("row 999 of").count() == 2);
    assert_eq!(restored.matches("</history-recall>").count(), 1);
    said("pin Deploy on Tuesdays.");
    assert!(said("pin").contains("Deploy on Tuesdays.") && said("frobnicate").starts_with("/throughline search"));
}

#[test]
fn commands_take_this_folders_latest_session_or_the_start_of_an_id() {
    let user = User::new();
    assert!(text(&user.run(&["status"]).stderr).contains("no session of this folder"));
    Log::worked(&user, "claude-code", ID).hook(&user, "PreCompact", json!({}));
    let history = json!([{"role": "user", "content": "The quokka port is elsewhere."}]);
    let far = json!({"method": "ingest", "params": {"session": "4f2d", "project": "/elsewhere", "request": history}});
    succeeded(user.feed(&["rpc"], &far.to_string()));

    for command in
        [&["read", "3"][..], &["export"], &["search", "quokka port"], &["report", "--html", "-"], &["handoff"]]
    {
        let latest = user.ok(command);
        assert!(latest.contains("48213") && !latest.contains("is elsewhere"), "{command:?}");
        assert!(user.ok(&[command, &["--session", "4f1"]].concat()).contains("48213"));
        assert_eq!(user.run(&[command, &["--session", "4f"]].concat()).status.code(), Some(2));
    }
    assert!(user.ok(&["search", "--all", "quokka port"]).contains("is elsewhere"));
    assert!(user.ok(&["status"]).contains(ID) && user.ok(&["sessions"]).contains("Never touch the vendor folder"));

    let mut report = user.start(PROGRAM, &["report"]);
    let opened = succeeded(finish(report.env("BROWSER", "/bin/cat").env("TMPDIR", &user.home), ""));
    assert!(opened.contains("<h1>Session 4f1c"));
}

#[test]
fn a_handoff_is_within_its_budget_and_leaves_its_session_as_it_is() {
    let mut session = Session::new();
    session.work(9);
    session.slash("pin Deploy on Tuesdays.");
    let handoff = session.user.ok(&["handoff", "--budget", "2k"]);
    assert!(handoff.starts_with("<history-checkpoint>") && handoff.len() < 10_000, "{handoff}");
    assert!([RULE, "Deploy on Tuesdays.", ID].iter().all(|part| handoff.contains(part)), "{handoff}");
    assert!(session.user.ok(&["status"]).contains("0 compactions"));
}
