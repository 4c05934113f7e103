//! An operator reaches what each caller and end user stored, and nothing else by mistake.

use serde_json::Value;

use crate::{
    history::needle,
    home::{Backend, Home, assert_refused, eventually},
    service::{SHOP, SHOP_EU, Service, user},
};

on_both!(
    each_tenant_is_reached_by_name_and_no_other,
    a_command_without_the_flags_says_whom_it_left_alone,
    all_of_a_caller_goes_with_its_pins_and_end_users,
    old_sessions_expire_while_the_proxy_serves,
);

/// Five tenants, each with a session `s` that tells a story of its own.
fn populated(backend: &Backend) -> Home {
    let home = backend.home();
    home.compact("s", 10);
    let service = Service::with_tokens(&home, &[]);
    let tenants: [(&[_], _); 4] =
        [(&[SHOP], "shop"), (&[SHOP, user("eu")], "first"), (&[SHOP, user("Zoe 2")], "second"), (&[SHOP_EU], "eu")];
    for (headers, story) in tenants {
        assert_eq!(service.tell(headers, "s", story, 2).status, 200);
    }
    home
}

/// Whose sessions are listed, as `CALLER+END_USER`.
fn owners(home: &Home, flags: &[&str]) -> Vec<String> {
    let sessions: Vec<Value> = serde_json::from_str(&home.run(&[&["sessions", "--json"], flags].concat())).unwrap();
    let name = |session: &Value, key: &str| session[key].as_str().unwrap_or_default().to_owned();
    let mut owners: Vec<_> =
        sessions.iter().map(|one| format!("{}+{}", name(one, "caller"), name(one, "end_user"))).collect();
    owners.sort();
    owners
}

fn everyone(home: &Home) -> Vec<String> {
    owners(home, &["--all-callers"])
}

fn each_tenant_is_reached_by_name_and_no_other(backend: &Backend) {
    let home = populated(backend);
    assert_eq!(everyone(&home), ["+", "shop+", "shop+Zoe 2", "shop+eu", "shop/eu+"]);
    assert_eq!(owners(&home, &["--caller", "shop"]), ["shop+", "shop+Zoe 2", "shop+eu"]);
    assert!(home.run(&["sessions", "--all-callers"]).starts_with("CALLER   END USER  SESSION"));
    assert!(home.run(&["doctor"]).contains("5 sessions, 68 messages; sessions of other callers: 4, callers: 2"));

    let stories: [(&[_], _); 3] = [
        (&["--caller", "shop"], "shop"),
        (&["--caller", "shop", "--end-user", "eu"], "first"),
        (&["--caller", "shop/eu"], "eu"),
    ];
    for (flags, own) in stories {
        let exported = home.run(&[&["export", "--session", "s"], flags].concat());
        assert!(home.run(&[&["read", "--session", "s", "3"], flags].concat()).contains(&needle(own, 0)));
        for (_, story) in stories {
            assert_eq!(exported.contains(&needle(story, 0)), story == own);
            assert_eq!(home.finds(flags, story, 0), story == own);
        }
    }
    home.run(&["forget", "--session", "s", "--caller", "shop"]);
    assert_eq!(everyone(&home), ["+", "shop+Zoe 2", "shop+eu", "shop/eu+"]);
    assert_eq!(home.run(&["forget", "--session", "s", "--all-callers"]).lines().count(), 4);
    assert!(everyone(&home).is_empty());
}

fn a_command_without_the_flags_says_whom_it_left_alone(backend: &Backend) {
    let home = populated(backend);
    assert_eq!(owners(&home, &[]), ["+"]);
    for command in [&["sessions"][..], &["search", "--all", "release"], &["forget", "--older-than", "0s"]] {
        assert!(home.notes(command).contains("left 4 sessions of other callers alone"), "{command:?}");
    }
    let slips: [&[&str]; 5] = [
        &["forget", "--all"],
        &["forget", "--all", "--caller", ""],
        &["forget", "--all", "--all-callers"],
        &["forget", "--all", "--caller", "shop", "--host", "codex"],
        &["forget", "--older-than", "0s", "--all-callers", "--caller", "shop"],
    ];
    for slip in slips {
        assert_eq!(home.command(slip).output().unwrap().status.code(), Some(2), "{slip:?}");
    }
    for misnamed in [["--caller", "shpo"], ["--end-user", "eu"]] {
        assert_refused(&home.command(&[&["forget", "--all"], &misnamed[..]].concat()).output().unwrap(), "has no");
    }
    assert!(home.notes(&["search", "release", "--caller", "shop"]).contains("--end-user NAME"));
    assert_eq!(everyone(&home).len(), 4);
    assert!(home.notes(&["forget", "--older-than", "1h", "--all-callers"]).contains("no session is that old"));
    home.run(&["forget", "--older-than", "0s", "--all-callers"]);
    assert!(everyone(&home).is_empty());
}

fn all_of_a_caller_goes_with_its_pins_and_end_users(backend: &Backend) {
    let home = populated(backend);
    let pinners: [&[&str]; 4] =
        [&[], &["--caller", "shop/eu"], &["--caller", "shop"], &["--caller", "shop", "--end-user", "only pins"]];
    for flags in pinners {
        home.run(&[&["pin", "add", "--user", "Answer in French."], flags].concat());
    }
    let have_pins = || pinners.map(|flags| home.run(&[&["pin", "list"], flags].concat()).contains("French"));

    let said = home.run(&["forget", "--caller", "shop", "--end-user", "eu", "--all"]);
    assert_eq!(said, "forgot s (default, caller shop, end user eu)\n");
    assert_eq!(have_pins(), [true; 4]);
    home.run(&["forget", "--caller", "shop", "--all"]);
    assert_eq!(everyone(&home), ["+", "shop/eu+"]);
    assert_eq!(have_pins(), [true, true, false, false]);
}

fn old_sessions_expire_while_the_proxy_serves(backend: &Backend) {
    let home = populated(backend);
    let patient = Service::with_tokens(&home, &["--retain", "30d"]);
    assert_eq!(patient.tell(&[SHOP], "new", "new", 1).status, 200);
    assert_eq!(everyone(&home).len(), 6);
    let hasty = Service::with_tokens(&home, &["--retain", "1s"]);
    assert_eq!(hasty.tell(&[SHOP], "newer", "newer", 1).status, 200);
    eventually("every session's expiry", || everyone(&home).is_empty());
    assert_eq!(hasty.tell(&[SHOP], "new", "new", 2).status, 200);
}
