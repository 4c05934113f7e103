use throughline_core::{Commit, Record, RecordScope};

use super::{ODD, Stores, long_text, unstored};

pub(super) async fn run(stores: Stores<'_>) {
    prefixes_and_order_go_by_bytes(stores).await;
    writing_again_replaces_within_the_scope(stores).await;
    a_session_that_is_not_there_takes_no_record(stores).await;
}

async fn prefixes_and_order_go_by_bytes(stores: Stores<'_>) {
    let long = long_text();
    let short = ["b", "a", "B", "", "a\0", "a\0b", "a%", "a_", "ab", "é", "a\u{10FFFF}", "a\u{10FFFF}z", ODD];
    let mut keys: Vec<String> = short.map(String::from).into();
    keys.extend(["z", "", "a", "ab"].map(|end| format!("{long}{end}")));
    keys.extend([100, 199, 200, 201, 256].map(|length| long[..length].to_owned()));
    let mut commit = Commit::after(unstored("prefixes", "s"));
    let numbered = (0..300).map(|number| format!("n/{number}"));
    commit.records = keys.iter().cloned().chain(numbered).map(|key| Record::new(&key, format!("{key:?}"))).collect();
    let mut sorted = commit.records.clone();
    sorted.sort_by(|a, b| a.key.cmp(&b.key));
    let scope = RecordScope::Session(stores.commit(commit).await.archive);
    for prefix in keys.iter().map(String::as_str).chain(["n/1", "%", "missing"]) {
        let found = stores.reader.records(&scope, prefix).await.unwrap();
        assert!(found.iter().eq(sorted.iter().filter(|record| record.key.starts_with(prefix))), "{prefix:.20}");
    }
}

async fn writing_again_replaces_within_the_scope(stores: Stores<'_>) {
    let mut commit = Commit::after(unstored("replace", "s"));
    commit.records = vec![Record::new("key", "1"), Record::new("key", "2")];
    let session = stores.commit(commit).await;
    let own = RecordScope::Session(session.archive);
    assert_eq!(stores.reader.records(&own, "").await.unwrap(), [Record::new("key", "2")]);

    let callers = ["", "replace", ODD, &long_text()].map(|caller| RecordScope::Caller(caller.to_owned()));
    let scopes: Vec<_> = [own.clone(), RecordScope::Global].into_iter().chain(callers).collect();
    for round in ["first", "second"] {
        for (at, scope) in scopes.iter().enumerate() {
            stores.writer.put_record(scope, &Record::new("key", format!("{round} {at}"))).await.unwrap();
        }
    }
    for (at, scope) in scopes.iter().enumerate() {
        assert_eq!(stores.reader.records(scope, "").await.unwrap(), [Record::new("key", format!("second {at}"))]);
    }
    assert_eq!(stores.reader.session(&session.key).await.unwrap().as_ref(), Some(&session));

    let mut commit = Commit::after(session);
    commit.records.push(Record::new("key", "3"));
    stores.commit(commit).await;
    assert_eq!(stores.reader.records(&own, "").await.unwrap(), [Record::new("key", "3")]);
}

async fn a_session_that_is_not_there_takes_no_record(stores: Stores<'_>) {
    let scope = RecordScope::Session(unstored("absent", "s").archive);
    stores.writer.put_record(&scope, &Record::new("key", "1")).await.unwrap();
    assert_eq!(stores.reader.records(&scope, "").await.unwrap(), []);
}
