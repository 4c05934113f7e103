//! The commands by which docs/internals/tasks.md has an agent sit a task.

use std::{
    io::{Seek, Write},
    process::Command,
};

#[test]
fn a_reply_on_stdin_shows_only_what_is_new() {
    let folder = tempfile::tempdir().unwrap();
    let eval = |arguments: &str, reply: &str| {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(reply.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
        let output = command.arg("eval").args(arguments.split(' ')).current_dir(&folder).stdin(stdin).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(eval("--tasks=glazes --arms ours --sit run", "").contains("barium"));
    let fire = |recipe: &str| format!(r#"{{"tool": "fire_test", "arguments": {{"recipe": "{recipe}"}}}}"#);
    let new = eval("--tasks --sit run --reply", &format!(r#"{{"calls": [{}, {}]}}"#, fire("G01"), fire("G02")));
    assert!(new.contains("one call of a long tool") && !new.contains("Firing of G02"), "{new}");
    assert!(new.starts_with("[tool]\nFiring of G01") && !new.contains("barium"), "{new}");
    let whole = eval("--tasks --sit run", "");
    assert!(whole.contains("barium") && whole.ends_with(&new));

    assert!(eval("--tasks run", "").contains("no finished run"));
    for _turn in 0..4 {
        eval("--tasks --sit run --reply", r#"{"say": "I give up."}"#);
    }
    assert!(eval("--tasks run", "").contains("never compacted: glazes, ours"));
}
