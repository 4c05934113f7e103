//! Users' settings, as people really write them.

use serde_json::{Value, json};
use yaml_rust2::YamlLoader;

use crate::user::{User, text};

const HOOKS: &str = ".codex/hooks.json";
const CODEX: &str = ".codex/config.toml";
const HERMES: &str = ".hermes/config.yaml";

fn agent_of(file: &str) -> &'static str {
    [("codex", HOOKS), ("codex", CODEX), ("hermes", HERMES)].into_iter().find(|(_, name)| *name == file).unwrap().0
}

/// The installed text. Every comment is still in it, and uninstalling gives the original back to the byte.
#[track_caller]
fn there_and_back(file: &str, original: &str) -> String {
    let user = User::new();
    user.write(file, original);
    user.ok(&["install", agent_of(file)]);
    let installed = user.read(file);
    assert_eq!(installed.matches("mine").count(), original.matches("mine").count(), "{installed}");
    user.ok(&["uninstall", agent_of(file)]);
    assert_eq!(user.read(file), original);
    installed
}

#[test]
fn json_keeps_comments_layout_and_other_hooks() {
    let hooked = "{\n\t// mine\n\t\"hooks\": {\n\t\t\"PreCompact\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n\t\t]\n\t},\n\t\"big\": 1e400 /* mine */\n}";
    for original in ["", "{}", "// mine\n{}\n", "{\n    \"model\": \"mine\",\n}\n", "{\n  \"hooks\": null\n}\n", hooked]
    {
        assert_eq!(there_and_back(HOOKS, original).matches("hook codex").count(), 5);
    }
    let windows = there_and_back(HOOKS, &format!("\u{feff}{}", hooked.replace('\n', "\r\n")));
    assert!(windows.starts_with('\u{feff}') && windows.matches('\n').count() == windows.matches("\r\n").count());
}

#[test]
fn toml_keeps_comments_layout_and_other_servers() {
    for original in [
        "# mine\n",
        "# mine\nmodel = 'o3' # mine\n\n[mcp_servers.other] # mine\ncommand = \"x\"\n\n[tui]\nsince = 2020-01-01\n# mine\n",
        "mcp_servers.other.command = \"mine\"\r\n",
        "# mine\n[mcp_servers.throughline]\ncommand = \"older\"\n\n[tui]\ntheme = \"dark\"\n",
    ] {
        let installed: Value = toml_edit::de::from_str(&there_and_back(CODEX, original)).unwrap();
        assert_eq!(installed["mcp_servers"]["throughline"]["args"].as_array().unwrap().last().unwrap(), "mcp");
    }
}

#[test]
fn yaml_keeps_comments_layout_and_other_plugins() {
    for original in [
        "# mine\n",
        "{}\n",
        "---\nmodel: mine\nprompt: |\n  context:\n    engine: mine\n# mine\n",
        "context:\n    # mine\n    engine: \"compressor\"  # mine\nplugins:\n    enabled:\n    - mine # mine\n\n    # mine\n    disabled: []\n",
        "context:  # mine\nplugins:\n  enabled: []  # mine\n",
        "context: {engine: lcm}\nplugins: {}\n",
        "plugins:\n  enabled: [mine, other]\ncontext:\n  engine: 'lcm'\n  depth: 3\n",
        "plugins:\r\n  enabled:\r\n    - mine\r\n",
        "plugins:\n  enabled:\n  disabled: [mine]\n",
    ] {
        let installed = YamlLoader::load_from_str(&there_and_back(HERMES, original)).unwrap().remove(0);
        assert_eq!(installed["context"]["engine"].as_str(), Some("throughline"));
        let enabled = installed["plugins"]["enabled"].as_vec().unwrap();
        assert_eq!(enabled.iter().filter(|name| name.as_str() == Some("throughline")).count(), 1);
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_refused_and_nothing_is_written() {
    for (file, original, cause) in [
        (HOOKS, "{\n\"key\": \"s3cret\" \"b\": 1}", "line 2"),
        (HOOKS, "[]", "no table"),
        (HOOKS, r#"{"hooks": {"SessionEnd": "s3cret"}}"#, "hooks.SessionEnd"),
        (CODEX, "a = 1\nkey = s3cret", "line 2"),
        (HERMES, "key: s3cret\n  b: [", "line 2"),
        (HERMES, "a: 1\n---\nb: 2\n", "no table"),
        (HERMES, "context: &shared\n  engine: lcm\nother: *shared\n", "cannot be changed safely"),
    ] {
        let user = User::new();
        user.write(file, original);
        let before = user.files();
        let output = user.run(&["install", agent_of(file)]);
        let error = text(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(cause) && error.contains(file), "{error}");
        assert!(!error.contains("s3cret") && user.files() == before);
    }
}

#[test]
fn what_the_user_changed_since_stays() {
    let user = User::new();
    user.ok(&["install", "codex"]);
    let mut settings = user.json(HOOKS);
    let mine = json!({"hooks": [{"type": "command", "command": "mine"}]});
    settings["hooks"]["SessionStart"].as_array_mut().unwrap().push(mine.clone());
    settings["hooks"]["PreCompact"][0]["hooks"][0]["timeout"] = 90.into();
    settings["hooks"]["SessionEnd"][0]["hooks"].as_array_mut().unwrap().push(mine["hooks"][0].clone());
    settings["model"] = "opus".into();
    user.write(HOOKS, &format!("{settings:#}"));
    assert_eq!(user.ok(&["install", "codex"]), "");
    user.ok(&["install", "codex", "--home", "moved"]);
    assert_eq!(user.read(HOOKS).matches("hook codex").count(), 5);
    user.ok(&["uninstall", "codex"]);
    assert_eq!(user.json(HOOKS), json!({"hooks": {"SessionStart": [mine], "SessionEnd": [mine]}, "model": "opus"}));

    user.write(HERMES, "context:\n  engine: compressor\n");
    user.ok(&["install", "hermes"]);
    user.write(HERMES, &user.read(HERMES).replace("engine: throughline", "engine: lcm"));
    user.ok(&["uninstall", "hermes"]);
    assert_eq!(user.read(HERMES), "context:\n  engine: lcm\n");
}

#[test]
fn a_comment_in_a_file_that_we_made_outlives_us() {
    let user = User::new();
    user.ok(&["install", "hermes"]);
    user.write(HERMES, &format!("# mine\n{}", user.read(HERMES)));
    user.ok(&["uninstall", "hermes"]);
    assert_eq!(user.read(HERMES), "# mine\n");
}

#[test]
fn a_lost_receipt_doubles_nothing_and_leaves_nothing_behind() {
    let user = User::new();
    user.ok(&["install", "codex"]);
    std::fs::remove_file(user.home.join(".codex/throughline-install.json")).unwrap();
    assert_eq!(user.ok(&["install", "codex"]).lines().count(), 1);
    user.ok(&["uninstall", "codex"]);
    assert!(user.files().values().all(|text| !text.contains("throughline")));
}
