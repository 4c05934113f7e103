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

fn outcomes_in(log: &str) -> Vec<ToolOutcome> {
    read(log.as_bytes()).unwrap().messages.iter().flat_map(Message::results).map(|result| result.outcome).collect()
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn codex_tells_by_the_event_before_a_result() {
    let round = |(id, mut event): (&str, Value)| {
        event["call_id"] = id.into();
        let item = |payload| json!({"type": "response_item", "payload": payload});
        [
            item(json!({"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"})),
            json!({"type": "event_msg", "payload": event}),
            item(json!({"type": "function_call_output", "call_id": id, "output": "x"})),
        ]
    };
    let events = [
        ("a", json!({"type": "exec_command_end", "exit_code": 2})),
        ("b", json!({"type": "patch_apply_end", "success": true})),
        ("c", json!({"type": "mcp_tool_call_end", "result": {"Ok": {"isError": true}}})),
        ("d", json!({"type": "exec_command_begin"})),
    ];
    assert_eq!(outcomes_in(&lines(events.into_iter().flat_map(round))), [Failed, Worked, Failed, Unknown]);
}

#[test]
fn pi_tells_in_any_providers_format_and_for_an_empty_result() {
    for provider in ["anthropic", "openai", "groq"] {
        let header = json!({"type": "session", "id": "s", "cwd": "/", "timestamp": "2026-01-01T00:00:00Z", "provider": provider});
        let result = |is_error| json!({"type": "message", "message": {"role": "toolResult", "toolCallId": "a", "content": [], "isError": is_error}});
        assert_eq!(outcomes_in(&lines([header, result(true), result(false)])), [Failed, Worked], "{provider}");
    }
}

#[test]
fn opencode_tells_by_the_status_and_the_exit_code() {
    let call = |id, status, metadata: Value| json!({"type": "tool", "callID": id, "tool": "bash", "state": {"status": status, "output": "x", "metadata": metadata}});
    let parts = [
        call("a", "completed", json!({"exit": 0})),
        call("b", "completed", json!({"exit": 1})),
        call("c", "error", json!({})),
    ];
    let reply = json!({"info": {"role": "assistant", "time": {"completed": 1}}, "parts": parts});
    let export = json!({"info": {"id": "ses_1", "directory": "/shop"}, "messages": [reply]});
    assert_eq!(outcomes_in(&export.to_string()), [Worked, Failed, Failed]);
}

#[test]
fn gemini_cli_tells_by_the_status_of_the_call() {
    let call = |id, status| json!({"id": id, "name": "run", "args": {}, "status": status, "result": "x"});
    let reply = json!({"id": "m", "type": "gemini", "content": "", "toolCalls": [call("a", "success"), call("b", "cancelled")]});
    let log = lines([json!({"sessionId": "s", "projectHash": "p"}), reply]);
    assert_eq!(outcomes_in(&log), [Worked, Failed]);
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
