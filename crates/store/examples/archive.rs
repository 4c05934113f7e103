//! Stores a message and reads it back: `cargo run --example archive [URL]`.

use throughline_core::{ArchiveId, Commit, Format, Node, Origin, Reference, Result, Session, SessionKey};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "memory:".to_owned());
    let store = throughline_store::open(&url).await?;

    let key = SessionKey::new("example", "first");
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let stored = store.session(&key).await?;
    let session = stored.unwrap_or_else(|| Session::new(key, ArchiveId(fastrand::u128(..).to_be_bytes()), now));

    // The commit fails with `Conflict` if someone else has changed the session since we read it.
    let mut commit = Commit::after(session);
    let parent = commit.session.newest;
    let reference = Reference(commit.session.newest.0 + 1);
    let raw = r#"{"role":"user","content":"Keep the API stable."}"#.to_owned();
    commit.nodes.push(Node::new(reference, parent, Format::Chat, raw, Origin::User));
    commit.session.newest = reference;
    commit.session.messages += 1;
    commit.session.updated = now;
    store.commit(&commit).await?;

    for node in store.nodes(commit.session.archive, Reference(1)..=reference).await? {
        println!("#{} {}", node.reference, node.raw);
    }
    Ok(())
}
