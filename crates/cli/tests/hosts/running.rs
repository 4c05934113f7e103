//! `throughline run` around a shell.

use std::{
    io::{BufRead, BufReader},
    process::Command,
};

use crate::user::{PROGRAM, User, finish, succeeded, text};

#[test]
fn the_agent_keeps_its_input_its_output_and_its_exit_code() {
    let user = User::new();
    let ran =
        user.feed(&["run", "--", "/bin/sh", "-c", r#"read line; echo "$line $1"; exit 7"#, "sh", "--help"], "hello\n");
    assert_eq!((ran.status.code(), text(&ran.stdout).as_str()), (Some(7), "hello --help\n"));
    assert!(text(&ran.stderr).starts_with("throughline: no request") && text(&ran.stderr).lines().count() == 1);
    assert_eq!(user.run(&["run", "--", "/bin/sh", "-c", "kill -9 $$"]).status.code(), Some(137));

    let missing = user.run(&["run", "--", "no-such-agent"]);
    assert!(missing.status.code() == Some(127) && text(&missing.stderr).contains("cannot run no-such-agent"));
    assert!(!text(&missing.stderr).contains("no request"));
}

#[test]
fn each_address_becomes_a_proxys_and_keeps_its_version() {
    let user = User::new();
    let print = r#"echo "$ANTHROPIC_BASE_URL $OPENAI_BASE_URL $OPENAI_API_BASE $no_proxy""#;
    let mut command = user.start(PROGRAM, &["run", "--", "/bin/sh", "-c", print]);
    command.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:9/claude").env("OPENAI_BASE_URL", "http://127.0.0.1:9/v1/");
    let printed = succeeded(finish(command.env("NO_PROXY", "intranet"), ""));
    let without_ports = printed.replace(|letter: char| letter.is_ascii_digit(), "");
    assert_eq!(without_ports, "http://...: http://...:/v http://...:/v intranet,...\n");
    assert!(!printed.contains(":9/"), "{printed}");

    let refused = finish(command.env("OPENAI_BASE_URL", "localhost:8080"), "");
    assert!(!refused.status.success() && text(&refused.stderr).contains("OPENAI_BASE_URL"));
}

#[test]
fn an_address_that_only_an_env_file_holds_is_neither_hidden_nor_followed() {
    let user = User::new();
    let project = tempfile::tempdir().unwrap();
    let env_file =
        "# ANTHROPIC_BASE_URL=off\r\nANTHROPIC_BASE_URL=\r\nexport OPENAI_BASE_URL = \"http://127.0.0.1:9/v1\"\r\n";
    std::fs::write(project.path().join(".env"), env_file).unwrap();
    let mut command = user.start(PROGRAM, &["run", "--", "/bin/sh", "-c", "echo ran"]);
    let refused = finish(command.current_dir(project.path()), "");
    assert!(refused.stdout.is_empty() && text(&refused.stderr).contains(".env sets OPENAI_BASE_URL"), "{refused:?}");
    assert_eq!(succeeded(finish(command.env("OPENAI_BASE_URL", "http://127.0.0.1:9/v1"), "")), "ran\n");
}

#[test]
fn an_env_file_is_noticed_under_other_names_and_in_other_places() {
    for (file, argument, is_loaded) in [
        (".env.production", "", true),
        ("config/local.env", "", true),
        ("agent/.env", "agent", true),
        ("keys/gateway", "--env-file=keys/gateway", true),
        (".env.example", "", false),
        ("other-project/.env", "", false),
    ] {
        let project = tempfile::tempdir().unwrap();
        let path = project.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "OPENAI_BASE_URL=http://127.0.0.1:9/v1").unwrap();
        let user = User::new();
        let mut command = user.start(PROGRAM, &["run", "--", "/bin/sh", "-c", "true", argument]);
        let ran = finish(command.current_dir(project.path()), "");
        assert_eq!(text(&ran.stderr).contains("sets OPENAI_BASE_URL"), is_loaded, "{file}: {ran:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn we_may_open_more_files_and_the_agent_keeps_its_own_limit() {
    let agent = "ulimit -Sn; until /bin/grep -q 'open files *2000 ' /proc/$PPID/limits || [ $((n += 1)) = 500 ]; do \
                 /bin/sleep 0.02; done; [ ${n:-0} != 500 ]";
    let limited = r#"ulimit -Sn 300; ulimit -Hn 2000; exec "$0" run -- /bin/sh -c "$1""#;
    let user = User::new();
    assert_eq!(succeeded(finish(&mut user.start("/bin/sh", &["-c", limited, PROGRAM, agent]), "")), "300\n");
}

#[test]
fn a_signal_reaches_the_agent_and_we_wait_for_its_end() {
    for (signal, code) in [("TERM", 21), ("HUP", 22)] {
        let user = User::new();
        let script = format!("trap 'exit {code}' {signal}; echo ready; while :; do /bin/sleep 0.05; done");
        let mut running = user.start(PROGRAM, &["run", "--", "/bin/sh", "-c", &script]).spawn().unwrap();
        BufReader::new(running.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let kill = format!("kill -{signal} {}", running.id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(running.wait().unwrap().code(), Some(code));
    }
}
