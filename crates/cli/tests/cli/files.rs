//! Files as people really save them.

use crate::support::*;

const TURNS: &[&str] = &["Rename the café table.", "Done: 表 is renamed.", "Thanks."];

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn compacted(content: impl AsRef<[u8]>) -> Ran {
    let scratch = Scratch::new();
    scratch.write("log.jsonl", content);
    scratch.run(&["compact", "log.jsonl"])
}

#[test]
fn ordinary_variants_give_the_same_result_as_a_clean_file() {
    let clean = log("s", TURNS);
    let expected = compacted(&clean).ok().stdout;
    assert!(expected.contains("café"));
    let variants = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        utf16(&clean.replace('\n', "\r\n")),
        clean.replace('\n', "\n\n  \n").into_bytes(),
        clean.replacen('\n', "", 1).into_bytes(),
        format!("{{\"type\":\"from-the-future\"}}\n{clean}{{\"type\":\"another\",\"x\":1}}\n").into_bytes(),
    ];
    for (at, variant) in variants.iter().enumerate() {
        let ran = compacted(variant).ok();
        assert_eq!((ran.stdout, ran.stderr.lines().count()), (expected.clone(), 1), "variant {at}");
    }
}

#[test]
fn a_half_written_last_line_and_a_lone_surrogate_get_a_note() {
    let clean = log("s", TURNS);
    for odd in [format!("{clean}{{\"type\":\"user\",\"mess"), clean.replace("Thanks.", r"Thanks.\ud83d")] {
        let ran = compacted(odd).ok();
        assert!(ran.stdout.contains("Thanks.") && ran.stderr.starts_with("note: log.jsonl"), "{ran:?}");
    }
}

#[test]
fn bad_input_names_the_file_the_line_and_the_cause_and_stores_nothing() {
    let scratch = Scratch::new();
    scratch.write("bad.jsonl", log("s", TURNS).replacen('\n', "\n{not json}\n", 1));
    scratch.write("empty.json", "");
    for command in ["compact", "ingest"] {
        scratch.run(&[command, "bad.jsonl"]).fails(1, &["bad.jsonl", "line 2", "JSON"]);
        scratch.run(&[command, "empty.json"]).fails(1, &["empty.json"]);
    }
    assert!(scratch.sessions().is_empty());
}

#[test]
fn the_configuration_file_may_be_saved_in_any_of_those_ways() {
    let text = "# small\r\nbudget = 10\r\n";
    for content in [text.as_bytes().to_vec(), format!("\u{feff}{text}").into_bytes(), utf16(text)] {
        let scratch = Scratch::new();
        scratch.write("home/config.toml", content);
        scratch.run(&["compact", &example()]).fails(3, &["budget of 10"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn input_that_is_larger_than_memory_is_refused() {
    let scratch = Scratch::new();
    let capped = |script: &str| {
        let mut shell = std::process::Command::new("/bin/sh");
        shell.env_clear().env("HOME", scratch.path("")).current_dir(scratch.path(""));
        shell.envs([("TOKIO_WORKER_THREADS", "2"), ("MALLOC_ARENA_MAX", "1")]);
        run(shell.args(["-c", &format!("ulimit -v 600000; {script}"), env!("CARGO_BIN_EXE_throughline")]), "")
    };
    for (name, megabytes) in [("within.json", 1_900), ("past.json", 3_000)] {
        std::fs::File::create(scratch.path(name)).unwrap().set_len(megabytes << 20).unwrap();
    }
    capped(r#""$0" check within.json"#).fails(1, &["memory"]);
    capped(r#""$0" ingest within.json"#).fails(1, &["memory"]);
    capped(r#""$0" check - <past.json"#).fails(1, &["2 GiB"]);
    capped(r#""$0" rpc <past.json"#).fails(1, &["2 GiB"]);
}

#[test]
fn a_file_of_another_tool_is_refused_by_name_and_nothing_is_stored() {
    let scratch = Scratch::new();
    scratch.write("other.jsonl", r#"{"role": "user", "message": {"content": [{"type": "text", "text": "Hello."}]}}"#);
    for command in ["check", "convert", "compact", "ingest"] {
        scratch.run(&[command, "other.jsonl"]).fails(1, &["other.jsonl", "Cursor", "not read"]);
    }
    assert!(scratch.sessions().is_empty());
}

#[test]
fn an_mcp_client_that_reads_no_answer_is_no_error() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let client = serde_json::json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    scratch.write(
        "hello",
        format!("{}\n", serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client})),
    );
    let hello = std::fs::File::open(scratch.path("hello")).unwrap();
    assert!(scratch.command(&["mcp"]).stdin(hello).stdout(writer).status().unwrap().success());
}
