use futures::future::join_all;
use throughline_core::{
    Commit, Entry, EntryKind, ErrorKind, Format, Mark, Message, Origin, Record, Reference, Role, Usage, ViewId,
};

use super::{Contents, ODD, Stores, assert_fails, long_text, new_archive, unstored, with_nodes};

pub(super) async fn run(stores: Stores<'_>) {
    every_field_comes_back(stores).await;
    ranges_give_exactly_what_is_in_them(stores).await;
    a_child_holds_only_its_own(stores).await;
    a_stale_commit_stores_nothing(stores).await;
    a_reused_number_stores_nothing(stores).await;
    one_of_many_racing_commits_wins(stores).await;
}

async fn every_field_comes_back(stores: Stores<'_>) {
    for text in [String::new(), ODD.to_owned(), long_text().repeat(40)] {
        let mut commit = with_nodes(&unstored(&text, &text), 15);
        commit.session.key.host.clone_from(&text);
        commit.session.project = Some(text.clone());
        commit.session.branch = Some(text.clone());
        commit.session.preamble = Some(text.clone());
        for (at, node) in commit.nodes.iter_mut().enumerate() {
            node.format = Format::ALL[at % Format::ALL.len()];
            node.origin = Origin::ALL[at % Origin::ALL.len()];
        }
        let node = &mut commit.nodes[1];
        node.raw.clone_from(&text);
        node.fingerprints = (0..=255).collect();
        node.provenance.host_id = Some(text.clone());
        node.provenance.extra = Some(text.clone());
        node.provenance.injected = true;
        node.provenance.time = Some(u64::MAX);
        node.provenance.usage = Some(Usage::new(7, 3));
        let message = Message::new(Format::Chat, text.clone(), Role::User, Vec::new());
        let entry = |kind| (&Entry::new(kind, Reference(2), message.clone())).into();
        commit.views[0].entries = vec![entry(EntryKind::Checkpoint), entry(EntryKind::Original)];
        commit.views[0].decision.clone_from(&text);
        commit.records.push(Record::new(&text, &text));

        assert_eq!(stores.contents(&commit.session).await, Contents::default());
        let session = stores.commit(commit.clone()).await;
        assert_eq!(stores.reader.sessions(&text, Some(&text)).await.unwrap(), std::slice::from_ref(&session));
        let Commit { nodes, views, records, .. } = commit;
        assert!(stores.contents(&session).await == Contents { session: Some(session), nodes, views, records });
    }
}

async fn ranges_give_exactly_what_is_in_them(stores: Stores<'_>) {
    let mut session = unstored("ranges", "s");
    let mut nodes = Vec::new();
    let mut views = Vec::new();
    for count in [1, 3000, 0, 2, 40] {
        let mut commit = with_nodes(&session, count);
        commit.nodes.iter_mut().step_by(7).for_each(|node| node.parent.0 /= 2);
        nodes.extend_from_slice(&commit.nodes);
        views.extend_from_slice(&commit.views);
        session = stores.commit(commit).await;
    }
    let ends = [0, 1, 2, 5, 1500, 3001, 3002, 3043, 3044, u64::MAX];
    for (start, end) in ends.into_iter().flat_map(|start| ends.map(|end| (start, end))) {
        let found = stores.reader.nodes(session.archive, Reference(start)..=Reference(end)).await.unwrap();
        let expected = nodes.iter().filter(|node| (start..=end).contains(&node.reference.0));
        assert!(found.iter().eq(expected), "nodes {start}..={end}");
        let found = stores.reader.views(session.archive, ViewId(start)..=ViewId(end)).await.unwrap();
        assert!(
            found.iter().eq(views.iter().filter(|view| (start..=end).contains(&view.id.0))),
            "views {start}..={end}"
        );
    }
    let links: Vec<_> = nodes.iter().map(|node| (node.reference, node.parent)).collect();
    assert_eq!(stores.reader.links(session.archive).await.unwrap(), links);
    for known in [1, links.len() / 2, links.len()] {
        let later = stores.reader.links_after(session.archive, links[known - 1].0).await.unwrap();
        assert_eq!(later, links[known..]);
    }
    assert_eq!(stores.reader.links(new_archive()).await.unwrap(), []);
}

async fn a_child_holds_only_its_own(stores: Stores<'_>) {
    let parent = stores.commit(with_nodes(&unstored("lineage", "parent"), 3)).await;
    let commit = with_nodes(&unstored("lineage", "child").child_of(&parent), 1);
    let child = stores.commit(commit.clone()).await;
    let found = stores.contents(&child).await;
    assert_eq!((found.session.as_ref(), found.nodes, found.views), (Some(&child), commit.nodes, commit.views));
    assert_eq!(stores.reader.links(child.archive).await.unwrap(), [(Reference(4), Reference(3))]);
}

async fn a_stale_commit_stores_nothing(stores: Stores<'_>) {
    let first = stores.commit(with_nodes(&unstored("stale", "s"), 1)).await;
    let second = stores.commit(with_nodes(&first, 1)).await;
    let before = stores.contents(&second).await;
    let mut ahead = second.clone();
    let mut other_life = second.clone();
    let mut unknown = unstored("stale", "unknown");
    ahead.revision += 1;
    other_life.archive = new_archive();
    unknown.revision = 1;
    for planned_from in [first, ahead, other_life, unstored("stale", "s"), unknown.clone()] {
        let mut commit = with_nodes(&planned_from, 2);
        commit.records.push(Record::new("key", "1"));
        commit.marks.push(Mark([1; 16]));
        assert_fails(stores.writer.commit(&commit).await, ErrorKind::Conflict);
        assert_eq!(stores.contents(&second).await, before);
        assert_eq!(stores.reader.marked("stale", &commit.marks, 9).await.unwrap(), []);
    }
    assert_eq!(stores.contents(&unknown).await, Contents::default());
}

async fn a_reused_number_stores_nothing(stores: Stores<'_>) {
    let session = stores.commit(with_nodes(&unstored("reuse", "s"), 2)).await;
    let before = stores.contents(&session).await;
    let mut node_again = with_nodes(&session, 2);
    let mut view_again = with_nodes(&session, 2);
    node_again.nodes[0].reference = session.newest;
    view_again.views[0].id = session.newest_view;
    for commit in [node_again, view_again] {
        assert!(stores.writer.commit(&commit).await.is_err());
        assert_eq!(stores.contents(&session).await, before);
    }
}

async fn one_of_many_racing_commits_wins(stores: Stores<'_>) {
    let stored = stores.create("race", "stored").await;
    let creations: Vec<_> = (1..=16).map(|count| with_nodes(&unstored("race", "new"), count)).collect();
    let changes: Vec<_> = (1..=16).map(|count| with_nodes(&stored, count)).collect();
    for commits in [creations, changes] {
        let connections = [stores.writer, stores.reader].into_iter().cycle();
        let results = join_all(connections.zip(&commits).map(|(store, commit)| store.commit(commit))).await;
        let mut winners = Vec::new();
        for (commit, result) in commits.iter().zip(results) {
            match result {
                Ok(()) => winners.push(commit),
                lost => assert_fails(lost, ErrorKind::Conflict),
            }
        }
        assert_eq!(winners.len(), 1);
        assert_eq!(stores.contents(&winners[0].session).await.nodes, winners[0].nodes);
    }
}
