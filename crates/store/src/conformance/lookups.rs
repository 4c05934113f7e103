use throughline_core::{Commit, Mark, Session};

use super::{Stores, unstored};

pub(super) async fn run(stores: Stores<'_>) {
    each_part_of_a_key_counts(stores).await;
    the_last_changed_comes_first(stores).await;
    marks_rank_by_index_and_then_by_change(stores).await;
}

async fn each_part_of_a_key_counts(stores: Stores<'_>) {
    let mut sessions = Vec::new();
    for (caller, host, id) in
        [("keys", "a", "bc"), ("keys", "b", "bc"), ("keys", "ab", "c"), ("keys", "a", "BC"), ("keys\0", "a", "bc")]
    {
        let mut session = unstored(caller, id);
        session.key.host = host.to_owned();
        sessions.push(stores.commit(Commit::after(session)).await);
    }
    for session in &sessions {
        assert_eq!(stores.reader.session(&session.key).await.unwrap().as_ref(), Some(session));
    }
    assert_eq!(stores.reader.sessions("keys", Some("bc")).await.unwrap(), [sessions[1].clone(), sessions[0].clone()]);
    assert_eq!(stores.reader.sessions("keys", Some("b")).await.unwrap(), []);
    assert_eq!(stores.reader.sessions("keys", None).await.unwrap().len(), 4);
    assert_eq!(stores.reader.sessions("nobody", None).await.unwrap(), []);
}

async fn change(stores: Stores<'_>, session: Session, updated: u64, marks: &[u16]) -> Session {
    let mut commit = Commit::after(session);
    commit.session.updated = updated;
    commit.marks = marks.iter().copied().map(mark).collect();
    stores.commit(commit).await
}

fn mark(number: u16) -> Mark {
    Mark(u128::from(number).to_be_bytes())
}

/// Within one second, the order of the commits decides.
async fn the_last_changed_comes_first(stores: Stores<'_>) {
    let listed = async || {
        let sessions = stores.reader.sessions("order", None).await.unwrap();
        sessions.into_iter().map(|session| session.key.id).collect::<Vec<_>>()
    };
    let a = change(stores, unstored("order", "a"), 20, &[]).await;
    change(stores, unstored("order", "b"), 20, &[]).await;
    change(stores, unstored("order", "c"), 10, &[]).await;
    assert_eq!(listed().await, ["b", "a", "c"]);
    change(stores, a, 20, &[]).await;
    assert_eq!(listed().await, ["a", "b", "c"]);
}

async fn marks_rank_by_index_and_then_by_change(stores: Stores<'_>) {
    let a = change(stores, unstored("marks", "a"), 10, &[1, 2, 2]).await;
    let b = change(stores, unstored("marks", "b"), 30, &[2]).await;
    let a = change(stores, a, 20, &[2, 3, 990]).await;
    let c = change(stores, unstored("marks", "c"), 40, &(700..1000).collect::<Vec<_>>()).await;
    change(stores, unstored("another caller's marks", "d"), 50, &[1, 2, 3]).await;

    let marked = async |numbers: &[u16], limit| {
        let marks: Vec<_> = numbers.iter().copied().map(mark).collect();
        stores.reader.marked("marks", &marks, limit).await.unwrap()
    };
    assert_eq!(marked(&[9, 1, 2], 9).await, [(1, a.clone()), (2, b.clone())]);
    assert_eq!(marked(&[2, 3, 2], usize::MAX).await, [(0, b.clone()), (0, a.clone())]);
    assert_eq!(marked(&[2], 1).await, [(0, b.clone())]);
    assert_eq!(marked(&[3, 2], 1).await, [(0, a.clone())]);
    assert_eq!(marked(&(0..1000).collect::<Vec<_>>(), 9).await, [(1, a), (2, b), (700, c)]);
    assert_eq!(marked(&[2], 0).await, []);
    assert_eq!(marked(&[9], 9).await, []);
    assert_eq!(marked(&[], 9).await, []);
}
