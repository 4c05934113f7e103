//! A question that is added to a request.

use serde_json::{Value, json};
use throughline_core::{Codec, Format};
use throughline_formats::{Formats, check, read_request, with_question};

fn room(format: Format, mut request: Value) -> Option<usize> {
    match format {
        Format::Gemini => request["contents"] = json!([{"role": "user", "parts": [{"text": "Hi"}]}]),
        Format::Responses => request["input"] = json!([{"role": "user", "content": "Hi"}]),
        _ => request["messages"] = json!([{"role": "user", "content": "Hi"}]),
    }
    Formats.room_for_aside(&read_request(format, request.to_string().as_bytes()).unwrap())
}

#[test]
fn it_has_the_room_of_a_reply_beside_tools_that_only_the_client_runs() {
    let function = json!({"type": "function", "name": "run"});
    for (format, request) in [
        (Format::Chat, json!({"max_completion_tokens": 900, "tool_choice": "auto", "n": 1, "tools": [function]})),
        (
            Format::Anthropic,
            json!({"max_tokens": 900, "mcp_servers": [], "tools": [{"name": "a"}, {"type": "bash_20250124"}]}),
        ),
        (
            Format::Responses,
            json!({"max_output_tokens": 900, "background": false, "tools": [{"type": "namespace", "tools": [function]}]}),
        ),
        (
            Format::Gemini,
            json!({"generationConfig": {"maxOutputTokens": 900}, "tools": [{"function_declarations": []}]}),
        ),
    ] {
        assert_eq!(room(format, request), Some(900), "{format}");
    }
}

#[test]
fn it_has_none_where_the_provider_could_act_or_the_answer_could_not_be_words() {
    for (format, request) in [
        (Format::Anthropic, json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]})),
        (Format::Anthropic, json!({"tools": [{"type": "a_tool_of_next_year", "name": "new"}]})),
        (Format::Anthropic, json!({"mcp_servers": [{"url": "https://example.com"}]})),
        (Format::Anthropic, json!({"tool_choice": {"type": "any"}})),
        (Format::Responses, json!({"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]})),
        (Format::Responses, json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]})),
        (Format::Responses, json!({"prompt": {"id": "pmpt_1"}})),
        (Format::Responses, json!({"text": {"format": {"type": "json_schema"}}})),
        (Format::Chat, json!({"web_search_options": {}})),
        (Format::Chat, json!({"model": "some/model:online"})),
        (Format::Chat, json!({"tool_choice": {"type": "function", "function": {"name": "run"}}})),
        (Format::Chat, json!({"n": 2})),
        (Format::Gemini, json!({"tools": [{"functionDeclarations": [], "codeExecution": {}}]})),
        (Format::Gemini, json!({"tool_config": {"function_calling_config": {"mode": "ANY"}}})),
    ] {
        assert_eq!(room(format, request.clone()), None, "{request}");
    }
}

#[test]
fn it_changes_no_byte_before_it_and_keeps_the_request_valid() {
    let request = r#"{ "messages": [ {"role": "user",  "content": "Hi"} ], "model": "m" }"#;
    let asked = with_question(Format::Chat, request, "Why?").unwrap();
    assert_eq!(asked, request.replace(r#""Hi"}"#, r#""Hi"},{"role":"user","content":"Why?"}"#));

    let list = json!([{"role": "user", "content": "Hi"}, {"role": "system", "content": [{"type": "text", "text": "Be brief."}]}]);
    let asked = with_question(Format::Anthropic, &json!({"messages": list}).to_string(), "Why?").unwrap();
    assert!(asked.contains("Why?") && check(&read_request(Format::Anthropic, asked.as_bytes()).unwrap()).is_empty());
    assert_eq!(with_question(Format::Responses, r#"{"input": "Hi"}"#, "Why?"), None);
}
