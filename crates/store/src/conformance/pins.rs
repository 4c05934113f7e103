use futures::future::join_all;
use throughline_core::{Author, ErrorKind, Pin, PinScope, Reference};

use super::{ODD, Stores, assert_fails, long_text, new_archive};

pub(super) async fn run(stores: Stores<'_>) {
    pins_hold_for_their_caller_and_sessions(stores).await;
    replacing_is_one_step(stores).await;
    a_number_is_never_given_twice(stores).await;
}

pub(super) async fn add(stores: Stores<'_>, caller: &str, scope: PinScope, text: &str) -> Pin {
    let mut pin = Pin::new(scope, Author::Agent, text);
    pin.after = Reference(3);
    pin.id = stores.writer.add_pin(caller, &pin, None).await.unwrap();
    pin
}

async fn pins_hold_for_their_caller_and_sessions(stores: Stores<'_>) {
    let a = stores.create("pins", "a").await.archive;
    let b = stores.create("pins", "b").await.archive;
    let of_b = add(stores, "pins", PinScope::Session(b), ODD).await;
    let of_user = add(stores, "pins", PinScope::User, &long_text()).await;
    let of_a = add(stores, "pins", PinScope::Session(a), "").await;
    let of_project = add(stores, "pins", PinScope::Project(ODD.to_owned()), "project").await;
    let foreign = add(stores, ODD, PinScope::User, "foreign").await;
    assert_eq!(of_b.id, 1);

    let pins = async |archives: &[_]| stores.reader.pins("pins", archives).await.unwrap();
    assert_eq!(pins(&[]).await, [of_user.clone(), of_project.clone()]);
    assert_eq!(pins(&[a, a]).await, [of_user.clone(), of_a.clone(), of_project.clone()]);
    let many: Vec<_> = [a].into_iter().chain((0..500).map(|_| new_archive())).chain([b]).collect();
    assert_eq!(pins(&many).await, [of_b, of_user.clone(), of_a.clone(), of_project.clone()]);

    assert!(!stores.writer.remove_pin("pins", foreign.id).await.unwrap());
    assert_eq!(stores.reader.pins(ODD, &[a, b]).await.unwrap(), [foreign]);
    assert!(stores.writer.remove_pin("pins", of_a.id).await.unwrap());
    assert!(!stores.writer.remove_pin("pins", of_a.id).await.unwrap());
    assert!(!stores.writer.remove_pin("pins", u64::MAX).await.unwrap());
    assert_eq!(pins(&[a]).await, [of_user, of_project]);
}

async fn replacing_is_one_step(stores: Stores<'_>) {
    let old = add(stores, "replacing", PinScope::User, "old").await;
    let foreign = add(stores, "not replacing", PinScope::User, "foreign").await;
    let foreign_session = stores.create("not replacing", "s").await.archive;
    let mut new = Pin::new(PinScope::User, Author::User, "new");
    for missing in [foreign.id, foreign.id + 100] {
        assert_fails(stores.writer.add_pin("replacing", &new, Some(missing)).await, ErrorKind::NotFound);
    }
    for missing in [new_archive(), foreign_session] {
        let homeless = Pin::new(PinScope::Session(missing), Author::User, "homeless");
        assert_fails(stores.writer.add_pin("replacing", &homeless, Some(old.id)).await, ErrorKind::NoSession);
        assert_eq!(stores.reader.pins("replacing", &[missing]).await.unwrap(), std::slice::from_ref(&old));
    }

    let racing = [stores.writer, stores.reader].map(|store| store.add_pin("replacing", &new, Some(old.id)));
    let ids: Vec<u64> = join_all(racing).await.into_iter().flatten().collect();
    assert_eq!(ids.len(), 1);
    new.id = ids[0];
    assert_eq!(stores.reader.pins("replacing", &[]).await.unwrap(), [new]);
}

async fn a_number_is_never_given_twice(stores: Stores<'_>) {
    let removed = add(stores, "numbers", PinScope::User, "removed").await;
    assert!(stores.writer.remove_pin("numbers", removed.id).await.unwrap());
    let connections = [stores.writer, stores.reader].into_iter().cycle().take(10);
    let added = join_all(connections.map(|store| store.add_pin("numbers", &removed, None))).await;
    let mut ids: Vec<u64> = added.into_iter().map(Result::unwrap).collect();
    ids.sort_unstable();
    assert!(ids[0] > removed.id && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}
