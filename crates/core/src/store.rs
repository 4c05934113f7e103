use std::ops::RangeInclusive;

use async_trait::async_trait;

use crate::{
    ArchiveId, Format, Message, Origin, Pin, Provenance, Reference, Result, Session, SessionKey, View, ViewId,
    fingerprint::Fingerprint,
};

/// An original as the store keeps it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Its arrival number.
    pub reference: Reference,
    /// The original before it, or 0 at a root.
    pub parent: Reference,
    /// The format of `raw`.
    pub format: Format,
    /// Its exact JSON.
    pub raw: String,
    /// Whose message it is.
    pub origin: Origin,
    /// What its log says about it, the host's id included.
    pub provenance: Provenance,
    /// Its items' identities. A store keeps these bytes and need not read them.
    pub fingerprints: Vec<u8>,
}

impl Node {
    /// A node with these bytes and nothing known about them yet.
    pub fn new(reference: Reference, parent: Reference, format: Format, raw: String, origin: Origin) -> Self {
        Self { reference, parent, format, raw, origin, provenance: Provenance::default(), fingerprints: Vec::new() }
    }

    /// The node of a message.
    pub fn of(reference: Reference, parent: Reference, message: &Message) -> Self {
        Self {
            provenance: message.provenance().clone(),
            fingerprints: Fingerprint::encode(message.fingerprints()),
            ..Self::new(reference, parent, message.format(), message.raw().to_owned(), message.origin())
        }
    }
}

/// A small named value beside the tree: instructions, usage, token counts, summaries, a place in a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its name within its scope. Writing it again replaces the value.
    pub key: String,
    /// Its value, as JSON.
    pub value: String,
}

impl Record {
    /// A record.
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

/// What a record belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RecordScope {
    /// A session, with which it is forgotten.
    Session(ArchiveId),
    /// A caller. Such records hold no conversation text.
    Caller(String),
    /// The whole archive. Such records outlast every session and caller, so they hold no text and no name.
    Global,
}

/// A hash by which a session is found without its id: of how its history starts or ends, or of its log's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::exhaustive_structs, reason = "stores keep the bare value")]
pub struct Mark(pub [u8; 16]);

impl Mark {
    /// The mark of any bytes.
    pub fn of(bytes: &[u8]) -> Self {
        let mut mark = [0; 16];
        blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut mark);
        Self(mark)
    }
}

/// One atomic change to a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The session as it will be. Its `revision` is one more than the revision that the change was planned from.
    pub session: Session,
    /// New originals, ascending.
    pub nodes: Vec<Node>,
    /// New views, ascending.
    pub views: Vec<View>,
    /// The session's records to write.
    pub records: Vec<Record>,
    /// Marks to add. Adding one again changes nothing.
    pub marks: Vec<Mark>,
}

impl Commit {
    /// An empty change to `session` as it was read.
    pub fn after(mut session: Session) -> Self {
        session.revision += 1;
        Self { session, nodes: Vec::new(), views: Vec::new(), records: Vec::new(), marks: Vec::new() }
    }
}

/// What upkeep found and did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Maintenance {
    /// How many originals were checked against their digests.
    pub verified: u64,
    /// The originals that no longer match theirs.
    pub damaged: Vec<(SessionKey, Reference)>,
    /// How much smaller the store became.
    pub reclaimed_bytes: u64,
}

/// The archive. Every call is atomic, and durable and visible to all other connections once it returns.
///
/// Every string may hold any character, NUL included. `throughline_store::conformance` tests an implementation.
#[async_trait]
pub trait Store: Send + Sync {
    /// The session of this name.
    async fn session(&self, key: &SessionKey) -> Result<Option<Session>>;

    /// The caller's sessions, the last changed first; with `id`, only those of that id, under any host.
    async fn sessions(&self, caller: &str, id: Option<&str>) -> Result<Vec<Session>>;

    /// The caller's sessions that hold any of the marks, each with the index of the first mark that it holds.
    /// At most `limit` of them: the lowest index first, then the last changed.
    async fn marked(&self, caller: &str, marks: &[Mark], limit: usize) -> Result<Vec<(usize, Session)>>;

    /// The archive's own nodes within the range, ascending.
    async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>>;

    /// The reference and the parent of each of the archive's own nodes, ascending.
    async fn links(&self, archive: ArchiveId) -> Result<Vec<(Reference, Reference)>> {
        let nodes = self.nodes(archive, Reference(1)..=Reference(u64::MAX)).await?;
        Ok(nodes.iter().map(|node| (node.reference, node.parent)).collect())
    }

    /// The same for only the nodes after this one.
    async fn links_after(&self, archive: ArchiveId, after: Reference) -> Result<Vec<(Reference, Reference)>> {
        let mut links = self.links(archive).await?;
        links.retain(|(reference, _)| *reference > after);
        Ok(links)
    }

    /// The archive's own views within the range, ascending.
    async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>>;

    /// Stores all of the change or none. It fails with [`Conflict`](crate::ErrorKind::Conflict) unless the stored
    /// session has the same archive and the revision before, or none is stored and the revision is 1.
    async fn commit(&self, commit: &Commit) -> Result<()>;

    /// The records whose keys start with `prefix`, in the order of their keys' bytes.
    async fn records(&self, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>>;

    /// Writes a record and leaves the revision alone. For a session that is gone it does nothing.
    async fn put_record(&self, scope: &RecordScope, record: &Record) -> Result<()>;

    /// The caller's user and project pins, and the session pins of `archives`, oldest first.
    async fn pins(&self, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>>;

    /// Adds a pin and gives its id, removing the caller's pin `replaces` in the same step. It fails with
    /// [`NotFound`](crate::ErrorKind::NotFound) if that pin does not exist, and with
    /// [`NoSession`](crate::ErrorKind::NoSession) if the new pin's session does not.
    async fn add_pin(&self, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64>;

    /// Removes one of the caller's pins, and says whether it was there.
    async fn remove_pin(&self, caller: &str, id: u64) -> Result<bool>;

    /// Removes each session that still has this archive and revision, with its nodes, views, records, marks and pins,
    /// and gives the keys of those removed. Their text may stay in a file until [`scrub`](Self::scrub).
    ///
    /// Their descendants keep their own nodes and pins, but lose their views and records, which quote the forgotten
    /// text. Their `revision` and `generation` rise, their `preamble` and `compaction` are cleared, and so is a
    /// child's `parent`.
    async fn forget(&self, sessions: &[Session]) -> Result<Vec<SessionKey>>;

    /// Every caller that has a session or a pin, once, in no particular order.
    async fn callers(&self) -> Result<Vec<String>>;

    /// Removes what a caller has beside sessions: user and project pins, and records.
    async fn forget_caller(&self, caller: &str) -> Result<()>;

    /// Those of these archives that were forgotten here.
    async fn forgotten(&self, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>>;

    /// Overwrites what was removed, as far as that can be done while others go on working. If a reader still needs it,
    /// this does not wait, but fails with [`Busy`](crate::ErrorKind::Busy).
    async fn scrub(&self) -> Result<()>;

    /// Checks every original while others go on working, and changes nothing. Damage to anything else is an error.
    async fn verify(&self) -> Result<Maintenance>;

    /// Verifies digests and reclaims space, so that forgotten text is in no file. Without exclusive access it
    /// changes nothing and fails with [`Busy`](crate::ErrorKind::Busy).
    async fn maintain(&self) -> Result<Maintenance>;
}
