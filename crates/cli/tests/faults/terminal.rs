//! Archived text is shown, never obeyed.

#![cfg(target_os = "linux")]

use crate::home::{Backend, succeeded};

#[test]
fn a_terminal_gets_no_escape_code_and_a_pipe_gets_the_original() {
    let home = Backend::Sqlite.home();
    let text = "title \u{1b}]0;owned\u{7} and \u{9b}2J";
    let file = home.write("codes.json", &serde_json::json!([{"role": "user", "content": text}]).to_string());
    home.run(&["ingest", &file, "--session", "s"]);
    assert!(home.run(&["read", "--session", "s", "1"]).contains(text));
    for command in ["read --session s 1", "search title", "export --session s"] {
        let in_terminal = format!(r#"exec script --quiet --return --command "'$0' {command} 2>/dev/null" /dev/null"#);
        let shown = succeeded(home.command_after(&in_terminal, &[]).output().unwrap());
        assert!(shown.contains("owned") && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{shown:?}");
    }
}
