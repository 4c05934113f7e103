//! The records that the engine keeps beside the tree. Their keys and values are part of the archive's format.

use serde::{Serialize, de::DeserializeOwned};
use throughline_core::{Record, RecordScope, Result, SessionKey, ViewId, digest, json::to_json};

use crate::{Address, Engine};

/// The last compaction in a host's log.
pub(crate) const HOST_COMPACTION: &str = "host/compaction";
/// What we added after it.
pub(crate) const HOST_SUPPLEMENT: &str = "host/supplement";

/// The items that we wrote into a session's views.
pub(crate) const WRITTEN: &str = "written";

/// The shape of a session's tree, as far as it was noted.
pub(crate) const FORKS: &str = "forks";

/// The start of the keys of a session's bookmarks.
pub(crate) const BOOKMARKS: &str = "log/";

/// How far a log was read. One log can go into several sessions, each under the name that it was asked for.
pub(crate) fn bookmark(address: &Address, log: &str) -> String {
    format!("{BOOKMARKS}{}", digest(to_json(&(&address.host, &address.id, log))))
}

/// The start of the keys under which a session names the logs that have joined it.
pub(crate) const JOINED_LOGS: &str = "joined/";

/// What recognises the messages of the forgotten sessions of this name.
pub(crate) fn tombstones(session: &SessionKey) -> String {
    format!("{}{}", tombstones_of_id(&session.caller, &session.id), session.host)
}

/// The start of those keys, under any host.
pub(crate) fn tombstones_of_id(caller: &str, id: &str) -> String {
    format!("forgotten/{}/", digest(to_json(&(caller, id))))
}

/// What was observed of a model.
pub(crate) fn model(name: Option<&str>) -> String {
    format!("model/{}/", to_json(&name))
}

/// One version of the instructions and tools.
pub(crate) fn preamble(hash: &blake3::Hash) -> String {
    format!("preamble/{}", &hash.to_hex()[..32])
}

/// The start of the keys of what became of a view.
pub(crate) fn feedback_prefix(view: ViewId) -> String {
    format!("view/{view}/")
}

/// The start of the keys of the originals' sizes in one vocabulary.
pub(crate) fn counts_prefix(counter: &str) -> String {
    format!("tokens/{counter}/")
}

/// The start of the keys of the summaries of one kind.
pub(crate) fn summary_prefix(kind: &impl Serialize) -> String {
    format!("summary/{}/", &digest(to_json(kind))[..16])
}

/// A hand-over note that was asked for. Its id starts with the leaf of the compaction before it.
pub(crate) fn note(id: &str) -> String {
    format!("note/{id}")
}

pub(crate) fn record(key: impl Into<String>, value: &impl Serialize) -> Record {
    Record::new(key, to_json(value))
}

/// `None` if it cannot be read, since the engine can do without any such value.
pub(crate) fn value<T: DeserializeOwned>(record: &Record) -> Option<T> {
    serde_json::from_str(&record.value).ok()
}

impl Engine {
    /// The record of exactly this key.
    pub(crate) async fn record(&self, scope: &RecordScope, key: &str) -> Result<Option<Record>> {
        Ok(self.store.records(scope, key).await?.into_iter().find(|record| record.key == key))
    }

    pub(crate) async fn recorded<T: DeserializeOwned>(&self, scope: &RecordScope, key: &str) -> Result<Option<T>> {
        Ok(self.record(scope, key).await?.as_ref().and_then(value))
    }
}
