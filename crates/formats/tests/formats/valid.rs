//! Unusual input that providers accept is never "repaired", and what they bind to a history goes with it.

use serde_json::{Value, json};
use throughline_core::{Codec, Entry, Format, Origin, rounds};
use throughline_formats::{Formats, check, read_request};

use crate::support::*;

fn call(id: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "run", "arguments": "{}"})
}

fn output(id: &str) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": "ok"})
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn blocks(role: &str, blocks: &[Value]) -> Value {
    json!({"role": role, "content": blocks})
}

fn read_list(format: Format, list: &[Value]) -> throughline_core::Transcript {
    let key = if format == Format::Responses { "input" } else { "messages" };
    read_request(format, json!({key: list}).to_string().as_bytes()).unwrap()
}

fn unusual_lists() -> Vec<(Format, Vec<Value>)> {
    let async_call = with(call("a"), "async", true.into());
    let running = with(tool_result("a"), "status", "running".into());
    let notice = json!({"type": "function_call_output", "name": "watch", "output": "the build ended"});
    let shell = json!({"type": "local_shell_call", "id": "s", "call_id": "a", "action": {"command": ["ls"]}});
    let program = json!({"type": "program", "call_id": "p", "code": "run()"});
    let by_program = with(call("a"), "caller", json!({"type": "program", "caller_id": "p"}));
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "low"}});
    let system = |role: &str| json!({"role": role, "content": "Be brief."});
    let responses = [
        vec![async_call.clone(), assistant("Waiting."), user("And?")],
        vec![async_call, assistant("Waiting."), user("And?"), call("b"), output("b"), output("a")],
        vec![assistant("Watching."), notice],
        vec![shell, json!({"type": "local_shell_call_output", "id": "a", "output": "ok"})],
        vec![program, by_program, output("a"), json!({"type": "program_output", "call_id": "p", "result": "1"})],
        vec![call("a"), system("developer"), output("a")],
    ];
    let anthropic = [
        vec![
            blocks("assistant", &[tool_use("a")]),
            blocks("user", &[running]),
            assistant("Waiting."),
            blocks("user", &[tool_result("a")]),
        ],
        vec![assistant("Yes."), effort, user("More.")],
        vec![system("system"), assistant("Yes."), user("More.")],
    ];
    let chat = [vec![assistant("Yes."), system("system"), user("More.")]];
    let all = [(Format::Responses, &responses[..]), (Format::Anthropic, &anthropic), (Format::Chat, &chat)];
    let after_request = |format, rest: &Vec<Value>| (format, [&[user("Go.")], &rest[..]].concat());
    all.iter().flat_map(|&(format, lists)| lists.iter().map(move |rest| after_request(format, rest))).collect()
}

#[test]
fn valid_input_is_no_fault_and_comes_out_as_it_went_in() {
    for (format, list) in unusual_lists() {
        let transcript = read_list(format, &list);
        let adapted = Formats.adapt(Entry::numbered(&transcript.messages), format, None);
        assert_eq!((check(&transcript), adapted.repairs), (vec![], vec![]), "{list:?}");
        assert_eq!(messages(&adapted.entries), transcript.messages);
    }
}

#[test]
fn valid_input_converts_to_a_valid_list_in_every_format() {
    for (format, list) in unusual_lists() {
        for &to in Format::ALL {
            let (converted, _) = converted(&read_list(format, &list), to);
            assert!(converted.to_string().contains("Go."), "{converted}");
        }
    }
}

#[test]
fn a_thread_that_goes_on_is_held_by_the_provider() {
    let held = |kind: &str| {
        let request = json!({"thread": {"type": kind}, "messages": [blocks("user", &[tool_result("a")])]});
        read_request(Format::Anthropic, request.to_string().as_bytes()).unwrap().held_by_provider
    };
    assert!(held("continue") && !held("create"));
}

#[test]
fn a_call_is_in_one_round_with_the_server_call_that_made_it() {
    let server = json!({"type": "server_tool_use", "id": "code", "name": "code_execution", "input": {}});
    let made = |id| with(tool_use(id), "caller", json!({"type": "code_execution_20260120", "tool_id": "code"}));
    let list = [
        user("Go."),
        blocks("assistant", &[server, made("a")]),
        blocks("user", &[tool_result("a")]),
        blocks("assistant", &[made("b")]),
        blocks("user", &[tool_result("b")]),
    ];
    assert_eq!(rounds(&read_list(Format::Anthropic, &list).messages), [0..1, 1..5]);
}

#[test]
fn a_signal_in_the_users_role_is_not_the_users() {
    for kind in ["mcp_approval_response", "compaction_trigger"] {
        assert_eq!(parse(Format::Responses, &json!({"type": kind})).origin(), Origin::Injected, "{kind}");
    }
}

#[test]
fn in_chat_claudes_thinking_goes_after_an_edit_and_other_signatures_stay() {
    let detail =
        |format: &str, signature: &str| json!({"type": "reasoning.text", "format": format, "signature": signature});
    let details = json!([detail("anthropic-claude-v1", "claudes"), detail("google-gemini-v1", "geminis")]);
    let reply = with(with(assistant("Yes."), "reasoning_details", details), "thinking_blocks", json!([thinking()]));
    let entries = Entry::numbered(&read_list(Format::Chat, &[user("Go."), reply.clone()]).messages);
    assert_eq!(value(&Formats.adapt(entries.clone(), Format::Chat, None).entries[1].message), reply);
    let edited = value(&Formats.adapt(entries, Format::Chat, Some(0)).entries[1].message).to_string();
    assert!(edited.contains("geminis") && !edited.contains("claudes") && !edited.contains("c2ln"), "{edited}");
}

#[test]
fn an_explicit_breakpoint_that_was_left_out_is_set_again() {
    let marked = json!({"type": "input_text", "text": "Go.", "prompt_cache_breakpoint": {"mode": "explicit"}});
    let source = read_list(Format::Responses, &[blocks("user", &[marked]), assistant("Yes."), user("More.")]);
    let written = Formats.write(&source, &source.messages[2..], None).unwrap();
    assert_eq!(written.matches("prompt_cache_breakpoint").count(), 1);
}
