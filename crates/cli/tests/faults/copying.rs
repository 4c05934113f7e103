//! An archive moves to another store whole.

use std::process::Stdio;

use serde_json::json;

use crate::{
    history::history,
    home::{Backend, Home, assert_refused, eventually},
    service::{SHOP, Service, user},
};

on_both!(
    a_conversation_goes_on_with_the_same_bytes_there_and_back,
    a_copy_that_was_killed_goes_on,
    a_target_with_data_of_its_own_is_refused,
    what_was_erased_on_the_target_does_not_come_back,
);

/// All that commands show of an archive.
fn portrait(home: &Home) -> Vec<String> {
    let commands: [&[&str]; 6] = [
        &["sessions", "--all-callers", "--json"],
        &["export", "--session", "s"],
        &["report", "--session", "s", "--html", "-"],
        &["export", "--session", "s", "--caller", "shop", "--end-user", "ada"],
        &["pin", "list", "--session", "s", "--json"],
        &["pin", "list", "--caller", "shop", "--json"],
    ];
    commands.iter().map(|command| home.run(command)).collect()
}

fn a_conversation_goes_on_with_the_same_bytes_there_and_back(backend: &Backend) {
    let [first, second, third] = [Backend::Sqlite.home(), backend.home(), Backend::Sqlite.home()];
    first.compact("s", 10);
    let branch = [history("s", 4), history("other", 8).split_off(16)].concat();
    first.run(&[
        "compact",
        &first.write("branch.json", &json!(branch).to_string()),
        "--session",
        "s",
        "--budget",
        "900",
    ]);
    first.run(&["pin", "add", "--session", "s", "Keep the changelog short."]);
    first.run(&["pin", "add", "--user", "--caller", "shop", "Answer in French."]);
    let ada = [SHOP, user("ada")];
    assert_eq!(Service::with_tokens(&first, &[]).tell(&ada, "s", "ada", 40).headers["x-throughline-compacted"], "now");

    assert!(first.run(&["copy", "--to", &second.url()]).starts_with("copied 2 of 2 sessions"));
    second.run(&["copy", "--to", &third.url()]);
    let original = portrait(&first);
    let mut next_requests = Vec::new();
    for home in [&first, &second, &third] {
        assert!(portrait(home) == original);
        let service = Service::with_tokens(home, &[]);
        assert_eq!(service.tell(&ada, "s", "ada", 41).headers["x-throughline-compacted"], "earlier");
        next_requests.push((service.last_sent(), home.compact("s", 11), home.run(&["pin", "add", "--user", "New."])));
    }
    assert!(next_requests.iter().all(|next| *next == next_requests[0]));
}

fn a_copy_that_was_killed_goes_on(backend: &Backend) {
    let [source, target] = [Backend::Sqlite.home(), backend.home()];
    for session in 0..40 {
        let record =
            |message| json!({"type": "user", "sessionId": format!("s{session}"), "uuid": "u", "message": message});
        source
            .write(&format!("logs/{session}.jsonl"), &record(json!({"role": "user", "content": "Hello."})).to_string());
    }
    source.run(&["ingest", "logs"]);
    let listed = |home: &Home| home.run(&["sessions", "--json"]);
    let mut copying = source.command(&["copy", "--to", &target.url()]).stdout(Stdio::null()).spawn().unwrap();
    eventually("the arrival of a session that will stay", || listed(&target).contains(r#""s1""#));
    copying.kill().unwrap();
    copying.wait().unwrap();

    // Meanwhile the source moves on.
    source.run(&["forget", "--session", "s0"]);
    source.compact("late", 10);
    let said = source.run(&["copy", "--to", &target.url()]);
    assert!(said.contains(" of 40 sessions") && !said.starts_with("copied 40 "), "{said}");
    assert_eq!(listed(&target), listed(&source));
    assert!(source.run(&["copy", "--to", &target.url()]).starts_with("copied 0 of 40"));
}

fn a_target_with_data_of_its_own_is_refused(backend: &Backend) {
    let [source, stranger, used] = [Backend::Sqlite.home(), backend.home(), backend.home()];
    assert_eq!(source.command(&["copy", "--to", &used.url()]).output().unwrap().status.code(), Some(2));
    source.compact("s", 10);
    stranger.compact("own", 10);
    source.run(&["copy", "--to", &used.url()]);
    used.compact("s", 12);
    for target in [&stranger, &used] {
        assert_refused(&source.command(&["copy", "--to", &target.url()]).output().unwrap(), "nothing was changed");
    }
    assert_eq!((stranger.archived_turns("own"), used.archived_turns("s")), (10, 12));
}

fn what_was_erased_on_the_target_does_not_come_back(backend: &Backend) {
    let [source, target] = [Backend::Sqlite.home(), backend.home()];
    let history = source.write("history.json", &json!(history("s", 1)).to_string());
    source.run(&["ingest", &history, "--session", "s"]);
    source.run(&["ingest", &history, "--session", "s", "--end-user", "ada"]);
    source.run(&["pin", "add", "--user", "--end-user", "only pins", "Answer in French."]);
    let pin = source.run(&["pin", "add", "--session", "s", "Keep the changelog short."]);
    let copy = || source.command(&["copy", "--to", &target.url()]).output().unwrap();
    assert!(copy().status.success());

    let erasures: [&[&str]; 4] = [
        &["forget", "--all", "--end-user", "ada"],
        &["forget", "--all", "--end-user", "only pins"],
        &["pin", "remove", pin.trim()],
        &["forget", "--session", "s"],
    ];
    for erasure in erasures {
        target.run(erasure);
        assert_refused(&copy(), "erased on the target");
        source.run(erasure);
        assert!(copy().status.success(), "{erasure:?}");
    }
    assert_eq!(target.run(&["sessions", "--all-callers", "--json"]), "[]\n");
}
