//! Forgetting needs no downtime.

use std::fs;

use crate::{
    history::needle,
    home::{Backend, Home, eventually, files, holds, succeeded},
    service::{SHOP, Service, user},
};

on_both!(
    forgotten_text_is_in_no_file_while_a_proxy_runs,
    indexing_in_progress_brings_nothing_back,
    other_machines_drop_their_index,
    a_reader_that_leaves_stops_no_erasure_and_hides_no_failure,
    the_index_goes_before_the_session,
    a_second_run_removes_what_an_interrupted_one_left,
);

fn holds_any(home: &Home, story: &str, turns: usize) -> bool {
    // A search of all files for each turn would take long, and the turns share their pages.
    (0..turns).step_by(turns.div_ceil(6)).any(|turn| holds(home, &needle(story, turn)))
}

fn forgotten_text_is_in_no_file_while_a_proxy_runs(backend: &Backend) {
    let home = backend.home();
    let service = Service::with_tokens(&home, &[]);
    let pin = "the vault opens with quince-lantern";
    home.run(&["pin", "add", "--user", pin, "--caller", "shop", "--end-user", "leaver"]);
    let leaver = [SHOP, ("x-throughline-user", "leaver")];
    for turns in [1, 2, 3, 20, 40, 41] {
        service.tell(&leaver, "s", "gone", turns);
        service.tell(&[SHOP], "s", "kept", turns);
    }
    assert!(service.last_sent().contains("history_search"), "nothing was compacted");
    assert!(home.finds(&["--caller", "shop", "--end-user", "leaver"], "gone", 1));
    assert!(home.finds(&["--caller", "shop"], "kept", 1));
    assert!(holds_any(&home, "gone", 41));

    home.run(&["forget", "--caller", "shop", "--end-user", "leaver", "--all"]);
    assert!(!holds_any(&home, "gone", 41) && !holds(&home, pin) && !holds(&home, "leaver"));
    assert!(holds_any(&home, "kept", 41));
    assert_eq!(service.tell(&[SHOP], "s", "kept", 42).status, 200);
    // The same name starts anew.
    assert_eq!(service.tell(&leaver, "s", "fresh", 2).status, 200);
    assert!(!service.last_sent().contains(pin) && !holds_any(&home, "gone", 41));
}

fn indexing_in_progress_brings_nothing_back(backend: &Backend) {
    let home = backend.home();
    let history = serde_json::json!(crate::history::history("gone", 300)).to_string();
    let log = home.write("long.json", &history);
    for head_start in [0, 40, 120, 300] {
        home.run(&["ingest", &log, "--session", "gone"]);
        std::fs::remove_dir_all(home.path().join("index")).ok();
        let mut indexing = home.command(&["search", "--session", "gone", "release"]).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(head_start));
        home.run(&["forget", "--session", "gone"]);
        indexing.wait().unwrap();
        assert!(!holds_any(&home, "gone", 300), "after a head start of {head_start} ms");
    }
}

fn other_machines_drop_their_index(backend: &Backend) {
    let here = backend.home();
    here.compact("gone", 10);
    here.compact("kept", 10);
    let [serving, resting] = [Home::on(Some(here.url())), Home::on(Some(here.url()))];
    for there in [&serving, &resting] {
        there.assert_finds("gone", 1);
        there.assert_finds("kept", 1);
    }
    let _service = Service::start(&serving, &[]);

    here.run(&["forget", "--session", "gone"]);
    assert!(holds_any(&resting, "gone", 10));
    resting.run(&["sessions"]);
    for there in [&serving, &resting] {
        eventually("the index's removal", || !holds_any(there, "gone", 10));
        assert!(holds_any(there, "kept", 10));
    }
}

fn a_reader_that_leaves_stops_no_erasure_and_hides_no_failure(backend: &Backend) {
    let home = backend.home();
    let unread = |arguments: &[&str]| {
        let (_, stdout) = std::io::pipe().unwrap();
        home.command(arguments).stdout(stdout).output().unwrap().status.code()
    };
    let history = home.write("history.json", &serde_json::json!(crate::history::history("s", 1)).to_string());
    let erasures: [&[&str]; 3] = [
        &["--caller", "shop", "--all"],
        &["--all-callers", "--older-than", "0s"],
        &["--all-callers", "--session", "s"],
    ];
    for erasure in erasures {
        for end_user in ["a", "b", "c"] {
            home.run(&["ingest", &history, "--session", "s", "--caller", "shop", "--end-user", end_user]);
        }
        assert_eq!(unread(&[&["forget"], erasure].concat()), Some(0));
        assert_eq!(home.run(&["sessions", "--all-callers", "--json"]), "[]\n", "{erasure:?}");
    }

    home.compact("s", 10);
    home.sql("UPDATE throughline_blocks SET body = directory");
    for command in [&["maintain"][..], &["doctor"], &["copy", "--to", &Backend::Sqlite.home().url()]] {
        assert_eq!(unread(command), Some(1), "{command:?}");
    }
}

fn indexed(backend: &Backend) -> Home {
    let home = backend.home();
    home.compact("gone", 10);
    home.assert_finds("gone", 1);
    assert!(!files(&home.path().join("index")).is_empty());
    home
}

/// So wherever `forget` is killed, the session is either still listed or in no index.
fn the_index_goes_before_the_session(backend: &Backend) {
    let home = indexed(backend);
    let lock = home.hold(if home.store.is_some() { "BEGIN; LOCK throughline_marks" } else { "BEGIN IMMEDIATE" });
    let mut forgetting = home.command(&["forget", "--session", "gone"]).spawn().unwrap();
    eventually("the index's removal", || files(&home.path().join("index")).is_empty());
    forgetting.kill().unwrap();
    forgetting.wait().unwrap();
    drop(lock);
    assert_eq!(home.archived_turns("gone"), 10);
}

fn a_second_run_removes_what_an_interrupted_one_left(backend: &Backend) {
    for again in [&["--session", "gone"][..], &["--older-than", "1h"], &["--caller", "shop", "--all"]] {
        let home = indexed(backend);
        let [index, kept] = ["index", "kept"].map(|name| home.path().join(name));
        fs::rename(&index, &kept).unwrap();
        home.run(&["forget", "--session", "gone"]);
        fs::rename(&kept, &index).unwrap();
        home.command(&[&["forget"], again].concat()).output().unwrap();
        assert!(files(&index).is_empty() && !holds_any(&home, "gone", 10), "{again:?}");
    }
}

const LONG_READ: &str = "BEGIN; SELECT count(*) FROM throughline_sessions";

#[test]
fn forgetting_waits_for_a_long_reader_and_holds_up_no_request() {
    let home = Backend::Sqlite.home();
    let service = Service::start(&home, &[]);
    service.tell(&[], "gone", "gone", 10);
    let reader = home.hold(LONG_READ);
    let mut forgetting = home.command(&["forget", "--session", "gone"]).spawn().unwrap();
    eventually("the session's removal", || !home.run(&["sessions"]).contains("gone"));
    for turns in [1, 2, 40, 41] {
        assert_eq!(service.tell(&[], "kept", "kept", turns).status, 200);
    }
    assert!(home.run(&["export", "--session", "kept"]).contains(&needle("kept", 40)));
    assert!(forgetting.try_wait().unwrap().is_none(), "it cannot be done while the reader needs the text");
    drop(reader);
    succeeded(forgetting.wait_with_output().unwrap());
    assert!(!holds_any(&home, "gone", 10));
}

#[test]
fn retention_goes_on_beside_a_long_reader_and_overwrites_afterwards() {
    let home = Backend::Sqlite.home();
    let patient = Service::with_tokens(&home, &[]);
    for name in ["a", "b", "c"] {
        patient.tell(&[SHOP, user(name)], "gone", "gone", 10);
    }
    let reader = home.hold(LONG_READ);
    let hasty = Service::with_tokens(&home, &["--retain", "1s"]);
    eventually("every tenant's expiry", || !home.run(&["sessions", "--all-callers"]).contains("gone"));
    for service in [&hasty, &patient] {
        let reply = service.tell(&[SHOP], "new", "new", 40);
        assert!(reply.status == 200 && !reply.headers.contains_key("x-throughline-warning"), "{}", service.log());
    }
    eventually("the new session's expiry", || !home.run(&["sessions", "--all-callers"]).contains("new"));
    drop(reader);
    eventually("the overwriting", || !holds_any(&home, "gone", 10));
}
