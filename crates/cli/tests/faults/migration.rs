//! Format 1 becomes format 2 whole or not at all, and can be read where it cannot be migrated.

use std::{fs, thread::sleep, time::Duration};

use serde_json::{Value, json};
use throughline_core::ArchiveId;

use crate::{
    damage::{on_disk, room},
    home::{Backend, Home, assert_refused, succeeded},
    released::{UNNAMED, assert_whole, released, sizes},
};

on_both!(
    what_stood_among_the_records_is_kept,
    a_migration_that_is_killed_loses_nothing,
    processes_can_race_to_migrate,
    an_archive_that_cannot_be_written_is_read_as_it_is,
    a_copy_leaves_its_source_in_format_1,
    conversations_of_96a87e7_go_on,
);

/// The session that the fixture has forgotten, as its dump for PostgreSQL has it.
const FORGOTTEN: ArchiveId = ArchiveId(0x63ad_261e_e3a5_6b62_bfcd_0789_87a5_7eaf_u128.to_be_bytes());

/// Fails unless the archive has this format, since the column takes no null.
fn assert_format(home: &Home, format: u32) {
    home.sql(&format!("UPDATE throughline_version SET version = NULL WHERE version <> {format}"));
}

fn what_stood_among_the_records_is_kept(backend: &Backend) {
    let home = released(backend);
    let is_postgres = home.store.is_some();
    if !is_postgres {
        home.sql(&format!(
            "UPDATE throughline_records SET slot = X'{FORGOTTEN}' WHERE scope = CAST('forgotten' AS BLOB)"
        ));
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = throughline_store::open(&home.url()).await.unwrap();
        assert_eq!(store.forgotten(&[FORGOTTEN, ArchiveId([0; 16])]).await.unwrap(), [FORGOTTEN]);
        let mut sessions = Vec::new();
        let callers = store.callers().await.unwrap();
        for caller in &callers {
            sessions.extend(store.sessions(caller, None).await.unwrap());
        }
        assert!(callers.iter().any(|caller| caller.ends_with("4712")), "it has only a pin: {callers:?}");
        let unnamed = sessions.iter().filter(|session| session.is_unnamed).map(|session| &session.key.id);
        assert_eq!(unnamed.collect::<Vec<_>>(), [UNNAMED]);
    });
    assert_format(&home, 2);
}

fn a_migration_that_is_killed_loses_nothing(backend: &Backend) {
    let home = released(backend);
    // Its last statement sets the version, and is held up there.
    let lock = home.store.is_some().then(|| home.hold("BEGIN; SELECT 1 FROM throughline_version FOR UPDATE"));
    if lock.is_none() {
        let endless = ["throughline_marks"; 12].join(", ");
        home.sql(&format!(
            "CREATE TRIGGER slow AFTER UPDATE ON throughline_version BEGIN SELECT count(*) FROM {endless}; END"
        ));
    }
    for milliseconds in [5, 20, 80, 1_500] {
        let mut process = home.command(&["sessions"]).spawn().unwrap();
        sleep(Duration::from_millis(milliseconds));
        assert!(process.try_wait().unwrap().is_none(), "the migration was not held up");
        process.kill().unwrap();
        process.wait().unwrap();
    }
    match lock {
        Some(lock) => drop(lock),
        None => home.sql("DROP TRIGGER slow"),
    }
    assert_format(&home, 1);
    assert_whole(&home);
    assert_format(&home, 2);
    assert!(home.run(&["forget", "--caller", "shop", "--all"]).contains("4711"));
    assert_eq!(home.run(&["pin", "list", "--caller", "shop", "--end-user", "4712"]), "");
}

fn processes_can_race_to_migrate(backend: &Backend) {
    let home = released(backend);
    let racers: Vec<_> = (0..8).map(|racer| home.compaction(&format!("racer{racer}"), 2).spawn().unwrap()).collect();
    for (racer, process) in racers.into_iter().enumerate() {
        succeeded(process.wait_with_output().unwrap());
        assert_eq!(home.archived_turns(&format!("racer{racer}")), 2);
        home.run(&["forget", "--session", &format!("racer{racer}")]);
    }
    assert_whole(&home);
}

fn assert_only_readable(home: &Home, setup: &str) {
    let run = |arguments: &[&str]| succeeded(home.command_after(setup, arguments).output().unwrap());
    assert!(run(&["sessions", "--all-callers"]).contains(UNNAMED));
    assert!(run(&["search", "--session", "coding", "currency"]).contains("batch 60 has no currency"));
    assert!(run(&["export", "--session", "child"]).contains("Now update the docs."));
    assert!(!home.command_after(setup, &["pin", "add", "--user", "New."]).output().unwrap().status.success());
}

fn an_archive_that_cannot_be_written_is_read_as_it_is(backend: &Backend) {
    let home = released(backend);
    match &home.store {
        Some(url) => {
            let standby = Home::on(Some(format!("{url}&options=-cdefault_transaction_read_only%3Don")));
            assert_only_readable(&standby, "");
            assert_refused(&standby.command(&["pin", "add", "--user", "New."]).output().unwrap(), "from format 1");
        }
        None => assert_only_readable(&home, &room(0)),
    }
    assert_format(&home, 1);
}

#[test]
#[ignore = "needs Linux's mount namespaces"]
fn format_1_on_a_real_read_only_disk_is_read_and_copied() {
    let [home, copy] = [released(&Backend::Sqlite), Backend::Sqlite.home()];
    let read_only = on_disk("mount --bind $H $H; mount -o remount,bind,ro $H");
    assert_only_readable(&home, &read_only);
    succeeded(home.command_after(&read_only, &["copy", "--to", &copy.url()]).output().unwrap());
    assert_whole(&copy);
}

fn a_copy_leaves_its_source_in_format_1(backend: &Backend) {
    let [source, new, earlier] = [released(backend), backend.home(), released(backend)];
    source.run(&["copy", "--to", &new.url()]);
    assert_whole(&new);

    assert_refused(&source.command(&["copy", "--to", &earlier.url()]).output().unwrap(), "did not come from");
    assert_format(&earlier, 1);
    let [scope, empty] = if source.store.is_some() { ["'copy'", "''"] } else { ["CAST('copy' AS BLOB)", "X''"] };
    earlier.sql(&format!("INSERT INTO throughline_records VALUES ({scope}, {empty}, {empty}, {empty})"));
    for _ in 0..2 {
        assert!(source.run(&["copy", "--to", &earlier.url()]).starts_with("copied 0 of 5"));
    }
    assert_format(&source, 1);
    // A copy from format 1 has what the migration gives.
    sizes(&source);
    assert!(source.run(&["copy", "--to", &new.url()]).starts_with("copied 0 of 5"));
}

/// That release archived a request's leading tools as history, where they now count as instructions.
fn conversations_of_96a87e7_go_on(backend: &Backend) {
    let home = released(backend);
    if home.store.is_some() {
        let tables = "throughline_version, throughline_sessions, throughline_blocks, throughline_views, \
            throughline_records, throughline_marks, throughline_pins, throughline_last_pin";
        home.sql(&format!(
            "TRUNCATE {tables}; {}",
            include_str!("../../../engine/tests/fixtures/responses-96a87e7.sql")
        ));
    } else {
        let archive = include_bytes!("../../../engine/tests/fixtures/responses-96a87e7.db");
        fs::write(home.path().join("archive.db"), archive).unwrap();
    }
    let mut request: Value =
        serde_json::from_str(include_str!("../../../engine/tests/fixtures/responses.json")).unwrap();
    let archived = request["input"].as_array().unwrap().len();
    request["input"].as_array_mut().unwrap().push(json!({"role": "user", "content": "Go on."}));
    let file = home.write("request.json", &request.to_string());
    for names in ["--host whole --session s", "--host compacted --session s", "--host unnamed"] {
        let ingested = home.run(&[vec!["ingest", &file], names.split(' ').collect()].concat());
        assert!(ingested.contains(&format!("1 new messages, {} in all", archived + 1)), "{ingested}");
    }
    assert_eq!(sizes(&home).len(), 3);
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
fn the_new_tables_keep_the_grants_and_the_row_security() {
    let home = released(&Backend::postgres());
    let [owner, service, stranger] =
        ["owner", "service", "stranger"].map(|name| format!("{name}_{}", fastrand::u64(..)));
    home.sql(&format!(
        "CREATE ROLE {owner}; CREATE ROLE {service}; CREATE ROLE {stranger};
         GRANT CREATE ON SCHEMA public TO {owner};
         GRANT ALL ON ALL TABLES IN SCHEMA public TO {owner}, {service}, {stranger};
         ALTER TABLE throughline_records OWNER TO {owner}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY service ON throughline_records TO {service} USING (true)"
    ));
    let as_role = |role: &str| Home::on(Some(format!("{}&options=-crole%3D{role}", home.url())));
    let pin = ["pin", "add", "--caller", "new", "--user", "New."];
    // The policy would hide every row from the migration.
    assert_refused(&as_role(&owner).command(&pin).output().unwrap(), "row-level security");
    assert_format(&home, 1);

    home.sql("ALTER TABLE throughline_records NO FORCE ROW LEVEL SECURITY");
    sizes(&as_role(&owner));
    assert_format(&home, 2);
    as_role(&service).run(&pin);
    // It fails on any row that it sees.
    as_role(&stranger).sql("UPDATE throughline_callers SET name = NULL; UPDATE throughline_erased SET id = NULL");
}
