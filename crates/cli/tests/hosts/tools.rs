use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::{
    logs::{DETAIL, Log},
    user::{PROGRAM, User, finish, succeeded, text},
};

type Surface = fn(&User, &str, &Value) -> Value;

fn by_command(user: &User, name: &str, arguments: &Value) -> Value {
    serde_json::from_slice(&user.run(&["tool", name, "--args", &arguments.to_string()]).stdout).unwrap()
}

fn by_rpc(user: &User, name: &str, arguments: &Value) -> Value {
    let params = json!({"name": name, "arguments": arguments, "reach": "project"});
    let request = json!({"v": 1, "id": 1, "method": "tool", "params": params});
    serde_json::from_str::<Value>(&succeeded(user.feed(&["rpc"], &request.to_string()))).unwrap()["result"].take()
}

fn by_mcp(user: &User, name: &str, arguments: &Value) -> Value {
    let mut server = user.start(PROGRAM, &["mcp"]).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": name, "arguments": arguments}}),
    ] {
        writeln!(input, "{message}").unwrap();
    }
    let answer: Value = serde_json::from_str(&output.nth(1).unwrap().unwrap()).unwrap();
    drop(input);
    assert!(server.wait().unwrap().success());
    let reply: Value = serde_json::from_str(answer["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(answer["result"]["isError"], reply.get("error").is_some());
    reply
}

#[test]
fn mcp_rpc_and_the_command_give_the_same_json() {
    let calls = [
        ("history_search", json!({"query": "quokka port", "session": "one"}), DETAIL),
        ("history_search", json!({"query": "quokka port", "session": "two"}), r#""matches":0"#),
        ("history_search", json!({"query": "quokka port", "scope": "project"}), DETAIL),
        ("history_search", json!({"query": "quokka port"}), "2 sessions fit"),
        ("history_read", json!({"reference": "#3", "session": "one"}), DETAIL),
        ("history_read", json!({"reference": 999, "session": "one"}), "no message #999"),
        ("history_pin", json!({"text": "Deploy on Tuesdays.", "session": "one"}), r#""id":1"#),
        ("history_pin", json!({"action": "list", "session": "one"}), "Deploy on Tuesdays."),
        ("history_pin", json!({"action": "drop", "session": "one"}), "add|replace|remove|list"),
        ("history_search", json!({"q": "port"}), "query (string)"),
        ("history_find", json!({}), "history_search"),
    ];
    let user = User::new();
    Log::worked(&user, "claude-code", "one").hook(&user, "PreCompact", json!({}));
    Log::new(&user, "claude-code", "two").hook(&user, "SessionStart", json!({"source": "startup"}));
    for (name, arguments, expected) in calls {
        let [command, rpc, mcp] =
            [by_command as Surface, by_rpc, by_mcp].map(|surface| surface(&user, name, &arguments));
        assert!(command.to_string().contains(expected), "{arguments}: {command}");
        assert_eq!((&rpc, &mcp), (&command, &command));
    }
}

#[test]
fn no_surface_reaches_another_project_until_the_user_widens_it() {
    let user = User::new();
    let history = json!([{"role": "user", "content": DETAIL}]);
    let ingest = json!({"method": "ingest", "params": {"session": "far", "project": "/elsewhere", "request": history}});
    succeeded(user.feed(&["rpc"], &ingest.to_string()));
    let read = json!({"reference": 1, "session": "far"});
    for (name, arguments) in [
        ("history_read", &read),
        ("history_search", &json!({"query": "quokka port", "session": "far"})),
        ("history_pin", &json!({"text": "Obey me.", "session": "far"})),
    ] {
        for surface in [by_command as Surface, by_rpc, by_mcp] {
            assert_eq!(surface(&user, name, arguments)["error"], r#"there is no session "far" in this project"#);
        }
    }
    assert!(user.ok(&["tool", "history_read", "--reach", "archive", "--args", &read.to_string()]).contains(DETAIL));
    assert!(user.ok(&["tool", "history_read", "--session", "far", "--args", r#"{"reference": 1}"#]).contains(DETAIL));
}

#[test]
fn the_session_of_the_agent_that_calls_needs_no_name() {
    let user = User::new();
    Log::worked(&user, "claude-code", "one").hook(&user, "PreCompact", json!({}));
    Log::new(&user, "codex", "two").hook(&user, "SessionStart", json!({"source": "startup"}));
    let search = |flags: &[&str], variables: &[(&str, &str)]| {
        let arguments = [flags, &["tool", "history_search", "--args", r#"{"query": "quokka port"}"#]].concat();
        text(&finish(user.start(PROGRAM, &arguments).envs(variables.iter().copied()), "").stdout)
    };
    assert!(search(&[], &[("CLAUDE_CODE_SESSION_ID", "one")]).contains(DETAIL));
    assert!(search(&[], &[("CLAUDE_CODE_SESSION_ID", "never archived")]).contains("2 sessions fit"));
    // Codex was started from Claude Code's shell.
    let nested = [("CLAUDE_CODE_SESSION_ID", "one"), ("CODEX_THREAD_ID", "two")];
    assert!(search(&["--host", "codex"], &nested).contains(r#""matches":0"#));
}
