use serde::{Deserialize, Serialize};
use throughline_core::{Error, ErrorKind, Reference, Result, View};
use throughline_policy::{Decision, Section};

/// A provider's figure for a request, beside our own count of the same request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub reported: usize,
    pub counted: usize,
}

/// What the engine keeps with a view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub time: u64,
    pub model: Option<String>,
    pub decision: Decision,
    /// How many entries the view has, inherited ones included.
    pub messages: usize,
    /// Our count of the whole request.
    pub tokens: usize,
    /// Whether it is the list that the client sent.
    pub verbatim: bool,
    /// The leaf of the compaction that it is or extends.
    pub compacted_at: Option<Reference>,
    /// The latest usage of an earlier request that it extends.
    pub measured: Option<Measured>,
    /// Empty unless it is itself a compaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
}

impl Stamp {
    pub fn of(view: &View) -> Result<Self> {
        serde_json::from_str(&view.decision).map_err(|cause| {
            Error::new(ErrorKind::Storage, format!("view {} of the session is damaged", view.id)).because(cause)
        })
    }
}
