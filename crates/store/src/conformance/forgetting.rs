use throughline_core::{ErrorKind, Mark, PinScope, Record, RecordScope, Session};

use super::{Contents, ODD, Stores, assert_fails, new_archive, pins, unstored, with_nodes};

const MARK: Mark = Mark([7; 16]);

pub(super) async fn run(stores: Stores<'_>) {
    a_session_goes_with_all_that_is_its_own(stores).await;
    a_session_that_changed_meanwhile_stays(stores).await;
    descendants_lose_what_quotes_it(stores).await;
    a_parent_and_its_child_go_together(stores).await;
    only_what_was_forgotten_is_known_to_be(stores).await;
    a_caller_is_listed_while_it_has_a_session_or_a_pin(stores).await;
    a_caller_goes_with_its_wider_pins_and_records(stores).await;
}

/// Stores the session with some of everything.
async fn fill(stores: Stores<'_>, session: Session) -> Session {
    let mut commit = with_nodes(&session, 2);
    commit.session.preamble = Some("preamble".to_owned());
    commit.session.compaction = Some(commit.session.newest_view);
    commit.records.push(Record::new("preamble", "{}"));
    commit.marks.push(MARK);
    let session = stores.commit(commit).await;
    pins::add(stores, &session.key.caller, PinScope::Session(session.archive), "pin").await;
    session
}

/// A parent, its child and its grandchild.
async fn lineage(stores: Stores<'_>, caller: &str) -> [Session; 3] {
    let parent = fill(stores, unstored(caller, "parent")).await;
    let child = fill(stores, unstored(caller, "child").child_of(&parent)).await;
    let grandchild = fill(stores, unstored(caller, "grandchild").child_of(&child)).await;
    [parent, child, grandchild]
}

async fn a_session_goes_with_all_that_is_its_own(stores: Stores<'_>) {
    let [parent, kept, gone] = lineage(stores, "forget").await;
    let before = [stores.contents(&parent).await, stores.contents(&kept).await];
    let user_pin = pins::add(stores, "forget", PinScope::User, "kept").await;
    let caller = RecordScope::Caller("forget".to_owned());
    let record = Record::new("key", "1");
    stores.writer.put_record(&caller, &record).await.unwrap();

    assert_eq!(stores.writer.forget(&[gone.clone(), gone.clone()]).await.unwrap(), std::slice::from_ref(&gone.key));
    stores.writer.put_record(&RecordScope::Session(gone.archive), &record).await.unwrap();
    assert_fails(stores.writer.commit(&with_nodes(&gone, 1)).await, ErrorKind::Conflict);
    assert_eq!(stores.contents(&gone).await, Contents::default());
    assert_eq!(stores.reader.links(gone.archive).await.unwrap(), []);
    assert_eq!(stores.reader.pins("forget", &[gone.archive]).await.unwrap(), [user_pin]);
    assert_eq!(stores.reader.records(&caller, "").await.unwrap(), [record]);
    assert_eq!([stores.contents(&parent).await, stores.contents(&kept).await], before);

    let reborn = stores.commit(with_nodes(&unstored("forget", &gone.key.id), 1)).await;
    assert_eq!(stores.contents(&reborn).await.nodes.len(), 1);
    assert_eq!(stores.reader.marked("forget", &[MARK], 9).await.unwrap(), [(0, kept), (0, parent)]);
}

async fn a_session_that_changed_meanwhile_stays(stores: Stores<'_>) {
    let stale = fill(stores, unstored("changed", "s")).await;
    let current = stores.commit(with_nodes(&stale, 1)).await;
    let before = stores.contents(&current).await;
    let mut other_life = current.clone();
    other_life.archive = new_archive();
    assert_eq!(stores.writer.forget(&[stale, other_life, unstored("changed", "unknown")]).await.unwrap(), []);
    assert_eq!(stores.writer.forget(&[]).await.unwrap(), []);
    assert_eq!(stores.contents(&current).await, before);
}

async fn descendants_lose_what_quotes_it(stores: Stores<'_>) {
    let [parent, child, grandchild] = lineage(stores, "descendants").await;
    let own_nodes = [stores.contents(&child).await.nodes, stores.contents(&grandchild).await.nodes];
    stores.writer.forget(&[parent]).await.unwrap();
    for ((before, nodes), link) in [&child, &grandchild].into_iter().zip(own_nodes).zip([&None, &grandchild.parent]) {
        let found = stores.contents(before).await;
        assert_eq!((found.nodes, found.views, found.records), (nodes, Vec::new(), Vec::new()));
        let after = found.session.unwrap();
        assert!(after.revision > before.revision && after.generation > before.generation);
        assert_eq!((&after.parent, after.newest), (link, before.newest));
        assert_eq!((&after.preamble, after.compaction), (&None, None));
        assert_eq!(stores.reader.pins("descendants", &[after.archive]).await.unwrap().len(), 1);
        assert_fails(stores.writer.commit(&with_nodes(before, 1)).await, ErrorKind::Conflict);
        stores.commit(with_nodes(&after, 1)).await;
    }
}

async fn a_parent_and_its_child_go_together(stores: Stores<'_>) {
    let [parent, child, grandchild] = lineage(stores, "together").await;
    let keys = [parent.key.clone(), child.key.clone()];
    assert_eq!(stores.writer.forget(&[parent, child]).await.unwrap(), keys);
    let left = stores.reader.sessions("together", None).await.unwrap();
    assert_eq!(
        left.iter().map(|session| (&session.key, &session.parent)).collect::<Vec<_>>(),
        [(&grandchild.key, &None)]
    );
}

async fn only_what_was_forgotten_is_known_to_be(stores: Stores<'_>) {
    let kept = stores.create("known", "kept").await;
    let gone = stores.create("known", "gone").await;
    stores.writer.forget(std::slice::from_ref(&gone)).await.unwrap();
    stores.writer.scrub().await.unwrap();
    assert_eq!(stores.reader.forgotten(&[kept.archive, gone.archive, new_archive()]).await.unwrap(), [gone.archive]);
}

async fn a_caller_is_listed_while_it_has_a_session_or_a_pin(stores: Stores<'_>) {
    let caller = format!("listed\n{ODD}");
    let times_listed = async || stores.reader.callers().await.unwrap().iter().filter(|name| **name == caller).count();
    assert_eq!(times_listed().await, 0);
    let sessions = [stores.create(&caller, "a").await, stores.create(&caller, "b").await];
    assert_eq!(times_listed().await, 1);
    let pin = pins::add(stores, &caller, PinScope::User, "pin").await;
    assert_eq!(times_listed().await, 1);
    stores.writer.forget(&sessions).await.unwrap();
    assert_eq!(times_listed().await, 1);
    stores.writer.remove_pin(&caller, pin.id).await.unwrap();
    assert_eq!(times_listed().await, 0);
}

async fn a_caller_goes_with_its_wider_pins_and_records(stores: Stores<'_>) {
    let record = Record::new("of a caller", "1");
    stores.writer.put_record(&RecordScope::Global, &record).await.unwrap();
    for caller in ["leaves", "stays"] {
        pins::add(stores, caller, PinScope::User, "pin").await;
        pins::add(stores, caller, PinScope::Project("/project".to_owned()), "pin").await;
        stores.writer.put_record(&RecordScope::Caller(caller.to_owned()), &record).await.unwrap();
    }
    stores.writer.forget_caller("leaves").await.unwrap();
    for (caller, pins, records) in [("leaves", 0, 0), ("stays", 2, 1)] {
        assert_eq!(stores.reader.pins(caller, &[]).await.unwrap().len(), pins);
        assert_eq!(stores.reader.records(&RecordScope::Caller(caller.to_owned()), "").await.unwrap().len(), records);
    }
    assert_eq!(stores.reader.records(&RecordScope::Global, &record.key).await.unwrap(), [record]);
}
