//! Forgetting needs no downtime.

use crate::{
    history::needle,
    home::{Backend, Home, eventually, holds},
    service::{SHOP, Service},
};

on_both!(
    forgotten_text_is_in_no_file_while_a_proxy_runs,
    indexing_in_progress_brings_nothing_back,
    other_machines_drop_their_index,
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
