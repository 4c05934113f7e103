use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use serde_json::{Value, json};

use crate::{
    logs::{AGENTS, Log},
    user::{PROGRAM, User, finish, succeeded, text},
};

const FOLDERS: [(&str, &str); 3] = [("claude-code", ".claude"), ("codex", ".codex"), ("hermes", ".hermes")];

const CLAUDE_HOOKS: &str = ".claude/skills/throughline/hooks/hooks.json";

fn folder_of(agent: &str) -> &'static str {
    let mut folders = FOLDERS.into_iter().chain([("pi", ".pi/agent"), ("opencode", ".config/opencode")]);
    folders.find(|(known, _)| *known == agent).unwrap().1
}

#[test]
fn installing_is_idempotent_and_uninstalling_leaves_nothing() {
    for agent in ["claude-code", "codex", "hermes", "pi", "opencode"] {
        let user = User::new();
        let planned = user.ok(&["install", agent, "--dry-run"]);
        assert_eq!(fs::read_dir(&user.home).unwrap().count(), 0);
        assert_eq!(user.ok(&["install", agent]), planned);
        let installed = user.files();
        assert_eq!(installed.len(), planned.lines().count());
        assert_eq!(user.ok(&["install", agent]), "");
        user.ok(&["uninstall", agent, "--dry-run"]);
        assert_eq!(user.files(), installed);
        assert!(user.ok(&["doctor"]).contains(&format!("ok       {agent}")));
        user.ok(&["uninstall", agent]);
        assert_eq!(user.files(), [].into());
        let ours = ["skills", "plugins", "extensions"].map(|name| PathBuf::from(folder_of(agent)).join(name));
        assert!(ours.iter().all(|folder| !user.home.join(folder).exists()), "{agent}");
        assert_eq!(user.ok(&["uninstall", agent]), "");
    }
}

#[test]
fn the_installed_hooks_run_from_a_shell_and_use_the_chosen_store() {
    let hooks = [(CLAUDE_HOOKS, &[][..]), (".codex/hooks.json", &["SubagentStop"])];
    for (agent, (file, own_event)) in AGENTS.into_iter().zip(hooks) {
        let user = User::new();
        let place = ["--home", "my `home`", "--store", "sqlite:it's; here.db"];
        user.ok(&[&place[..], &["install", agent]].concat());
        let log = Log::worked(&user, agent, "one");
        let hooks = user.json(file)["hooks"].take();
        assert_eq!(
            hooks.as_object().unwrap().keys().collect::<Vec<_>>(),
            [&["SessionStart", "UserPromptSubmit", "PreCompact", "SessionEnd"], own_event].concat()
        );
        let command = hooks["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
        let event = log.event("SessionStart", json!({"source": "compact"}));
        assert!(user.shell(&format!("cd / && {command}"), &event).contains("vendor folder"));
        assert!(user.ok(&[&place[..], &["sessions"]].concat()).contains("one"));
        assert_eq!(user.sessions(), json!({}));
    }
}

#[test]
fn a_configured_host_does_not_part_the_hooks_from_the_skill() {
    let user = User::new();
    user.ok(&["install", "codex"]);
    let log = Log::worked(&user, "codex", "one");
    let hooks = user.json(".codex/hooks.json")["hooks"].take();
    let command = hooks["PreCompact"][0]["hooks"][0]["command"].as_str().unwrap();
    user.shell(&format!("THROUGHLINE_HOST=laptop {command}"), &log.event("PreCompact", json!({})));
    assert!(user.ok(&["--host", "codex", "sessions"]).contains("one"));
}

#[test]
fn every_example_of_the_skill_runs() {
    for (agent, folder, flags) in [("claude-code", ".claude", &["--proxy"][..]), ("codex", ".codex", &[])] {
        let user = User::new();
        let log = Log::worked(&user, "codex", "one");
        user.ok(&["--host", agent, "ingest", log.path.to_str().unwrap()]);
        user.ok(&[&["install", agent], flags].concat());
        let skill = user.read(&format!("{folder}/skills/throughline/SKILL.md"));
        let key_of_reply = |line: &str| {
            let reply: Value = serde_json::from_str(&user.shell(line, "")).unwrap();
            reply.as_object().unwrap().keys().next().unwrap().clone()
        };
        let replies: Vec<_> = skill.lines().filter(|line| line.contains("--args")).map(key_of_reply).collect();
        assert_eq!(replies, ["matches", "matches", "reference", "id"]);
    }
}

#[test]
fn a_password_is_only_in_private_files() {
    let user = User::new();
    let output = user.run(&["--store", "postgres://agent:hunter22@db.invalid/archive", "install", "codex"]);
    assert!(output.status.success() && !(text(&output.stdout) + &text(&output.stderr)).contains("hunter22"));
    let holders: Vec<_> =
        user.files().into_iter().filter(|(_, text)| text.contains("hunter22")).map(|(path, _)| path).collect();
    assert_eq!(
        holders,
        [".codex/throughline-install.json", ".codex/throughline-store-url"].map(|name| user.home.join(name))
    );
    assert!(holders.iter().all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0));

    user.write(".codex/throughline-store-url", "sqlite:from-the-file.db\n");
    let command = user.json(".codex/hooks.json")["hooks"]["PreCompact"][0]["hooks"][0]["command"].take();
    user.shell(command.as_str().unwrap(), &Log::worked(&user, "codex", "one").event("PreCompact", json!({})));
    assert!(user.project.join("from-the-file.db").exists());
}

#[test]
fn links_and_permissions_stay() {
    let user = User::new();
    let real = user.write("dotfiles/hooks.json", "{}\n");
    let link = user.home.join("elsewhere/hooks.json");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink("../dotfiles/hooks.json", &link).unwrap();
    for (command, holds_hooks) in [("install", true), ("uninstall", false)] {
        succeeded(finish(user.start(PROGRAM, &[command, "codex"]).env("CODEX_HOME", link.parent().unwrap()), ""));
        assert!(link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
        assert_eq!(user.read("dotfiles/hooks.json").contains("PreCompact"), holds_hooks);
        assert_eq!(link.with_file_name("config.toml").exists(), holds_hooks);
    }
}

#[test]
fn the_proxy_goes_in_front_of_the_gateway_that_the_agent_used() {
    const PROXY: &str = "http://127.0.0.1:8787";
    let claude = ("claude-code", ".claude/settings.json", "ANTHROPIC_BASE_URL");
    let codex = ("codex", ".codex/config.toml", "OPENAI_BASE_URL");
    let hermes = ("hermes", ".hermes/config.yaml", "OPENAI_BASE_URL");
    // What the shell says, the upstream to advise, and what the agent's address then ends in.
    let cases = [
        (claude, "https://gateway.invalid/claude/", "https://gateway.invalid/claude", ""),
        (claude, PROXY, "https://api.anthropic.com", ""),
        (codex, "https://gateway.invalid/v1", "https://gateway.invalid", "/v1"),
        (codex, "https://gateway.invalid/api/v4", "https://gateway.invalid/api/v4", ""),
        (codex, "http://127.0.0.1:8787/v1", "https://api.openai.com", "/v1"),
        (hermes, "https://gateway.invalid/v1beta/openai/", "https://gateway.invalid/v1beta/openai", ""),
    ];
    for ((agent, file, variable), in_shell, upstream, version) in cases {
        let user = User::new();
        user.write(".hermes/config.yaml", "model:\n  provider: custom\n");
        let ran = finish(user.start(PROGRAM, &["install", agent, "--proxy"]).env(variable, in_shell), "");
        assert!(text(&ran.stderr).contains(&format!("--upstream {upstream}\n")), "{}", text(&ran.stderr));
        let settings = user.read(file);
        let after_proxy = settings.split_once(PROXY).unwrap().1;
        assert_eq!(after_proxy.split(['"', '\n']).next(), Some(version), "{settings}");
    }
}

#[test]
fn the_proxy_and_the_hooks_take_each_others_place() {
    let user = User::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    user.write(
        ".claude/settings.json",
        "{\n  \"env\": {\n    \"ANTHROPIC_BASE_URL\": \"https://gateway.invalid\"\n  }\n}\n",
    );
    user.write(".codex/config.toml", "model = \"m\"\n\n[tui]\ntheme = \"dark\"\n");
    user.write(".hermes/config.yaml", "model:\n  provider: custom\n  base_url: https://gateway.invalid/v1\n");
    let before = user.files();
    for (agent, _) in FOLDERS {
        user.ok(&["install", agent]);
        let notes = text(&user.run(&["install", agent, "--proxy", &url]).stderr);
        assert!(agent == "codex" || notes.contains("--upstream https://gateway.invalid\n"), "{notes}");
        assert_eq!(user.ok(&["install", agent, "--proxy", &url]), "");
    }
    assert_eq!(user.json(".claude/settings.json"), json!({"env": {"ANTHROPIC_BASE_URL": url}}));
    let codex: Value = toml_edit::de::from_str(&user.read(".codex/config.toml")).unwrap();
    let provider = json!({"base_url": format!("{url}/v1"), "name": "Throughline", "wire_api": "responses", "requires_openai_auth": true});
    let expected = json!({"model": "m", "model_provider": "throughline", "tui": {"theme": "dark"}, "model_providers": {"throughline": provider}});
    assert_eq!(codex, expected);
    assert_eq!(user.read(".hermes/config.yaml"), format!("model:\n  provider: custom\n  base_url: {url}/v1\n"));
    assert!([".claude.json", ".codex/hooks.json", ".hermes/plugins"].iter().all(|name| !user.home.join(name).exists()));
    assert_eq!(user.ok(&["doctor"]).matches("through the proxy").count(), 3);

    user.ok(&["install", "claude-code"]);
    assert_eq!(user.json(".claude/settings.json")["env"]["ANTHROPIC_BASE_URL"], "https://gateway.invalid");
    FOLDERS.iter().for_each(|(agent, _)| drop(user.ok(&["uninstall", agent])));
    assert_eq!(user.files(), before);
    assert_eq!(user.run(&["install", "codex", "--proxy", "localhost"]).status.code(), Some(2));
    assert!(text(&user.run(&["install", "--proxy", "codex"]).stderr).contains("install [AGENT] [OPTIONS]"));
}

#[test]
fn the_doctor_names_each_fault_and_installing_again_mends_it() {
    let user = User::new();
    let replace = |name: &str, old: &str, new: &str| user.write(name, &user.read(name).replace(old, new));
    let finds = |fault: &str| {
        let output = user.run(&["doctor"]);
        assert!(output.status.code() == Some(1) && text(&output.stdout).contains(fault), "{}", text(&output.stdout));
    };
    Log::worked(&user, "codex", "one").hook(&user, "PreCompact", json!({}));
    let receipt = ".hermes/throughline-install.json";
    for (name, old, new, fault) in [
        (receipt, concat!('"', env!("CARGO_PKG_VERSION"), '"'), "\"0.0.1\"", "version 0.0.1 installed it"),
        (receipt, "PROTOCOL = 1", "PROTOCOL = 0", "its plugin is from another build"),
        (receipt, PROGRAM, "/no/such/program", "does not start"),
        (".hermes/plugins/throughline/_rpc.py", "PROTOCOL = 1", "PROTOCOL = 0", "_rpc.py was changed"),
        (".hermes/config.yaml", "engine: throughline", "engine: compressor", "context.engine in"),
    ] {
        user.ok(&["install", "hermes"]);
        assert!(user.ok(&["doctor"]).contains("1 session, 93 messages"));
        replace(name, old, new);
        finds(fault);
    }
    user.ok(&["install", "hermes"]);
    replace(".hermes/config.yaml", "plugins:\n", "plugins:\n  disabled: [throughline]\n");
    finds("plugins.disabled");
    user.write("damaged/archive.db", &"not a database".repeat(100));
    let output = user.run(&["doctor", "--home", user.home.join("damaged").to_str().unwrap()]);
    assert!(text(&output.stdout).contains("problem  store"));
    user.ok(&["install", "codex", "--home", user.home.join("damaged").to_str().unwrap()]);
    finds("codex: its store fails");
}

#[test]
fn the_hermes_plugin_has_this_version_and_all_its_files() {
    let user = User::new();
    user.ok(&["install", "hermes"]);
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/../../integrations/hermes/throughline_hermes");
    for source in fs::read_dir(plugin).unwrap().map(Result::unwrap).filter(|source| source.path().is_file()) {
        let installed = user.home.join(".hermes/plugins/throughline").join(source.file_name());
        assert_eq!(fs::read(installed).ok(), fs::read(source.path()).ok(), "{source:?}");
    }
    let version = env!("CARGO_PKG_VERSION");
    assert!(user.read(".hermes/plugins/throughline/_rpc.py").contains(&format!("VERSION = \"{version}\"")));
    assert!(user.read(".hermes/plugins/throughline/plugin.yaml").contains(&format!("version: {version}")));
}

#[test]
fn hooks_only_leaves_compaction_to_the_agent_and_the_doctor_keeps_that_choice() {
    let user = User::new();
    let module = ".claude/skills/throughline/hooks/command.ts";
    user.ok(&["install", "claude-code"]);
    assert!(user.read(module).contains("COMPACTS: boolean = true"));
    user.ok(&["install", "claude-code", "--hooks-only"]);
    assert!(user.read(module).contains("COMPACTS: boolean = false"));

    user.write(CLAUDE_HOOKS, "{}");
    assert!(text(&user.run(&["doctor"]).stdout).contains("install claude-code --hooks-only` again"));
    assert_eq!(user.run(&["install", "pi", "--hooks-only"]).status.code(), Some(2));
    assert!(text(&user.run(&["install", "pi", "--proxy"]).stderr).contains("leave --proxy out"));
}

#[test]
fn the_marketplaces_plugin_has_this_version_and_the_hooks_that_install_adds() {
    let user = User::new();
    user.ok(&["install", "claude-code"]);
    let of_plugin = |name: &str| -> Value {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../integrations/claude-code");
        serde_json::from_slice(&fs::read(format!("{folder}/{name}")).unwrap()).unwrap()
    };
    let mut installed = user.json(CLAUDE_HOOKS)["hooks"].take();
    for groups in installed.as_object_mut().unwrap().values_mut() {
        groups[0]["hooks"][0]["command"] = json!("throughline --host claude-code hook claude-code");
    }
    assert_eq!(of_plugin("hooks/hooks.json")["hooks"], installed);
    assert_eq!(of_plugin(".claude-plugin/plugin.json")["version"], env!("CARGO_PKG_VERSION"));
}

/// The settings and the receipt are as release 0.1 wrote them, with one hook of its four.
#[test]
fn an_installation_of_the_release_is_taken_out_whole_also_after_an_upgrade() {
    for upgrades in [false, true] {
        let user = User::new();
        let settings = user.write(".claude/settings.json", "{\n  \"model\": \"opus\"\n}\n");
        let before = user.files();
        let group =
            json!({"hooks": [{"type": "command", "command": "/old/throughline hook claude-code", "timeout": 27}]});
        let server = json!({"command": "/old/throughline", "args": ["mcp"]});
        user.write(
            ".claude/settings.json",
            &format!("{:#}\n", json!({"model": "opus", "hooks": {"PreCompact": [group]}})),
        );
        let state = user.write(".claude.json", &format!("{:#}\n", json!({"mcpServers": {"throughline": server}})));
        let skill = user.write(".claude/skills/throughline/SKILL.md", "The old skill.\n");
        let done = |file: &PathBuf, action: &str, keys: &[&str], value: Value| {
            let step = json!({"file": file, "action": action, "keys": keys, "value": value});
            json!({"step": step, "found": 0, "replaced": [], "blank": null, "created": *file != settings})
        };
        let steps = [
            done(&settings, "append", &["hooks", "PreCompact"], group),
            done(&state, "set", &["mcpServers", "throughline"], server),
            done(&skill, "write", &[], json!("The old skill.\n")),
        ];
        let receipt =
            json!({"layout": 1, "version": "0.1.0", "launch": ["/old/throughline"], "proxy": null, "steps": steps});
        user.write(".claude/throughline-install.json", &receipt.to_string());

        if upgrades {
            user.ok(&["install", "claude-code"]);
            assert!(user.files().values().all(|text| !text.contains("/old/throughline")));
            assert_eq!(user.read(".claude/settings.json"), before[&settings]);
            assert!(!state.exists() && !skill.exists());
        }
        user.ok(&["uninstall", "claude-code"]);
        assert_eq!(user.files(), before);
    }
}

#[test]
fn a_bare_install_finds_the_agents_and_tells_of_compact_at() {
    let user = User::new();
    assert!(text(&user.run(&["install"]).stderr).contains("found no agent"));
    user.write(".claude/settings.json", "{}");
    user.write(".pi/agent/models.json", "{}");
    let notes = text(&user.run(&["install"]).stderr);
    assert_eq!(notes.matches("compact-at").count(), 1, "{notes}");
    assert_eq!(user.ok(&["doctor"]).matches("has not reached us yet").count(), 2);
    assert_eq!((user.read(".claude/settings.json").as_str(), user.ok(&["install", "claude"]).as_str()), ("{}", ""));
}

#[test]
fn it_tells_what_notes_cost_and_carries_only_a_typed_choice() {
    let user = User::new();
    let module = ".pi/agent/extensions/throughline/shared/command.ts";
    let tells = |arguments: &[&str]| text(&user.run(arguments).stderr).contains("costs one model call");
    assert!(tells(&["install", "pi"]) && !tells(&["install", "opencode"]));
    assert!(!tells(&["install", "pi", "--notes", "off"]) && user.read(module).contains(r#""--notes","off""#));

    let config = user.write("config.toml", "notes = false");
    assert!(!tells(&["install", "pi", "--config", config.to_str().unwrap()]) && !user.read(module).contains("--notes"));
}

#[test]
fn the_proxy_is_refused_where_it_would_lift_a_managed_policy() {
    let user = User::new();
    user.write(".claude/remote-settings.json", r#"{"permissions": {"deny": ["WebFetch"]}}"#);
    let before = user.files();
    let refused = user.run(&["install", "claude", "--proxy"]);
    assert!(!refused.status.success() && text(&refused.stderr).contains("organisation") && user.files() == before);
    user.write(".claude/remote-settings.json", "{}");
    user.ok(&["install", "claude", "--proxy"]);
}
