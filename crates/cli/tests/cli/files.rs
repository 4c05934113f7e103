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
    scratch.write("bad.jsonl", "{\"role\":\"user\",\"content\":\"Hi\"}\n{not json}\n");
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
    capped(r#"cat past.json | "$0" check -"#).fails(1, &["2 GiB"]);

    scratch.write("past.jsonl.zst", compressed(&" ".repeat(16 << 20)).repeat(200));
    for file in ["past.json", "past.jsonl.zst"] {
        for command in ["compact", "ingest", "savings", "eval"] {
            capped(&format!(r#""$0" {command} {file}"#)).fails(1, &[file, "2 GiB"]);
        }
    }
}

fn compressed(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn every_command_reads_a_compressed_log_as_it_reads_the_plain_one() {
    let long = "The café table is renamed. ".repeat(400);
    let text = log("s", &[TURNS, &[&long, "Go on.", "Done."]].concat());
    let text = text.replace(r#""role":"assistant""#, r#""role":"assistant","usage":{"input_tokens":900}"#);
    let results = |name: &str, content: &[u8]| {
        let scratch = Scratch::new();
        scratch.write(name, content);
        let commands: [&[&str]; 8] = [
            &["check", name],
            &["convert", name],
            &["status", name],
            &["ingest", "logs"],
            &["compact", name],
            &["savings", "logs"],
            &["eval", "logs", "--budget", "2k", "--policies", "tail"],
            &["convert", "-"],
        ];
        commands.map(|arguments| {
            let stdin = std::fs::File::open(scratch.path(name)).unwrap();
            let output = scratch.command(arguments).stdin(stdin).output().unwrap();
            assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
            // The evaluation's figures include times.
            if arguments[0] == "eval" {
                String::new()
            } else {
                String::from_utf8(output.stdout).unwrap().replace(".zst", "")
            }
        })
    };
    assert_eq!(results("logs/s.jsonl.zst", &compressed(&text)), results("logs/s.jsonl", text.as_bytes()));
}

#[test]
fn a_file_in_another_wrapping_is_refused_for_that() {
    let scratch = Scratch::new();
    let whole = compressed(&log("s", TURNS));
    for (content, cause) in [
        (&whole[..whole.len() - 9], "not a whole zstd file"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"SQLite format 3\0", "`throughline ingest`"),
    ] {
        scratch.write("log", content);
        scratch.run(&["compact", "log"]).fails(1, &[cause]);
    }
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
