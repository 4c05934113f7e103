use crate::support::*;

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let scratch = Scratch::new();
    scratch.write(".config/throughline/config.toml", "window = 11000\nresult_cap = 0");
    let window = |variable: Option<&str>, flags: &[&str]| {
        let mut command = scratch.command(&["status", &example(), "--json"]);
        command.args(flags).envs(variable.map(|value| ("THROUGHLINE_WINDOW", value)));
        command.args(["--config", ".config/throughline/config.toml"]);
        run(&mut command, "").json()["window"].clone()
    };
    assert_eq!(
        [window(None, &[]), window(Some("22k"), &[]), window(Some("22k"), &["--window", "33000"])],
        [11_000, 22_000, 33_000]
    );
}

#[test]
fn the_files_home_and_host_are_used_and_a_relative_home_is_beside_the_file() {
    let scratch = Scratch::new();
    scratch.write("settings/mine.toml", "home = \"data\"\nhost = \"laptop\"");
    let configured = |arguments: &[&str]| {
        run(
            scratch.command(arguments).env_remove("THROUGHLINE_HOME").env("THROUGHLINE_CONFIG", "settings/mine.toml"),
            "",
        )
    };
    configured(&["ingest", &example()]).ok();
    assert_eq!(configured(&["sessions", "--json"]).json()[0]["host"], "laptop");
    assert!(scratch.path("settings/data/archive.db").exists());
}

#[test]
fn a_wrong_file_is_named_with_its_fault_but_never_quoted() {
    let scratch = Scratch::new();
    scratch.write("home/config.toml", "budgit = 5");
    scratch.run(&["sessions"]).fails(2, &["config.toml", "budgit", "budget"]);
    scratch.write("home/config.toml", "budget = \"plenty\"");
    scratch.run(&["status", &example()]).fails(2, &["config.toml", "budget", "whole number"]);
    scratch.write("home/config.toml", "policy = \"best\"");
    scratch.run(&["status", &example()]).fails(2, &["config.toml", "policy", "excerpt"]);
    scratch.write("home/config.toml", "\nstore = postgres://u:hunter2@db/x");
    let ran = scratch.run(&["sessions"]);
    assert!(!ran.stderr.contains("hunter2"));
    ran.fails(2, &["config.toml", "line 2"]);
}

#[test]
fn a_stores_path_does_not_depend_on_the_working_folder() {
    let scratch = Scratch::new();
    scratch.write("settings/url", "\u{feff}sqlite:~/from-file.db\r\n");
    for (store, file) in [("sqlite:a.db", "settings/a.db"), ("sqlite:~/b.db", "b.db"), ("@url", "from-file.db")] {
        scratch.write("settings/mine.toml", format!("store = {store:?}"));
        scratch.run(&["--config", "settings/mine.toml", "ingest", &example()]).ok();
        assert!(scratch.path(file).exists(), "{store}");
    }
    scratch.run(&["--store", "sqlite:~/c.db", "ingest", &example()]).ok();
    assert!(scratch.path("c.db").exists());
}

#[test]
fn an_empty_variable_is_not_set() {
    let scratch = Scratch::new();
    scratch.write("home/config.toml", "window = 11000");
    let mut command = scratch.command(&["status", &example(), "--json", "--cache-lifetime", "5m"]);
    command.envs(["STORE", "CONFIG", "WINDOW", "POLICY"].map(|name| (format!("THROUGHLINE_{name}"), "")));
    assert_eq!(run(&mut command, "").json()["window"], 11_000);
}

#[test]
fn own_patterns_come_from_flags_a_variable_or_a_list_in_the_file() {
    let scratch = Scratch::new();
    let compact = |flags: &[&str], variable: &str| {
        let mut command = scratch.command(&["compact", &example(), "--budget", "900", "--dry-run"]);
        let checkpoint = run(command.args(flags).env("THROUGHLINE_IGNORE", variable), "").ok().stdout;
        ["rate cache is not", "29 passed"].map(|words| checkpoint.contains(words))
    };
    assert_eq!(compact(&[], ""), [true, true]);
    assert_eq!(compact(&["--ignore", "rate cache", "--ignore", r"\d{1,3} passed"], ""), [false, false]);
    assert_eq!(compact(&[], "rate cache\r\n\\d{1,3} passed\n"), [false, false]);
    scratch
        .write("home/config.toml", "ignore = ['rate cache', '\\d{1,3} passed']\nrule_words = []\nanchors = 'B-\\d+'");
    assert_eq!(compact(&[], ""), [false, false]);
}

#[test]
fn a_bad_pattern_is_named_with_where_it_stands() {
    let scratch = Scratch::new();
    scratch.run(&["status", &example(), "--anchors", "ORD-("]).fails(2, &["--anchors", "`ORD-(`", "unclosed group"]);
    scratch.write("home/config.toml", "anchors = ['fine', 'ORD-[']");
    scratch.run(&["status", &example()]).fails(2, &["config.toml", "anchors", "`ORD-[`"]);
    scratch.write("home/config.toml", "rule-words = [1]");
    scratch.run(&["status", &example()]).fails(2, &["config.toml", "rule-words must be a list of strings"]);
}
