//! `prepare` with `by_index`: which of the client's messages each one of the output comes from.
//!
//! A client can then put its own objects in place of those that were kept, and need not read them again.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use throughline_core::{Codec, Error, ErrorKind, Item, Message, Result, Transcript, json::to_json};
use throughline_engine::Prepared;
use throughline_formats::Formats;

/// Where the APIs keep a request's messages.
const LIST_KEYS: &[&str] = &["messages", "input", "contents"];
/// A text that was shortened still opens with this many of its bytes, as a rule.
const OPENING_BYTES: usize = 48;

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
    let transcript = &prepared.request().transcript;
    let input = list_as_read(given, transcript).or_else(|| Some(List::of(given)?.messages)).unwrap_or_default();

    let format = transcript.format;
    let sources = trace(&output.messages, &input, |json| Formats.parse(format, json).ok());
    let is_kept = |json: &str, source: Option<usize>| source.is_some_and(|source| input[source] == json);
    let shown =
        output.messages.iter().zip(&sources).map(|(json, &source)| if is_kept(json, source) { "null" } else { json });
    let shown = format!("[{}]", shown.collect::<Vec<_>>().join(","));

    let start = output.json.as_ptr().addr() - body.as_ptr().addr();
    let before = &body[..start];
    let after = &body[start + output.json.len()..];
    Ok(format!(r#""request":{before}{shown}{after},"list":{},"sources":{}"#, to_json(&output.key), to_json(&sources)))
}

/// The list in `given`, if it holds the transcript's messages byte for byte. Comparing is far faster than parsing again.
fn list_as_read<'a>(given: &str, transcript: &'a Transcript) -> Option<Vec<&'a str>> {
    const BETWEEN: [char; 5] = [',', ' ', '\t', '\r', '\n'];
    let mut list: Vec<&str> = transcript.messages.iter().map(Message::raw).collect();
    let (before, mut after) = given.split_at(given.find(list.first()?)?);
    for json in &list {
        after = after.strip_prefix(json)?.trim_start_matches(BETWEEN);
    }
    // The first of the instructions may come from a field of the request.
    let mut instructions = transcript.preamble.instructions.iter().map(Message::raw);
    let mut before = before.trim_end_matches(BETWEEN);
    while !before.ends_with('[') {
        let json = instructions.next_back()?;
        before = before.strip_suffix(json)?.trim_end_matches(BETWEEN);
        list.insert(0, json);
    }
    after.starts_with(']').then_some(list)
}

/// For each message of the output, the index of the one in the input that it is, or was made from.
///
/// Messages can repeat, and a compaction keeps the latest. So both lists are walked from their ends.
fn trace(output: &[&str], input: &[&str], parse: impl Fn(&str) -> Option<Message>) -> Vec<Option<usize>> {
    let parsed: Vec<_> = input.iter().map(|_| std::cell::OnceCell::new()).collect();
    let original = |at: usize| parsed[at].get_or_init(|| parse(input[at])).as_ref();
    let mut is_taken = vec![false; input.len()];
    let mut sources = vec![None; output.len()];
    let mut end = input.len();
    for (at, json) in output.iter().enumerate().rev() {
        let message = std::cell::LazyCell::new(|| parse(json));
        let is_source = |&source: &usize| {
            let is_edited = || message.as_ref().zip(original(source)).is_some_and(|(new, old)| is_made_from(new, old));
            input[source] == *json || is_edited()
        };
        let is_equal = |&source: &usize| !is_taken[source] && input[source] == *json;
        let is_checkpoint = || message.as_ref().is_some_and(is_only_checkpoint);

        let source = if end > 0 && input[end - 1] == *json {
            Some(end - 1)
        } else if is_checkpoint() {
            (0..end).rfind(is_equal)
        } else {
            // The nearest message comes first, since an edited one may equal an earlier one. A repair can move one.
            let nearest = end.checked_sub(1).filter(is_source);
            nearest.or_else(|| (0..end).rfind(is_equal)).or_else(|| (0..end).rfind(is_source))
        };
        sources[at] = source.or_else(|| (end..input.len()).find(is_equal));
        if let Some(source) = sources[at] {
            is_taken[source] = true;
            end = end.min(source);
        }
    }
    sources
}

/// It comes from no message, so there is no need to read them all in search of one.
fn is_only_checkpoint(message: &Message) -> bool {
    matches!(message.items(), [Item::Text(text)] if text.text.starts_with("<history-checkpoint>"))
}

fn is_made_from(new: &Message, old: &Message) -> bool {
    if new.role() != old.role() {
        return false;
    }
    let ids = |message: &Message| -> Vec<String> {
        let calls = message.calls().map(|call| call.id.clone());
        calls.chain(message.results().map(|result| result.call_id.clone())).collect()
    };
    let new_ids = ids(new);
    let old_ids = ids(old);
    if !new_ids.is_empty() || !old_ids.is_empty() {
        // A repair renames a repeated id to `ID_2`.
        let is_same = |new: &String, old: &String| new == old || new.rsplit_once('_').is_some_and(|(id, _)| id == old);
        return new_ids.iter().any(|new| old_ids.iter().any(|old| is_same(new, old)));
    }
    let shares_item = new.fingerprints().iter().any(|fingerprint| old.fingerprints().contains(fingerprint));
    let opening = |message: &Message| Some(message.texts().next()?.0.as_bytes().get(..OPENING_BYTES)?.to_vec());
    shares_item || opening(new).is_some_and(|start| Some(start) == opening(old))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use throughline_core::Format;

    use super::*;

    fn traced(output: &[Value], input: &[Value]) -> Vec<Option<usize>> {
        let output: Vec<String> = output.iter().map(Value::to_string).collect();
        let input: Vec<String> = input.iter().map(Value::to_string).collect();
        let output: Vec<&str> = output.iter().map(String::as_str).collect();
        let input: Vec<&str> = input.iter().map(String::as_str).collect();
        trace(&output, &input, |json| Formats.parse(Format::Chat, json).ok())
    }

    fn user(content: impl Into<Value>) -> Value {
        json!({"role": "user", "content": content.into()})
    }

    #[test]
    fn the_list_is_found_without_parsing_it_and_a_field_of_instructions_is_no_part_of_it() {
        let system = json!({"role": "system", "content": "Be brief."});
        let list = json!([system, user("Go on."), user("Go on.")]);
        for request in [list.clone(), json!({"instructions": "Be kind.", "input": list})] {
            let given = format!("{request:#}");
            let transcript = throughline_formats::read(given.as_bytes()).unwrap();
            assert_eq!(list_as_read(&given, &transcript), Some(List::of(&given).unwrap().messages));
        }
    }

    #[test]
    fn a_repeated_message_is_traced_to_its_latest_copy_also_when_it_was_edited() {
        let reply = json!({"role": "assistant", "content": "Yes."});
        let input = [user("Go on."), reply.clone(), user("Go on."), reply.clone(), user("Go on.")];
        let checkpoint = user("<history-checkpoint>...</history-checkpoint>");
        let with_recall = user(json!([{"type": "text", "text": "Go on."}, {"type": "text", "text": "Recalled."}]));
        assert_eq!(
            traced(&[checkpoint, user("Go on."), reply, with_recall], &input),
            [None, Some(2), Some(3), Some(4)]
        );
    }

    #[test]
    fn a_cut_result_is_traced_by_its_call_and_a_moved_message_by_its_bytes() {
        let call =
            json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "run", "arguments": "{}"}}]});
        let result = |text| json!({"role": "tool", "tool_call_id": "a", "content": text});
        let input = [user("Run."), call.clone(), user("Hurry."), result("long")];
        let output = [user("Run."), call, result("long"), user("Hurry.")];
        assert_eq!(traced(&output, &input), [Some(0), Some(1), Some(3), Some(2)]);
        assert_eq!(traced(&[result("cut")], &input), [Some(3)]);
    }
}
