//! `prepare` with `by_index`: the output without the messages that the client has already.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use throughline_core::{Error, ErrorKind, Result, json::to_json};
use throughline_engine::Prepared;

/// Where the APIs keep a request's messages.
const LIST_KEYS: &[&str] = &["messages", "input", "contents"];

/// The list of messages in a request, or a bare list.
struct List<'a> {
    key: Option<&'static str>,
    json: &'a str,
    messages: Vec<&'a str>,
}

impl<'a> List<'a> {
    fn of(request: &'a str) -> Option<Self> {
        let (key, json) = if request.starts_with('[') {
            (None, request)
        } else {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(request).ok()?;
            let list = |key: &&'static str| Some((Some(*key), fields.get(*key)?.get()));
            LIST_KEYS.iter().filter_map(list).find(|(_, json)| json.starts_with('['))?
        };
        let messages: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        Some(Self { key, json, messages: messages.into_iter().map(RawValue::get).collect() })
    }
}

/// The result's `request`, `list` and `sources`, as the fields of a JSON object.
pub(super) fn by_index(given: &str, prepared: &Prepared) -> Result<String> {
    let body = prepared.body()?;
    let output = List::of(&body).ok_or_else(|| Error::new(ErrorKind::Input, "by_index needs a list of messages"))?;
    let input = List::of(given).map(|list| list.messages).unwrap_or_default();

    // Both lists open with the same instructions, unless the client's was read into another number of messages.
    let instructions = output.messages.len().saturating_sub(prepared.messages.len());
    let sources: Vec<Option<usize>> = if input.len() == instructions + prepared.request().transcript.messages.len() {
        let of_history = prepared.sources.iter().map(|source| source.map(|index| instructions + index));
        (0..instructions).map(Some).chain(of_history).collect()
    } else {
        vec![None; output.messages.len()]
    };
    let is_kept = |json: &str, source: Option<usize>| source.is_some_and(|source| input[source] == json);
    let shown =
        output.messages.iter().zip(&sources).map(|(json, &source)| if is_kept(json, source) { "null" } else { json });
    let shown = format!("[{}]", shown.collect::<Vec<_>>().join(","));

    let start = output.json.as_ptr().addr() - body.as_ptr().addr();
    let before = &body[..start];
    let after = &body[start + output.json.len()..];
    Ok(format!(r#""request":{before}{shown}{after},"list":{},"sources":{}"#, to_json(&output.key), to_json(&sources)))
}
