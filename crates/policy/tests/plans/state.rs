//! The state is true, or left out.

use serde_json::json;
use throughline_core::{Call, Item, Role, ToolResult};
use throughline_policy::Policy;

use crate::history::*;

/// The state after this history, whose log says that it is in `/srv/shop` on `main`.
fn state(history: History) -> String {
    let history = History::default().user("Go.").works(30).then(history);
    let mut brief = history.brief(4_000);
    brief.folder = Some("/srv/shop");
    brief.branch = Some("main");
    let checkpoint = view(Policy::Excerpt, &brief).checkpoint;
    checkpoint.split("## ").find(|section| section.starts_with("State")).unwrap().to_owned()
}

fn after(commands: &[(&str, &str)]) -> String {
    state(commands.iter().fold(History::default(), |history, (command, output)| history.runs(command, output)))
}

#[test]
fn the_branch_follows_a_switch_and_goes_where_it_cannot_be_told() {
    assert!(after(&[("ls", "a")]).contains("Branch: main\n"));
    assert!(after(&[("git switch -q fix", "")]).contains("Branch: fix (as of #93)"));
    assert!(after(&[("git checkout fix", "Switched to branch 'fix'")]).contains("Branch: fix"));
    assert!(after(&[("git checkout -- a.rs", "")]).contains("Branch: main"));
    assert!(after(&[("git -C /srv/other switch fix", ""), ("ls", "a")]).contains("Branch: main"));
    for unknown in
        [("git checkout 4f9c2ab", "HEAD is now at 4f9c2ab"), ("git switch fix", "Exit code 128"), ("git switch -", "")]
    {
        assert!(!after(&[unknown]).contains("Branch"), "{unknown:?}");
    }
}

#[test]
fn the_place_follows_the_agent_into_a_worktree_and_back() {
    let made = ("git worktree add -b fix ../shop-fix origin/main", "");
    assert!(after(&[made]).contains("Branch: main"));
    let there = ("cd /srv/shop-fix && make", "ok");
    assert!(after(&[made, there]).contains("Latest commands ran in: /srv/shop-fix (as of #94)\nBranch there: fix"));
    assert!(after(&[made, there, ("cd /srv/shop && make", "ok")]).contains("Branch: main"));
}

#[test]
fn tasks_follow_partial_updates_and_checklists() {
    let task = |id, text, status| json!({"id": id, "content": text, "status": status});
    let list = json!({"todos": [task("a", "Trace it", "pending"), task("b", "Mend it", "pending")]});
    let update = json!({"merge": true, "todos": [{"id": "a", "status": "completed"}]});
    let merged = state(History::default().uses("todo", &list, "ok").uses("todo", &update, "ok"));
    assert!(merged.contains("Tasks left open: as of #94: Mend it (pending, id b)\n"), "{merged}");

    let with_checklist = json!({"path": "a.rs", "task_progress": "- [x] Trace it\n- [ ] Mend it"});
    assert!(
        state(History::default().uses("read_file", &with_checklist, "ok")).contains("as of #92: Mend it (pending)\n")
    );
}

#[test]
fn commands_and_patches_in_a_script_count() {
    let script = |history: History, source: &str, output: &str| {
        let call = history.push(Role::Assistant, vec![Item::Call(Call::new("s", "exec", source))]);
        call.push(Role::Tool, vec![Item::Result(ToolResult::new("s", output))])
    };
    let history = script(
        History::default(),
        r#"await tools.apply_patch("*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch")"#,
        "Script completed\nWall time 1 s\nOutput:\n",
    );
    let state = state(script(history, "await tools.exec_command({cmd: 'git switch -q fix'})", ""));
    assert!(state.contains("Branch: fix"), "{state}");
    assert!(state.contains("Files changed, latest first: a.py (#92)"), "{state}");
}

#[test]
fn jobs_and_subagents_are_named_until_they_end_and_so_is_the_skill() {
    let started = History::default()
        .uses("Skill", &json!({"skill": "release"}), "ok")
        .uses("Bash", &json!({"command": "npm start"}), "Command running in background with ID: b41.")
        .uses("Agent", &json!({"description": "Audit"}), "Async agent launched.\nagentId: a77 (keep it)");
    let all = state(started.clone());
    assert!(all.contains("id a77 (#96 Agent description=Audit); id b41 (#94 $ npm start)"), "{all}");
    assert!(all.contains("Skill last loaded: release (#93)"), "{all}");

    let notice = injected("<task-notification><task-id>a77</task-id></task-notification>");
    let ended = started.uses("TaskStop", &json!({"task_id": "b41"}), "ok").push(Role::User, vec![notice]);
    assert!(!state(ended).contains("not seen to end"));
}

#[test]
fn a_folder_of_windows_keeps_its_separators() {
    for (command, folder) in [
        (r"cd c:\Work\depot && make", r"c:\Work\depot"),
        (r"cd /d D:\new\tools\ && make", r"D:\new\tools"),
        (r#"cd "C:\Program Files\depot\" && make"#, r"C:\Program Files\depot"),
        (r"cd C:\\Work\\depot && make", r"C:\Work\depot"),
        (r"Set-Location \\files\team\depot; make", r"\\files\team\depot"),
        (r#"cd "\\files\team\my depot" && make"#, r"\\files\team\my depot"),
        (r"cd src && git -C C:\Work\depot status", r"C:\Work\depot"),
        (r"cd /srv/my\ depot && make", "/srv/my depot"),
    ] {
        let history = History::default().user("Go.").works(30).runs(command, "ok").runs(command, "ok");
        let checkpoint = history.checkpoint(4_000);
        let line = checkpoint.lines().find_map(|line| line.strip_prefix("Folder: "));
        assert_eq!(line.map(|line| line.trim_end_matches('\\')), Some(folder), "{command}");
    }
}

#[test]
fn the_place_and_the_changed_files_follow_commands_on_windows() {
    let state = |command: &str| {
        let history =
            History::default().user("Go.").works(30).runs(command, "Exit code 0").runs(command, "Exit code 0");
        let mut brief = history.brief(4_000);
        brief.folder = Some(r"C:\Work\shop");
        view(Policy::Excerpt, &brief).checkpoint
    };
    assert!(state(r"cd ..\depot\api && make").contains(r"Latest commands ran in: C:\Work\depot\api (as"));
    assert!(state(r"cd \\files\team && make").contains(r"Latest commands ran in: \\files\team (as"));
    assert!(!state(r"cd src\api && make").contains("Latest commands ran in"));
    assert!(state(r"echo a > docs\todo.md").contains(r"Files changed, latest first: docs\todo.md"));
}
