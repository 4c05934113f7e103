//! Gemini's own rules. The property tests cover what it shares with the others.

use serde_json::{Value, json};
use throughline_core::{Format, Item, Overflow, Pairing, RepairKind, Transcript, Usage};
use throughline_formats::{
    FaultKind, check, convert,
    reply::{Failure, classify, usage},
};

use crate::support::*;

const STAND_IN: &str = "skip_thought_signature_validator";

fn content(role: &str, parts: &[Value]) -> Value {
    json!({"role": role, "parts": parts})
}

fn said(role: &str, text: &str) -> Value {
    content(role, &[json!({"text": text})])
}

fn call(name: &str, city: &str) -> Value {
    json!({"functionCall": {"name": name, "args": {"city": city}}})
}

fn signed(mut part: Value) -> Value {
    part["thoughtSignature"] = "c2ln".into();
    part
}

fn response(name: &str, text: &str) -> Value {
    json!({"functionResponse": {"name": name, "response": {"output": text}}})
}

fn with_id(mut part: Value, id: &str) -> Value {
    part.as_object_mut().unwrap().values_mut().next().unwrap()["id"] = id.into();
    part
}

fn request(contents: &[Value]) -> Value {
    json!({"contents": contents})
}

fn repaired(source: &Transcript) -> Value {
    serde_json::from_str(&convert(source, None).unwrap().json).unwrap()
}

fn faults(request: &Value) -> Vec<FaultKind> {
    check(&transcript(request)).iter().map(|fault| fault.kind).collect()
}

/// Each call's arguments, with the text of its result.
fn pairs(source: &Transcript) -> Vec<(String, String)> {
    let item = |place: throughline_core::Place| &source.messages[place.message].items()[place.item];
    let pair = |exchange: &throughline_core::Exchange| match (item(exchange.call), item(exchange.result.unwrap())) {
        (Item::Call(call), Item::Result(result)) => (call.arguments.clone(), result.text.clone()),
        other => panic!("{other:?}"),
    };
    Pairing::of(&source.messages).exchanges.iter().map(pair).collect()
}

fn parallel_calls_without_ids() -> Value {
    request(&[
        said("user", "Compare them."),
        content("model", &[signed(call("weather", "Oslo")), call("time", "Oslo"), call("weather", "Lima")]),
        content("user", &[response("weather", "snow"), response("time", "noon"), response("weather", "fog")]),
    ])
}

#[test]
fn valid_requests_come_back_unchanged() {
    let streamed = [said("model", "One."), said("model", "\n\n"), content("model", &[signed(json!({"text": ""}))])];
    let round = |call: Value, response: Value| {
        request(&[said("user", "Go."), content("model", &[call]), content("user", &[response])])
    };
    for request in [
        parallel_calls_without_ids(),
        round(with_id(call("time", "Oslo"), "a"), response("time", "noon")),
        round(call("time", "Oslo"), with_id(response("time", "noon"), "a")),
        round(json!({"functionCall": {"name": "now"}}), json!({"functionResponse": {"name": "now", "response": {}}})),
        request(&[&[said("user", "Count.")], &streamed[..], &[said("user", "More.")]].concat()),
        json!({"system_instruction": {"parts": {"text": "Be brief."}}, "contents": [{"parts": [{"text": "Hi"}]}]}),
    ] {
        let source = transcript(&request);
        assert_eq!((source.format, check(&source)), (Format::Gemini, vec![]), "{request}");
        assert_eq!(repaired(&source), request);
    }
}

#[test]
fn calls_without_ids_keep_their_own_results_in_every_format() {
    let source = transcript(&parallel_calls_without_ids());
    let expected = [("Oslo", "snow"), ("Oslo", "noon"), ("Lima", "fog")];
    let expected = expected.map(|(city, text)| (json!({"city": city}).to_string(), text.to_owned()));
    for &format in Format::ALL {
        let converted = convert(&source, Some(format)).unwrap();
        assert_eq!(converted.repairs, []);
        assert_eq!(pairs(&read_as(format, &converted.json)), expected, "{format}");
    }
}

#[test]
fn a_reply_that_was_saved_chunk_by_chunk_is_joined_and_answered_in_order() {
    let (oslo, lima) = (signed(call("weather", "Oslo")), call("weather", "Lima"));
    let (snow, fog) = (response("weather", "snow"), response("weather", "fog"));
    let whole = request(&[
        said("user", "Go."),
        content("model", &[json!({"text": "Looking."}), oslo.clone(), lima.clone()]),
        content("user", &[snow.clone(), fog.clone()]),
    ]);
    let in_chunks = request(&[
        said("user", "Go."),
        said("model", "Looking."),
        content("model", &[oslo]),
        content("model", &[lima]),
        said("model", ""),
        content("user", &[snow]),
        content("user", &[fog]),
    ]);
    assert_eq!(repaired(&transcript(&in_chunks)), whole);
}

#[test]
fn a_converted_round_has_names_and_the_stand_in_for_a_signature() {
    let system = json!({"role": "system", "content": "Be brief."});
    let source = transcript(&json!([system, user("Go."), chat_call("a", r#"{"n":1}"#), chat_result("a", "ok")]));
    let converted: Value = serde_json::from_str(&convert(&source, Some(Format::Gemini)).unwrap().json).unwrap();
    let call = json!({"functionCall": {"id": "a", "name": "run", "args": {"n": 1}}, "thoughtSignature": STAND_IN});
    let contents =
        [said("user", "Go."), content("model", &[call]), content("user", &[with_id(response("run", "ok"), "a")])];
    assert_eq!(converted, json!({"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}));
}

#[test]
fn only_the_current_turn_of_a_newer_model_needs_signatures() {
    let round = [content("model", &[call("time", "Oslo")]), content("user", &[response("time", "noon")])];
    let mut request = request(&[&[said("user", "Go.")], &round[..], &[said("user", "Again.")], &round[..]].concat());
    request["model"] = "gemini-2.5-pro".into();
    assert_eq!(faults(&request), []);

    request["model"] = "models/gemini-3-pro".into();
    assert_eq!(faults(&request), [FaultKind::Reasoning]);
    let source = transcript(&request);
    assert_eq!(convert(&source, None).unwrap().repairs[0].kind, RepairKind::Reasoning);
    request["contents"][4]["parts"][0]["thoughtSignature"] = STAND_IN.into();
    assert_eq!(repaired(&source), request);
}

#[test]
fn an_unanswered_call_gets_a_stub_of_its_name_in_its_place() {
    let source = transcript(&request(&[
        said("user", "Go."),
        content("model", &[call("time", "Oslo"), call("weather", "Oslo")]),
        content("user", &[response("weather", "snow")]),
        said("user", "And?"),
    ]));
    let stub = json!({"name": "time", "response": {"error": "[throughline: no result was recorded for this call]"}});
    assert_eq!(
        repaired(&source)["contents"][2]["parts"],
        json!([{"functionResponse": stub}, response("weather", "snow")])
    );
}

#[test]
fn cached_content_is_history_that_the_provider_holds() {
    let mut request = request(&[content("user", &[response("time", "noon")])]);
    request["cachedContent"] = "cachedContents/abc".into();
    assert!(transcript(&request).held_by_provider);
    assert_eq!((faults(&request), repaired(&transcript(&request))), (vec![], request.clone()));
    request["tools"] = json!([{"functionDeclarations": [{"name": "time"}]}]);
    assert_eq!(faults(&request), [FaultKind::Request]);
}

#[test]
fn pythons_dump_reads_like_the_wire() {
    let picture = json!({"text": null, "inline_data": {"mime_type": "image/png", "data": format!("{PNG}-_-_")}});
    let call =
        json!({"text": null, "function_call": {"id": null, "name": "time", "args": {}}, "thought_signature": "c2ln"});
    let result = json!({"function_response": {"id": null, "name": "time", "response": {"result": "noon"}}});
    let source =
        transcript(&json!([content("user", &[picture]), content("model", &[call]), content("user", &[result])]));
    assert_eq!(outline(&source.messages), ["image", "call:time", "result:time"]);
    let (list, _) = converted(&source, Format::Anthropic);
    assert_eq!(list[0]["content"][0]["source"]["data"], format!("{PNG}+/+/"));
    assert_eq!(list[2]["content"][0]["content"], "noon");
}

#[test]
fn usage_counts_thoughts_as_output_and_overflows_name_their_figures() {
    let counts = json!({"promptTokenCount": 90, "cachedContentTokenCount": 60, "candidatesTokenCount": 5, "thoughtsTokenCount": 7});
    let mut expected = Usage::new(90, 12);
    expected.cache_read = 60;
    assert_eq!(usage(Format::Gemini, &json!({"usageMetadata": counts})), Some(expected));

    for message in [
        "The input token count (1200) exceeds the maximum number of tokens allowed (1000).",
        "Unable to submit request because the input token count is 1200 but model only supports up to 1000.",
    ] {
        let body = json!({"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}).to_string();
        assert_eq!(classify(400, body.as_bytes()), Failure::Overflow(Overflow::new(Some(1000), Some(1200))));
    }
}
