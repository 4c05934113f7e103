//! Random histories, mostly broken.

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::{Format, Message, Provenance};

use crate::support::{PNG, parse, picture, text, thinking};

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn some(rng: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> Value) -> Value {
    (0..rng.usize(..=most)).map(|_| one(rng)).collect()
}

fn words(rng: &mut Rng) -> String {
    if rng.u8(..8) == 0 { pick(rng, &["", " \n"]).into() } else { format!("語 {}", rng.u32(..)) }
}

fn id(rng: &mut Rng) -> &'static str {
    pick(rng, &["a", "a", "a", "b", "b", "c", "a_2", "x|y", ""])
}

fn arguments(rng: &mut Rng) -> Value {
    pick(
        rng,
        &[json!("{\"n\":1}"), json!("{}"), json!("{}"), json!("{\"n\":"), json!(""), json!("[1]"), json!({"n": 2})],
    )
}

fn block(rng: &mut Rng, kind: &str) -> Value {
    let url = format!("data:image/png;base64,{PNG}");
    match rng.u8(..24) {
        0 => picture(PNG),
        1 => json!({"type": "image_url", "image_url": {"url": url}}),
        2 => json!({"type": "input_image", "image_url": url}),
        3 => picture("AAREDACTED"),
        4 => json!({"type": "novel", "note": "n"}),
        5 => text(&words(rng)),
        6 => json!({"type": kind, "text": words(rng), "cache_control": {"type": "ephemeral"}}),
        7 => pick(rng, &[thinking(), json!({"type": "tool_use"}), json!({"type": "tool_result"}), json!({})]),
        _ => json!({"type": kind, "text": words(rng)}),
    }
}

fn content(rng: &mut Rng, kind: &str) -> Value {
    match rng.u8(..10) {
        0 => Value::Null,
        1..6 => words(rng).into(),
        _ => some(rng, 3, |rng| block(rng, kind)),
    }
}

fn chat(rng: &mut Rng) -> Value {
    let call = |rng: &mut Rng| json!({"id": id(rng), "type": "function", "function": {"name": "run", "arguments": arguments(rng)}});
    match rng.u8(..12) {
        0 => json!({"role": pick(rng, &["system", "developer", "function"]), "content": content(rng, "text")}),
        1..3 => json!({"role": "user", "content": content(rng, "text")}),
        3 => json!({"role": "assistant", "content": content(rng, "text"), "reasoning_content": words(rng)}),
        4..8 => json!({"role": "assistant", "content": content(rng, "text"), "tool_calls": some(rng, 3, call)}),
        _ => json!({"role": "tool", "tool_call_id": id(rng), "content": content(rng, "text")}),
    }
}

fn anthropic(rng: &mut Rng) -> Value {
    let said = |rng: &mut Rng| match rng.u8(..14) {
        0..3 => thinking(),
        3..8 => json!({"type": "tool_use", "id": id(rng), "name": "run", "input": arguments(rng)}),
        8 => json!({"type": "server_tool_use", "id": id(rng), "name": "web_search", "input": {}}),
        9 => json!({"type": "web_search_tool_result", "tool_use_id": id(rng), "content": []}),
        10 if rng.bool() => json!({"type": "compaction", "content": "earlier", "signature": "c2ln"}),
        _ => block(rng, "text"),
    };
    let heard = |rng: &mut Rng| match rng.u8(..3) {
        0 => block(rng, "text"),
        _ => {
            json!({"type": "tool_result", "tool_use_id": id(rng), "content": content(rng, "text"), "is_error": rng.bool()})
        }
    };
    match rng.u8(..10) {
        0 => json!({"role": pick(rng, &["system", "user", "assistant"]), "content": content(rng, "text")}),
        1..6 => json!({"role": "assistant", "content": some(rng, 3, said)}),
        _ => json!({"role": "user", "content": some(rng, 3, heard)}),
    }
}

fn responses(rng: &mut Rng) -> Value {
    let output = pick(rng, &["function_call_output", "function_call_output", "custom_tool_call_output"]);
    match rng.u8(..18) {
        0..3 => json!({"role": pick(rng, &["user", "user", "developer"]), "content": content(rng, "input_text")}),
        3..5 => json!({"type": "message", "id": "m", "role": "assistant", "content": content(rng, "output_text")}),
        5 => json!({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "e"}),
        6 => pick(rng, &[json!({"type": "reasoning", "summary": []}), json!({"type": "reasoning", "id": "r"})]),
        7..10 => json!({"type": "function_call", "call_id": id(rng), "name": "run", "arguments": arguments(rng)}),
        10 => json!({"type": "custom_tool_call", "call_id": id(rng), "name": "patch", "input": words(rng)}),
        11 => json!({"type": "tool_search_call", "call_id": id(rng), "arguments": {"query": "q"}}),
        12 => json!({"type": "tool_search_output", "call_id": id(rng), "tools": [{"type": "function", "name": "f"}]}),
        13 => json!({"type": pick(rng, &["web_search_call", "compaction"]), "encrypted_content": "e"}),
        _ => json!({"type": output, "call_id": id(rng), "output": content(rng, "input_text")}),
    }
}

/// Calls and results with an id, without one, and in both spellings.
fn gemini(rng: &mut Rng) -> Value {
    let function = |rng: &mut Rng, key: &str, value: Value| {
        let mut function = json!({"name": pick(rng, &["run", "run", "read"]), key: value});
        if rng.bool() {
            function["id"] = id(rng).into();
        }
        function
    };
    let plain = |rng: &mut Rng| match rng.u8(..16) {
        0 => json!({"inlineData": {"mimeType": "image/png", "data": pick(rng, &[PNG, "AAREDACTED"])}}),
        1 => json!({"executableCode": {"language": "PYTHON", "code": "print(1)"}}),
        2 => {
            pick(rng, &[json!({}), json!({"novel": {}}), json!({"functionCall": {}}), json!({"functionResponse": {}})])
        }
        3 => json!({"text": words(rng), "thought": rng.bool(), "thoughtSignature": "c2ln"}),
        _ => json!({"text": words(rng)}),
    };
    let said = |rng: &mut Rng| {
        let arguments = arguments(rng);
        match rng.u8(..6) {
            0..2 => json!({"functionCall": function(rng, "args", arguments), "thoughtSignature": "c2ln"}),
            2 => json!({"function_call": function(rng, "args", json!({})), "text": null}),
            _ => plain(rng),
        }
    };
    let heard = |rng: &mut Rng| {
        let text = words(rng);
        let response = pick(rng, &[json!({"output": text}), json!({"error": text}), json!({"n": 1}), json!(text)]);
        let mut function = function(rng, "response", response);
        if rng.u8(..8) == 0 {
            function["parts"] = some(rng, 2, plain);
        }
        if rng.u8(..3) == 0 { plain(rng) } else { json!({"functionResponse": function}) }
    };
    match rng.u8(..10) {
        0 => json!({"role": pick(rng, &["system", "user", "model"]), "parts": some(rng, 2, plain)}),
        1..6 => json!({"role": "model", "parts": some(rng, 3, said)}),
        _ => json!({"role": "user", "parts": some(rng, 3, heard)}),
    }
}

/// Up to a dozen messages, as from a request or a log, and now and then of several formats.
pub fn history(seed: u64) -> Vec<Message> {
    let rng = &mut Rng::with_seed(seed);
    let usual = pick(rng, Format::ALL);
    let mixed = rng.u8(..5) == 0;
    let logged = rng.u8(..4) == 0;
    let message = |at: usize| {
        let format = if mixed { pick(rng, Format::ALL) } else { usual };
        let json = match format {
            Format::Anthropic => anthropic(rng),
            Format::Responses => responses(rng),
            Format::Gemini => gemini(rng),
            _ => chat(rng),
        };
        let mut provenance = Provenance::default();
        provenance.host_id = logged.then(|| at.to_string());
        parse(format, &json).with_provenance(provenance)
    };
    (0..1 + seed as usize % 12).map(message).collect()
}
