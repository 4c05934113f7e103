//! Real transcripts, from the folder that `THROUGHLINE_CORPUS` names or else `../shared/corpus`.

use std::{env, fs, path::PathBuf};

use serde_json::Value;
use throughline_core::{Format, Message, Role};
use throughline_formats::{check, convert, read};

use crate::support::assert_growth;

fn corpus() -> PathBuf {
    let beside = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus").into();
    env::var_os("THROUGHLINE_CORPUS").map_or_else(beside, PathBuf::from)
}

fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let paths = ["long", "short"].into_iter().flat_map(|folder| fs::read_dir(corpus().join(folder)).unwrap());
    paths
        .map(|entry| entry.unwrap().path())
        .map(|path| (path.file_stem().unwrap().display().to_string(), fs::read(path).unwrap()))
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn every_file_converts_whole_to_every_format() {
    let counts: Value = serde_json::from_slice(&fs::read(corpus().join("exams/counts.json")).unwrap()).unwrap();
    for (name, bytes) in files() {
        let source = read(&bytes).unwrap();
        for &format in Format::ALL {
            let once = convert(&source, Some(format)).unwrap().json;
            let again = read(once.as_bytes()).unwrap();
            assert_eq!((again.format, check(&again)), (format, vec![]), "{name}");
            assert!(convert(&again, Some(format)).unwrap().json == once, "{name} changes again in {format}");
            let calls = again.messages.iter().flat_map(Message::calls).count() as u64;
            let users = again.messages.iter().filter(|message| message.role() == Role::User).count() as u64;
            let expected = |key: &str| counts[&name][key].as_u64().unwrap_or(1);
            assert!(calls >= expected("calls") && users + 1 >= expected("user messages"), "{name}: {calls}, {users}");
        }
    }
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn every_log_reads_the_same_as_it_grows() {
    for (name, bytes) in files().filter(|(name, _)| ["cc-", "codex-", "pi-"].iter().any(|host| name.starts_with(host)))
    {
        let resumed = assert_growth(&bytes, (1..=40).map(|step| bytes.len() * (step + 8) / 48));
        assert!(resumed > 0, "{name} never resumed");
    }
}
