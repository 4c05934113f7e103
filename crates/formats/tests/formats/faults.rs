//! Faults that users have reported in other compactors.

use serde_json::json;
use throughline_core::{Codec, Edit, Entry, Format, Item, O200k, RepairKind, TokenCounter};
use throughline_formats::{
    Formats,
    reply::{Failure, classify},
};

use crate::support::*;

#[test]
fn signed_blocks_survive_an_edit_of_their_message_byte_for_byte() {
    let signed =
        r#"{"signature":"c2ln","thinking":"caf\u00e9","type":"thinking"},{"type":"redacted_thinking","data":"eA=="}"#;
    let raw = format!(r#"{{"role":"assistant","content":[{signed},{},{}]}}"#, text("long"), tool_use("a"));
    let message = Formats.parse(Format::Anthropic, &raw).unwrap();
    let edits = [0, 1, 2, 3].map(|item| Edit::Replace { item, text: "short".into() });
    assert_eq!(Formats.edit(&message, &edits).unwrap().raw(), raw.replace("long", "short"));
}

#[test]
fn thinking_after_an_edit_goes_for_good_and_later_thinking_stays() {
    let reply = json!({"role": "assistant", "content": [thinking(), text("b")]});
    let source = transcript(&json!([user("a"), reply, user("c"), reply, user("d")]));
    let mut entries = Formats.adapt(Entry::numbered(&source.messages), Format::Anthropic, Some(2)).entries;
    entries.push(Entry::numbered(&source.messages).remove(1));
    let next = Formats.adapt(entries, Format::Anthropic, None);
    assert_eq!(outline(&messages(&next.entries)), ["a", "reasoning", "b", "c", "b", "d", "reasoning", "b"]);
}

#[test]
fn reused_ids_keep_both_results() {
    let list =
        json!([user("go"), chat_call("a", "{}"), chat_result("a", "1"), chat_call("a", "{}"), chat_result("a", "2")]);
    assert_eq!(converted(&transcript(&list), Format::Chat), (list.clone(), vec![]));
    let (anthropic, repairs) = converted(&transcript(&list), Format::Anthropic);
    assert_eq!(anthropic[2]["content"], json!([{"type": "tool_result", "tool_use_id": "a", "content": "1"}]));
    assert_eq!(anthropic[4]["content"], json!([{"type": "tool_result", "tool_use_id": "a_2", "content": "2"}]));
    assert_eq!(repairs, [RepairKind::CallId]);
}

#[test]
fn arguments_stay_valid_json() {
    let call = parse(Format::Chat, &chat_call("a", &json!({"text": "x".repeat(1_000)}).to_string()));
    assert_eq!(Formats.edit(&call, &[Edit::Replace { item: 0, text: "{\"te".into() }]).unwrap(), call);
    let (list, repairs) = converted(&transcript(&json!([user("go"), chat_call("a", "{\"te")])), Format::Chat);
    assert_eq!((&list[1], repairs), (&chat_call("a", r#"{"input":"{\"te"}"#), vec![RepairKind::Arguments]));
}

#[test]
fn a_call_without_a_name_gets_one() {
    let source = transcript(
        &json!([user("go"), {"role": "assistant", "tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}]),
    );
    assert_eq!(throughline_formats::check(&source).len(), 1);
    for &format in Format::ALL {
        assert_eq!(converted(&source, format).1, [RepairKind::Block]);
    }
}

#[test]
fn no_second_system_message() {
    let system = |text| json!({"role": "system", "content": text});
    let (list, _) = converted(&transcript(&json!([system("a"), user("b"), assistant("c"), system("d")])), Format::Chat);
    assert_eq!(list, json!([system("a"), user("b"), assistant("c"), hosts_words("d")]));
}

#[test]
fn no_blank_block_or_empty_message() {
    let source = transcript(&json!([user("a"), {"role": "assistant", "content": [thinking(), text(" ")]}, user("b")]));
    for &format in Format::ALL {
        assert_eq!(
            outline(&messages(&Formats.adapt(Entry::numbered(&source.messages), format, Some(0)).entries)),
            ["a", "b"]
        );
    }
}

#[test]
fn an_image_is_charged_by_its_size_not_as_text() {
    let source =
        transcript(&json!([{"role": "user", "content": [picture(&(PNG.to_owned() + &"A".repeat(3_000_000)))]}]));
    for &format in Format::ALL {
        let message = Formats.adapt(Entry::numbered(&source.messages), format, None).entries.remove(0).message;
        assert!(matches!(message.items(), [Item::Image(image)] if image.size == Some((750, 200))));
        assert!(O200k.message(&message) < 210);
    }
}

#[test]
fn a_quota_error_that_speaks_of_tokens_is_no_overflow() {
    let body = br#"{"error":{"message":"Too many tokens per day; the maximum context length is not the issue"}}"#;
    assert_eq!(classify(429, body), Failure::Retryable);
}
