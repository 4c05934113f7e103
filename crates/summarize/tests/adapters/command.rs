use std::time::Duration;

use throughline_core::Result;
use throughline_summarize::{Adapter, Config};

use crate::server::{rounds, summarize, summarizer};

async fn run(command: &str, seconds: f64) -> Result<String> {
    let mut config = Config::new(Adapter::Command);
    config.command = Some(command.into());
    config.timeout = Duration::from_secs_f64(seconds);
    // More than a pipe holds.
    summarize(&summarizer(config), &rounds(400)).await.0
}

#[tokio::test]
async fn the_prompt_goes_to_stdin_and_the_summary_comes_from_stdout() {
    assert_eq!(run("grep -c 'marker[0-9]*x'", 60.0).await.unwrap(), "400");
    assert!(run("cat", 60.0).await.unwrap().contains("marker399x"));
}

#[tokio::test]
async fn there_is_no_shell_and_stdin_may_stay_unread() {
    assert_eq!(run("echo $HOME; done", 60.0).await.unwrap(), "$HOME; done");
}

#[tokio::test]
async fn a_command_that_fails_hangs_or_floods_gives_no_summary() {
    let cases = [
        ("sh -c 'echo half a summary; cat >&2; exit 3'", 60.0, "exit status: 3"),
        ("./no-such-program", 60.0, "cannot be run"),
        ("sleep 3600", 0.2, "timed out"),
        ("yes", 60.0, "more than"),
    ];
    for (command, seconds, words) in cases {
        let failure = format!("{:#}", run(command, seconds).await.unwrap_err());
        assert!(failure.contains(words) && !failure.contains("marker"), "{failure}");
    }
}
