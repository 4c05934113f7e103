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
