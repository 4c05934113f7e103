use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread::JoinHandle,
};

use serde_json::{Value, json};

use crate::support::{Scratch, example, run};

const SUMMARY: &str = "The invoice bug was looked into and understood.";
const KEY: &str = "a-key-for-this-test";

/// A server for one request. It gives its URL, and the request's headers once it has answered.
fn serve_once(status: u16, body: Value) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let answer = move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let mut head = String::new();
        while stream.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").unwrap();
        head
    };
    (url, std::thread::spawn(answer))
}

#[test]
fn a_summarizer_from_the_file_gets_its_key_directly_and_the_key_is_kept_nowhere() {
    let scratch = Scratch::new();
    let reply = json!({"choices": [{"message": {"content": SUMMARY}, "finish_reason": "stop"}]});
    let (url, server) = serve_once(200, reply);
    let (proxy, unused) = serve_once(403, json!({}));
    scratch.write("home/config.toml", format!("summarizer = 'openai'\nsummarizer-url = '{url}'\nstrict = true"));
    let mut command = scratch.command(&["compact", &example(), "--budget", "1200", "--report", "report.json"]);
    command.env("OPENAI_API_KEY", KEY).env("HTTP_PROXY", proxy);
    // As on a system without CA certificates.
    let ran = run(command.env("SSL_CERT_FILE", "none").env("SSL_CERT_DIR", "none"), "").ok();
    assert!(ran.stdout.contains(SUMMARY) && ran.stderr.contains("summary: written"), "{ran:?}");
    assert!(server.join().unwrap().contains(&format!("Bearer {KEY}")) && !unused.is_finished());
    let report = std::fs::read_to_string(scratch.path("report.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["summary"]["spent"]["requests"], 1);
    let archive = String::from_utf8_lossy(&std::fs::read(scratch.path("home/archive.db")).unwrap()).into_owned();
    assert!([ran.stdout, ran.stderr, report, archive].iter().all(|text| !text.contains(KEY)));
    assert!(
        !scratch
            .run(&["compact", &example(), "--budget", "1200", "--summarizer", "none"])
            .ok()
            .stdout
            .contains(SUMMARY)
    );
}

#[test]
fn a_failed_summary_is_a_note_unless_strict() {
    let scratch = Scratch::new();
    let compact = |more: &[&str]| {
        let (url, _) = serve_once(429, json!({"error": {"type": "insufficient_quota"}}));
        let flags = ["compact", &example(), "--budget", "1200", "--summarizer", "responses", "--summarizer-url", &url];
        scratch.run(&[&flags, more].concat())
    };
    let lenient = compact(&[]).ok();
    assert!(lenient.stderr.contains("out of credit"), "{lenient:?}");
    assert_eq!(lenient.stdout, scratch.run(&["compact", &example(), "--budget", "1200"]).ok().stdout);
    compact(&["--strict"]).fails(1, &["out of credit"]);
}

#[cfg(unix)]
#[test]
fn a_command_writes_the_summary_of_a_policy_that_needs_one() {
    let scratch = Scratch::new();
    let example = example();
    let handoff = ["compact", &example, "--budget", "1200", "--policy", "handoff"];
    scratch.run(&handoff).fails(2, &["needs a model", "--summarizer"]);
    scratch.run(&[&handoff[..], &["--summarizer", "command"]].concat()).fails(2, &["--summarizer-command"]);
    let ran = scratch.run(&[&handoff[..], &["--summarizer-command", &format!("echo {SUMMARY}")]].concat());
    assert!(ran.ok().stdout.contains(SUMMARY));
}
