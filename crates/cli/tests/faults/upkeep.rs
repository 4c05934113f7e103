//! What is forgotten leaves the files, and what is kept is private.

use std::os::unix::fs::PermissionsExt;

use crate::{
    history::needle,
    home::{Backend, assert_refused, holds, succeeded, tree},
};

on_both!(forgotten_text_leaves_every_file, upkeep_says_when_it_is_not_alone, the_home_is_private);

fn forgotten_text_leaves_every_file(backend: &Backend) {
    let home = backend.home();
    let pin = "the vault opens with quince-lantern";
    home.compact("kept", 10);
    let id = home.run(&["pin", "add", "--user", pin]);
    assert!(home.compact("gone", 10).contains(pin));
    home.assert_finds("gone", 9);
    home.assert_finds("kept", 9);
    let gone = needle("gone", 9);
    let kept = needle("kept", 9);
    assert!(holds(&home, &gone) && holds(&home, &kept));
    assert_eq!(holds(&home, pin), home.store.is_none());

    home.run(&["forget", "--session", "gone"]);
    home.run(&["pin", "remove", id.trim()]);
    assert!(!home.finds(&["--all"], "gone", 9));
    home.run(&["maintain"]);
    assert!((0..10).all(|turn| !holds(&home, &needle("gone", turn))));
    assert!(!holds(&home, pin));
    assert!(holds(&home, &kept));
    assert_eq!((home.archived_turns("gone"), home.archived_turns("kept")), (0, 10));
    home.assert_finds("kept", 3);
}

fn upkeep_says_when_it_is_not_alone(backend: &Backend) {
    let home = backend.home();
    home.compact("other", 10);
    let idle = home.hold_open("s", 3);
    home.run(&["forget", "--session", "other"]);
    assert_refused(&home.command(&["maintain"]).output().unwrap(), "exclusive access");
    succeeded(idle.finish(5));
    assert!(home.run(&["maintain"]).contains("verified 20 messages"));
}

fn the_home_is_private(backend: &Backend) {
    let home = backend.home();
    succeeded(home.compaction_after("umask 0", "s", 10).output().unwrap());
    succeeded(home.command_after("umask 0", &["maintain"]).output().unwrap());
    let running = home.hold_open("s", 11);
    let paths = tree(&home.path());
    assert!(paths.iter().any(|path| path.is_file()));
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    succeeded(running.finish(11));
}
