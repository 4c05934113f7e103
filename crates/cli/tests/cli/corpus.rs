use std::path::PathBuf;

use crate::support::*;

fn files() -> Vec<PathBuf> {
    let list = |folder| {
        std::fs::read_dir(project_file("../shared/corpus/") + folder).expect("the corpus is beside the project")
    };
    let files: Vec<_> = list("long").chain(list("short")).map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn every_file_is_valid_in_every_format_before_and_after_compaction() {
    for file in files() {
        let scratch = Scratch::new();
        let file = file.to_str().unwrap();
        for format in ["openai-chat", "anthropic", "responses"] {
            let converted = scratch.run(&["convert", file, "--to", format]).ok().stdout;
            let compacted =
                scratch.run(&["compact", file, "--to", format, "--budget", "8000", "--session", "s"]).ok().stdout;
            for output in [&converted, &compacted] {
                let checked = scratch.pipe(&["check", "-"], output);
                assert_eq!(checked.code, 0, "{file} as {format}: {}", checked.stdout);
            }
            assert!(
                scratch.run(&["export", "--session", "s", "--to", format]).ok().stdout == converted,
                "{file} as {format}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn the_guide_shows_real_savings() {
    let printed = Scratch::new().run(&["savings", &project_file("../shared/corpus/long")]).ok().stdout;
    let guide = std::fs::read_to_string(project_file("docs/guides/measure.md")).unwrap();
    assert!(guide.contains(&printed), "it now prints:\n{printed}");
}
