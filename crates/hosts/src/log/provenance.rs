//! What a host's record says beside its message.

use std::time::UNIX_EPOCH;

use throughline_core::{
    Provenance,
    raw_json::{self as json, Object},
};

/// A record's field above this size repeats an output or a file, and is no leftover.
const LARGEST_LEFTOVER: usize = 4096;

/// A provenance with the record's time and these leftovers.
pub(crate) fn provenance(record: &Object<'_>, rest: &Object<'_>) -> Provenance {
    let mut provenance = Provenance::default();
    let time = humantime::parse_rfc3339_weak(&record.word("timestamp")).ok();
    provenance.time = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map(|time| time.as_secs());
    provenance.extra = leftovers(rest);
    provenance
}

/// The small fields that say something, and reasoning that cannot be sent, as a JSON object.
pub fn leftovers(rest: &Object<'_>) -> Option<String> {
    let says_something = |(key, json): &(&str, &str)| {
        (json.len() <= LARGEST_LEFTOVER || *key == "reasoning") && !matches!(*json, "null" | "[]" | "{}")
    };
    let kept = rest.fields().filter(says_something).map(|(key, json)| format!("{}:{json}", json::quote(key)));
    let kept = kept.collect::<Vec<_>>().join(",");
    (!kept.is_empty()).then(|| json::compact(&format!("{{{kept}}}")))
}
