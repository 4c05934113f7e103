use serde_json::json;
use throughline_core::{Format, HostSummary, Origin, RepairKind, Transcript};
use throughline_formats::read;

use crate::{
    samples::{self, lines, queue, record, with},
    support::*,
};

fn log(text: &str) -> Transcript {
    read(text.as_bytes()).unwrap()
}

fn names(log: &Transcript) -> [&str; 3] {
    [&log.host, &log.session, &log.parent].map(|name| name.as_deref().unwrap_or_default())
}

#[test]
fn claude_code() {
    let log = log(&samples::claude());
    assert_eq!(names(&log), ["claude-code", "s1", ""]);
    let said = [
        "Fix the café 🦀", "reasoning", "call:a", "call:b", "result:a", "and add a test", "result:b", "Done",
        "Do not push", "Expanded command",
    ];
    assert_eq!(outline(&log.messages), said);
    let abandoned: Vec<_> =
        log.abandoned.iter().map(|branch| (branch.after, outline(&branch.messages).join("; "))).collect();
    assert_eq!(abandoned, [(7, "Look around; Nothing here".into()), (8, "Push it; Pushed".into())]);
    assert_eq!(log.host_summaries, [HostSummary::new(9, "We fixed it.")]);
    assert_eq!(value(&log.messages[2]), json!({"role": "assistant", "content": [tool_use("a")]}));
    let prompt = log.messages[0].provenance();
    let reply = log.messages[2].provenance();
    assert_eq!((prompt.host_id.as_deref(), prompt.time), (Some("u1"), Some(1_767_225_600)));
    assert_eq!(prompt.extra.as_deref(), Some(r#"{"permissionMode":"plan"}"#));
    assert_eq!(reply.usage.map(|usage| (usage.input, usage.cache_read, usage.output)), Some((100, 90, 7)));
    assert_eq!(log.messages[4].provenance().extra, None);
    assert_eq!(log.messages[9].origin(), Origin::Injected);

    let (list, repairs) = converted(&log, Format::Anthropic);
    assert_eq!(list[1]["content"], json!([thinking(), tool_use("a"), tool_use("b")]));
    assert_eq!(list[2]["content"], json!([tool_result("a"), tool_result("b")]));
    assert_eq!((&list[3], repairs), (&user("and add a test"), vec![RepairKind::Moved]));
}

#[test]
fn a_queued_prompt_counts_once_however_it_leaves_the_queue() {
    let attached = |prompt| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}});
    let log = log(&lines(&[
        queue("enqueue", Some("taken back")),
        queue("popAll", Some("taken back")),
        queue("enqueue", Some("one")),
        queue("dequeue", None),
        record("user", "1", "", "one"),
        queue("enqueue", Some("two")),
        record("user", "2", "1", "two"),
        queue("enqueue", Some("three")),
        queue("remove", None),
        attached("three"),
        queue("enqueue", Some("four")),
        attached("four"),
        queue("remove", Some("four")),
    ]));
    assert_eq!(outline(&log.messages), ["one", "two", "three", "four"]);
}

#[test]
fn a_deeper_rewind_keeps_the_way_to_an_earlier_one() {
    let prompts = [("a", ""), ("b", "a"), ("c", "b"), ("d", "b"), ("e", "a")];
    let log = log(&lines(&prompts.map(|(id, parent)| record("user", id, parent, id))));
    assert_eq!(outline(&log.messages), ["a", "e"]);
    let abandoned: Vec<_> =
        log.abandoned.iter().map(|branch| (branch.leaves, branch.after, outline(&branch.messages).concat())).collect();
    assert_eq!(abandoned, [(Some(1), 1, "c".into()), (None, 1, "bd".into())]);
}

#[test]
fn a_subagents_file_is_a_session_of_its_own() {
    let log = log(&lines(&[with(with(record("user", "1", "", "Look"), "isSidechain", true), "agentId", "7f")]));
    assert_eq!((names(&log), log.messages.len()), (["claude-code", "agent-7f", "s1"], 1));
}

#[test]
fn codex() {
    let log = log(&samples::codex());
    assert_eq!(names(&log), ["codex", "c2", "c1"]);
    assert_eq!(outline(&log.messages), ["Fix it", "call:a", "A command was approved", "result:a", "Done"]);
    assert_eq!(outline(&log.abandoned[0].messages), ["Push it"]);
    assert_eq!((outline(&log.preamble.instructions), log.preamble.unprinted), (vec!["Be brief.".into()], true));
    assert_eq!((log.window, log.model.as_deref(), log.host_summaries[0].after), (Some(9000), Some("gpt-x"), 4));
    assert_eq!(
        value(&log.messages[1]),
        json!({"type": "function_call", "call_id": "a", "name": "shell", "arguments": "{}"})
    );
    assert_eq!(log.messages[1].provenance().usage.map(|usage| usage.input), Some(100));
    let expected = json!([user("Fix it"), {"role": "assistant", "content": null, "tool_calls": [
        {"id": "a", "type": "function", "function": {"name": "shell", "arguments": "{}"}},
    ]}, chat_result("a", "ok"), hosts_words("A command was approved"), assistant("Done")]);
    assert_eq!(converted(&log, Format::Chat).0, expected);
}

#[test]
fn codex_of_2025() {
    let log = log(&samples::early_codex());
    assert_eq!(names(&log), ["codex", "c0", ""]);
    assert_eq!(outline(&log.messages), ["Fix it", "call:a", "result:a", "Done"]);
}

#[test]
fn pi() {
    let anthropic = log(&samples::pi("anthropic"));
    let openai = log(&samples::pi("openai"));
    assert_eq!(names(&anthropic), ["pi", "p2", "p1"]);
    assert_eq!((anthropic.format, openai.format), (Format::Anthropic, Format::Responses));
    assert_eq!(outline(&anthropic.messages)[..4], ["Fix it", "reasoning", "call:a", "result:a"]);
    assert_eq!(fingerprints(&anthropic.messages), fingerprints(&openai.messages));
    assert!(anthropic.messages[2].results().all(|result| result.is_error()));
    assert_eq!(anthropic.messages[3].origin(), Origin::Injected);
    assert_eq!(openai.messages[1].provenance().extra.as_deref(), Some(r#"{"reasoning":["hm"]}"#));
    assert_eq!(anthropic.host_summaries, [HostSummary::new(3, "We looked.")]);
    assert_eq!(outline(&log(&samples::pi_tree()).messages), ["one", "two", "four"]);
}

#[test]
fn trajectories_become_plain_chat() {
    let usage = json!({"response": {"usage": {"prompt_tokens": 50}}});
    let messages = json!([user("Fix it"), with(chat_call("a", "{}"), "extra", usage), chat_result("a", "ok"), {"role": "exit", "content": "Over"}]);
    let mini = transcript(&json!({"trajectory_format": "mini-swe-agent-1.1", "messages": messages}));
    let plain = json!([user("Fix it"), chat_call("a", "{}"), chat_result("a", "ok"), user("Over")]);
    assert_eq!((names(&mini)[0], converted(&mini, Format::Chat)), ("mini-swe-agent", (plain.clone(), vec![])));
    assert_eq!(mini.messages[1].provenance().usage.map(|usage| usage.input), Some(50));

    let result = json!({"role": "tool", "content": "ok", "tool_call_ids": ["a"], "agent": "main"});
    let history =
        json!([user("Fix it"), chat_call("a", "{}"), result, with(user("Over"), "message_type", "observation")]);
    let swe = transcript(&json!({"history": history, "trajectory": []}));
    assert_eq!((names(&swe)[0], converted(&swe, Format::Chat).0), ("swe-agent", plain));
    assert_eq!([&mini, &swe].map(|log| log.messages[3].origin()), [Origin::Injected; 2]);

    let messages = json!([user("[CONTEXT COMPACTION] Earlier."), user("Go on")]);
    let hermes = transcript(&json!({"session_id": "h", "platform": "cli", "messages": messages}));
    assert_eq!((names(&hermes), hermes.messages.len(), hermes.host_summaries.len()), (["hermes", "h", ""], 1, 1));
}
