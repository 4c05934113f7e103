//! How each call went, and which tools only read.

use serde_json::{Value, json};
use throughline_core::{
    Codec, Format, Message,
    ToolOutcome::{self, Failed, Unknown, Worked},
};
use throughline_formats::{Formats, convert, read};

fn outcome_of(message: &Message) -> ToolOutcome {
    message.results().next().unwrap().outcome
}

#[test]
fn an_apis_own_status_tells_how_a_call_went() {
    let anthropic = |flag: Value| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "x", "is_error": flag}]});
    let chat = |status: Value| json!({"role": "tool", "tool_call_id": "a", "content": "Error", "status": status});
    let item = |kind, status| json!({"type": kind, "call_id": "a", "output": "x", "status": status});
    let shell = |ending: Value| {
        let commands = [json!({"type": "exit", "exit_code": 0}), ending].map(|it| json!({"stdout": "", "outcome": it}));
        json!({"type": "shell_call_output", "call_id": "a", "output": commands})
    };
    let gemini = |response| json!({"parts": [{"functionResponse": {"name": "run", "response": response}}]});
    for (format, message, outcome) in [
        (Format::Anthropic, anthropic(json!(true)), Failed),
        (Format::Anthropic, anthropic(json!(false)), Worked),
        (Format::Anthropic, anthropic(Value::Null), Unknown),
        (Format::Chat, chat(json!("error")), Failed),
        (Format::Chat, chat(json!("success")), Worked),
        (Format::Chat, chat(Value::Null), Unknown),
        (Format::Responses, item("apply_patch_call_output", "failed"), Failed),
        (Format::Responses, item("apply_patch_call_output", "completed"), Worked),
        (Format::Responses, item("function_call_output", "incomplete"), Failed),
        (Format::Responses, item("function_call_output", "completed"), Unknown),
        (Format::Responses, shell(json!({"type": "exit", "exit_code": 0})), Worked),
        (Format::Responses, shell(json!({"type": "exit", "exit_code": -9})), Failed),
        (Format::Responses, shell(json!({"type": "timeout"})), Failed),
        (Format::Responses, shell(Value::Null), Unknown),
        (Format::Gemini, gemini(json!({"error": {"code": 3}})), Failed),
        (Format::Gemini, gemini(json!({"output": "x"})), Unknown),
    ] {
        assert_eq!(outcome_of(&Formats.parse(format, &message.to_string()).unwrap()), outcome, "{message}");
    }
}

#[test]
fn a_frameworks_status_is_kept_beside_the_message_and_never_sent() {
    let langchain = |status| json!({"type": "tool", "tool_call_id": "a", "content": "x", "status": status});
    let model = |kind| json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "a", "output": {"type": kind, "value": "x"}}]});
    let interface = |state| json!({"role": "assistant", "parts": [{"type": "tool-run", "toolCallId": "a", "state": state, "input": {}, "output": "x"}]});
    let old = json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "a", "result": "x", "isError": true}]});
    for (message, outcome) in [
        (langchain("error"), Failed),
        (langchain("success"), Worked),
        (model("error-text"), Failed),
        (model("error-json"), Failed),
        (model("execution-denied"), Failed),
        (model("json"), Worked),
        (interface("output-error"), Failed),
        (interface("output-denied"), Failed),
        (interface("output-available"), Worked),
        (old, Failed),
    ] {
        let transcript = read(json!([message]).to_string().as_bytes()).unwrap();
        let result = transcript.messages.last().unwrap();
        assert_eq!(outcome_of(result), outcome, "{message}");
        assert!(!convert(&transcript, None).unwrap().json.contains("status"));

        let stored = serde_json::to_string(result.provenance()).unwrap();
        let loaded =
            Formats.parse(Format::Chat, result.raw()).unwrap().with_provenance(serde_json::from_str(&stored).unwrap());
        assert_eq!(outcome_of(&loaded), outcome);
    }
}

#[test]
fn a_tool_only_reads_where_its_declaration_says_so() {
    let tool = |name, hint| json!({"name": name, "annotations": {"readOnlyHint": hint}});
    let tools = json!([
        tool("plain", true),
        tool("writes", false),
        {"type": "function", "function": tool("wrapped", true)},
        {"type": "namespace", "name": "crm", "tools": [tool("member", true)]},
        {"functionDeclarations": [tool("declared", true)]},
    ]);
    let request = json!({"messages": [{"role": "user", "content": "Hi"}], "tools": tools});
    let preamble = read(request.to_string().as_bytes()).unwrap().preamble;
    assert_eq!(preamble.read_only_tools(), ["plain", "wrapped", "member", "declared"]);
}
