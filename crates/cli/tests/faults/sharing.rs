//! Several processes, machines and versions on one archive.

use std::{fs, thread};

use crate::home::{Backend, Home, assert_refused, files, succeeded};

on_both!(
    eight_processes_share_one_home,
    identical_racing_requests_get_the_same_bytes,
    a_newer_archive_is_refused_untouched,
    an_archive_migrated_under_a_running_process_is_refused,
);

fn eight_processes_share_one_home(backend: &Backend) {
    let home = &backend.home();
    thread::scope(|scope| {
        for process in 0..8 {
            scope.spawn(move || {
                let own = format!("own{process}");
                for step in 1..=3 {
                    for (session, turns) in [("shared", step * 8 + process), (&*own, step * 6)] {
                        let output = home.compaction(session, turns).output().unwrap();
                        let notes = String::from_utf8_lossy(&output.stderr).into_owned();
                        assert!(!notes.contains("lock") && !notes.contains("index"), "{notes}");
                        succeeded(output);
                        home.assert_finds(session, turns - 1);
                    }
                }
                assert!(home.finds(&["--all"], &own, 0));
                assert_eq!(home.archived_turns(&own), 18);
            });
        }
    });
    assert_eq!(home.archived_turns("shared"), 31);
    assert!(home.run(&["maintain"]).contains(&format!("verified {} messages", (31 + 8 * 18) * 4)));
}

fn identical_racing_requests_get_the_same_bytes(backend: &Backend) {
    let home = backend.home();
    for turns in [10, 20] {
        let racers: Vec<_> = (0..8).map(|_| home.compaction("s", turns).spawn().unwrap()).collect();
        let outputs: Vec<_> = racers.into_iter().map(|racer| succeeded(racer.wait_with_output().unwrap())).collect();
        assert!(outputs.iter().all(|output| *output == outputs[0]));
        assert_eq!(home.archived_turns("s"), turns);
    }
}

fn a_newer_archive_is_refused_untouched(backend: &Backend) {
    let home = backend.home();
    home.compact("s", 10);
    home.sql("UPDATE throughline_version SET version = 99");
    let bytes = || files(&home.path()).into_iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = bytes();
    assert_refused(&home.compaction("s", 12).output().unwrap(), "newer version");
    for command in ["sessions", "search release", "pin add --user rule", "forget --session s", "maintain"] {
        assert_refused(&home.command(&command.split(' ').collect::<Vec<_>>()).output().unwrap(), "newer version");
    }
    assert!(bytes() == before);
    home.sql("UPDATE throughline_version SET version = 2");
    assert_eq!(home.archived_turns("s"), 10);
}

fn an_archive_migrated_under_a_running_process_is_refused(backend: &Backend) {
    let home = backend.home();
    let running = home.hold_open("s", 3);
    home.sql("UPDATE throughline_version SET version = 99");
    assert_refused(&running.finish(5), "newer version");
    home.sql("UPDATE throughline_version SET version = 2");
    assert_eq!(home.archived_turns("s"), 3);
}

#[test]
fn a_conversation_goes_on_from_an_archive_of_format_1() {
    let home = Backend::Sqlite.home();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../store/tests/fixtures");
    fs::create_dir(home.path()).unwrap();
    fs::copy(format!("{fixtures}/format-1.db"), home.path().join("archive.db")).unwrap();
    assert!(home.run(&["search", "--session", "second", "rounded twice"]).contains("src/invoice.rs"));
    let context = home.run(&["compact", &format!("{fixtures}/history.json"), "--session", "first", "--budget", "450"]);
    assert!(context.contains("Never push to main."));
    assert!(home.run(&["maintain"]).contains("verified 9 messages"));
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
fn two_homes_on_one_postgres_catch_up_with_each_other() {
    let first = Backend::postgres().home();
    let second = Home::on(first.store.clone());
    for (turns, writer, reader) in [(10, &first, &second), (14, &second, &first), (18, &first, &second)] {
        let sent = writer.compact("s", turns);
        reader.assert_finds("s", turns - 1);
        reader.assert_finds("s", 0);
        assert_eq!(reader.compact("s", turns), sent);
        assert_eq!(reader.archived_turns("s"), turns);
    }
    assert!(second.finds(&["--all"], "s", 12));
    first.run(&["forget", "--session", "s"]);
    assert!(!second.finds(&["--all"], "s", 12));
    first.compact("s", 10);
    assert!(!second.finds(&["--session", "s"], "s", 12));
    second.assert_finds("s", 9);
}
