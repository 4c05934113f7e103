//! Files as people save them.

use serde_json::json;
use throughline_core::Format;
use throughline_formats::{MAX_NESTING, MAX_RECORD_BYTES, convert, read, read_request};

use crate::{samples, support::*};

fn result(bytes: &[u8]) -> (String, Vec<String>) {
    let transcript = read(bytes).unwrap();
    (convert(&transcript, None).unwrap().json, transcript.notes)
}

fn error(text: impl AsRef<[u8]>) -> String {
    read(text.as_ref()).unwrap_err().to_string()
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let request = format!("{:#}\n", json!({"model": "m", "messages": [user("café 🦀")]}));
    for clean in samples::all().into_iter().chain([request]) {
        let marked = format!("\u{feff}{clean}");
        let windows = clean.replace('\n', "\r\n");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let wide = [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)];
        for variant in wide.into_iter().chain([marked.into_bytes(), windows.into_bytes()]) {
            assert_eq!(result(&variant), result(clean.as_bytes()));
        }
    }
}

#[test]
fn blank_lines_joined_records_and_unknown_types_make_no_difference() {
    for clean in samples::all() {
        let novel = "{\"type\":\"novel\",\"input\":1}\n";
        let unknown = novel.to_owned() + &clean.replace('\n', &format!("\n{novel}"));
        let gathered = format!("[{}]", clean.trim_end().replace('\n', ","));
        for variant in [clean.replace('\n', "\n \n\n"), clean.replace('\n', ""), gathered, unknown] {
            assert_eq!(result(variant.as_bytes()), result(clean.as_bytes()));
        }
    }
}

#[test]
fn a_half_written_last_line_gets_a_note() {
    let clean = samples::early_codex();
    let (json, notes) = result(&[clean.as_bytes(), b"{\"type\":\"mess\xC3"].concat());
    assert_eq!(json, result(clean.as_bytes()).0);
    assert_eq!(notes, ["line 8: the last record is half written and was left out"]);
}

#[test]
fn a_lone_surrogate_gets_a_note_in_a_file_and_stays_in_a_request() {
    let message = r#"{"role":"user","content":"\ud83e \ud83e\udd80 \\ud83e \udd80"}"#;
    let file = read(format!("[\n{message}]").as_bytes()).unwrap();
    assert_eq!(outline(&file.messages), ["\u{fffd} 🦀 \\ud83e \u{fffd}"]);
    assert!(file.notes[0].starts_with("line 2: a lone surrogate"));
    let request = read_request(Format::Chat, format!(r#"{{"messages":[{message}]}}"#).as_bytes()).unwrap();
    assert_eq!((request.messages[0].raw(), outline(&request.messages)), (message, outline(&file.messages)));
}

#[test]
fn errors_name_the_line_and_the_cause_but_no_text() {
    let log = samples::early_codex();
    let list = samples::lines(&[user("a")]);
    for (text, expected) in [
        (format!("{list}secret\n{list}"), "line 2: not valid JSON"),
        (format!("{list}\"secret\"\n"), "line 2: expected a JSON object"),
        (format!("{list}{{\"type\":\"secret\n{list}"), "line 2: the record is cut off"),
        (format!("{list}{{\"secret\":\n{{}}"), "line 2: the record is cut off"),
        (format!("{log}{{\"type\":\"message\",\"role\":\"secret\"}}"), "line 8: a message needs a `role`"),
        (
            "[\n{\"role\":\"user\",\"content\":\"a\"},\n{\"role\":\"user\",\"content\":7}]".into(),
            "line 3: message 2: `content`",
        ),
        ("{\"messages\":[\n{\"role\":\"secret".into(), "line 2: the JSON is cut off"),
        ("{\"messages\":\"secret\"}".into(), "line 1: the request needs a list"),
        ("{\"secret\":1}".into(), "line 1: not a known transcript"),
        ("\nsecret".into(), "line 2: not JSON"),
        (" \n".into(), "the input is empty"),
    ] {
        let error = error(text);
        assert!(error.starts_with(expected) && !error.contains("secret"), "{error}");
    }
    assert!(error(b"[\n\"caf\xE9\"]").starts_with("line 2: the text is neither UTF-8"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let unmarked: Vec<u8> = list.encode_utf16().flat_map(order).collect();
        assert!(error(unmarked).ends_with("save it as UTF-8"));
    }
}

#[test]
fn limits_are_exact_and_named() {
    let nested = |levels: usize| {
        format!(r#"[{{"role":"user","content":"[[","x":{}{}}}]"#, "[".repeat(levels - 2), "]".repeat(levels - 2))
    };
    assert!(read(nested(MAX_NESTING).as_bytes()).is_ok());
    let request =
        |levels: usize| read_request(Format::Chat, format!(r#"{{"messages":{}}}"#, nested(levels - 1)).as_bytes());
    assert!(request(MAX_NESTING).is_ok() && request(MAX_NESTING + 1).is_err());
    assert!(error(nested(MAX_NESTING + 1)).contains("128 levels"));
    assert!(error(samples::codex() + &format!("{{\"x\":{}}}", nested(100_000))).contains("line 16: the JSON nests"));
    assert!(error(samples::codex() + &format!("{{\"x\":\"{}\"}}", "a".repeat(MAX_RECORD_BYTES))).contains("64 MiB"));
}

#[test]
fn a_requests_messages_keep_their_bytes() {
    let spaced = "{ \"role\" : \"user\",\n\"content\":\"}{\", \"x\": {\"y\":{}}\r\n}";
    for raws in [[spaced, r#"{"{":1,"role":"user","n":1.50 }"#], [spaced, r#"{"\u0072ole":"user"}"#]] {
        let request =
            read_request(Format::Chat, format!("{{\"messages\": [ {} ] }}", raws.join(" , ")).as_bytes()).unwrap();
        assert_eq!(request.messages.iter().map(|message| message.raw()).collect::<Vec<_>>(), raws);
    }
}

#[test]
fn formats_are_told_from_the_content() {
    for (json, format) in [
        (json!([user("a"), {"role": "assistant", "content": [text("b")]}]), Format::Chat),
        (json!({"messages": [user("a"), chat_call("a", "{}")], "system": "odd"}), Format::Chat),
        (json!({"system": "Be brief.", "messages": [user("a")]}), Format::Anthropic),
        (json!([user("a"), {"role": "assistant", "content": [tool_use("a")]}]), Format::Anthropic),
        (json!({"tools": [{"name": "f", "input_schema": {}}], "messages": [user("a")]}), Format::Anthropic),
        (json!({"input": "a"}), Format::Responses),
        (
            json!([user("a"), {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}]),
            Format::Responses,
        ),
    ] {
        assert_eq!(transcript(&json).format, format, "{json}");
    }
}
