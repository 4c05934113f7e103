use serde::{Deserialize, Serialize};
use throughline_core::{Entry, EntryKind, Error, ErrorKind, Reference, Result, View};
use throughline_policy::{Decision, Gate, Section, Situation, Verdict};

use crate::{
    feedback::{model::Learned, plateau::Plateau},
    session::align::Resumed,
};

/// A provider's figure for a request, beside our own count of the same request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub reported: usize,
    pub counted: usize,
}

/// What the engine keeps with a view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ViewDetails {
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
    /// See [`Settings::name`](crate::Settings::name).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<String>,
    /// The provider's count over ours, as this session last saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    /// What the usage of the requests that it extends has done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plateau: Option<Plateau>,
    /// The window that this session has learned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned: Option<Learned>,
    /// How many requests in a row have rewritten an early message. It stops once the user has been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewrites: Option<u8>,
    /// Whether none of the texts that we wrote in it names the recovery tools.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_advice: bool,
    /// Set where the view is no request of ours, but a client's list that starts anew.
    #[serde(flatten)]
    pub resumed: Option<Resumed>,
}

impl ViewDetails {
    /// Of a view of which nothing was counted or observed.
    pub fn new(decision: Decision, messages: usize, time: u64) -> Self {
        Self {
            time,
            model: None,
            decision,
            messages,
            tokens: 0,
            verbatim: false,
            compacted_at: None,
            measured: None,
            sections: Vec::new(),
            settings: None,
            ratio: None,
            plateau: None,
            learned: None,
            rewrites: None,
            lacks_advice: false,
            resumed: None,
        }
    }

    /// Of a client's list that starts anew.
    pub fn of_resumed(resumed: Resumed, list: &[Entry], time: u64) -> Self {
        let checkpoint = list.iter().find(|entry| entry.kind == EntryKind::Checkpoint);
        let decision = Situation::default().decision(Verdict::Healthy, Gate::None, "the client's list starts anew");
        Self {
            verbatim: true,
            compacted_at: checkpoint.map(|entry| entry.last),
            resumed: Some(resumed),
            ..Self::new(decision, list.len(), time)
        }
    }

    pub fn of(view: &View) -> Result<Self> {
        serde_json::from_str(&view.decision).map_err(|cause| {
            Error::new(ErrorKind::Storage, format!("view {} of the session is damaged", view.id)).because(cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clients_compaction_is_stored_as_in_format_1() {
        let details = ViewDetails::of_resumed(Resumed::Summarized(Reference(7)), &[], 0);
        let stored = serde_json::to_value(&details).unwrap();
        assert_eq!(stored["client_compacted"], 7);
        assert_eq!(serde_json::from_value::<ViewDetails>(stored).unwrap(), details);
    }
}
