use serde_json::{Value, json};
use throughline_core::{Codec, Edit, Entry, EntryKind, Format, Origin, Reference, RepairKind, Transcript};
use throughline_formats::{FaultKind, Formats, check, convert, read};

use crate::{samples::with, support::*};

fn blocks(role: &str, blocks: &[Value]) -> Value {
    json!({"role": role, "content": blocks})
}

fn written(source: &Transcript, messages: &[throughline_core::Message]) -> Value {
    serde_json::from_str(&Formats.write(source, messages, None).unwrap()).unwrap()
}

#[test]
fn a_valid_request_keeps_its_bytes_and_its_order() {
    for request in [
        r#"{"z":1e400,"messages":[{"role":"system","content":"s"},{ "content": "caf\u00e9", "role": "user", "x": 1.50 }],"a":null}"#,
        r#"{"messages":[{"role":"user","content":[{"type":"novel"}]}],"system":[{"type":"text","text":"s"}],"max_tokens":1}"#,
        r#"{"instructions":"s","input":[{"role":"developer","content":"d"},{"role":"user","content":"u"},{"type":"novel"}]}"#,
        r#"{"model":"m","input":"just text","instructions":"s"}"#,
        r#"{"previous_response_id":"r","input":[{"type":"function_call_output","call_id":"a","output":"ok"}]}"#,
    ] {
        let source = read(request.as_bytes()).unwrap();
        assert_eq!((convert(&source, None).unwrap().json.as_str(), check(&source)), (request, vec![]));
    }
}

#[test]
fn identity_survives_every_conversion() {
    let result = with(tool_result("a"), "content", [text("one"), json!({"type": "tool_reference", "tool_name": "f"})]);
    let source = transcript(&json!([
        blocks("user", &[text("a"), text("b"), picture(PNG)]),
        blocks("assistant", &[thinking(), text("c"), tool_use("a"), tool_use("b")]),
        blocks("user", &[result, tool_result("b"), text("d")]),
    ]));
    for &first in Format::ALL {
        let between = read_as(first, &convert(&source, Some(first)).unwrap().json);
        for &second in Format::ALL {
            let converted = convert(&between, Some(second)).unwrap();
            assert_eq!(fingerprints(&read_as(second, &converted.json).messages), fingerprints(&source.messages));
            assert_eq!(converted.json.contains("hm"), [first, second] == [Format::Anthropic; 2]);
            assert_eq!(converted.repairs, []);
        }
    }
}

#[test]
fn pictures_in_results_follow_the_round_in_chat() {
    let results = blocks("user", &[with(tool_result("a"), "content", [picture(PNG)]), tool_result("b")]);
    let source = transcript(&json!([user("go"), blocks("assistant", &[tool_use("a"), tool_use("b")]), results]));
    let (list, repairs) = converted(&source, Format::Chat);
    assert_eq!((&list[2], &list[3], repairs), (&chat_result("a", ""), &chat_result("b", "ok"), vec![]));
    assert_eq!(list[4]["content"][1]["image_url"]["url"], format!("data:image/png;base64,{PNG}"));
    assert_eq!(parse(Format::Chat, &list[4]).origin(), Origin::Injected);
}

#[test]
fn faults_are_found_and_repairs_know_their_originals() {
    let source = transcript(&json!([
        assistant("hello"),
        chat_result("x", "?"),
        chat_call("a", "{}"),
        user("well?"),
        chat_call("b", "{}")
    ]));
    let faults: Vec<_> = check(&source).iter().map(|fault| (fault.kind, fault.message.unwrap())).collect();
    assert_eq!(faults, [(FaultKind::Role, 1), (FaultKind::OrphanResult, 2), (FaultKind::DeadCall, 3)]);
    let adapted = Formats.adapt(Entry::numbered(&source.messages), Format::Chat, None);
    let repairs: Vec<_> = adapted.repairs.iter().map(|repair| (repair.kind, repair.reference.0)).collect();
    assert_eq!(repairs, [(RepairKind::Role, 1), (RepairKind::OrphanResult, 2), (RepairKind::DeadCall, 3)]);
    let entries: Vec<_> =
        adapted.entries.iter().map(|entry| (entry.kind == EntryKind::Repair, entry.first.0)).collect();
    assert_eq!(entries, [(true, 0), (false, 1), (false, 3), (true, 3), (false, 4), (false, 5)]);
}

#[test]
fn a_renamed_open_call_still_gets_its_result() {
    let source = transcript(&json!([user("go"), chat_call("f:0", "{}"), chat_result("f:0", "ok")]));
    let mut entries = Formats.adapt(Entry::numbered(&source.messages[..2]), Format::Anthropic, None).entries;
    entries.push(Entry::new(EntryKind::Original, Reference(3), source.messages[2].clone()));
    let adapted = Formats.adapt(entries, Format::Anthropic, None);
    assert_eq!(outline(&messages(&adapted.entries)), ["go", "call:f_0_2", "result:f_0_2"]);
}

#[test]
fn a_responses_reply_loses_its_ids_with_its_reasoning() {
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": []});
    let call = json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": "{}"});
    let source = transcript(&json!({"store": false, "input": [user("go"), reasoning, call]}));
    let unlinked = json!({"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"});
    assert_eq!(check(&source)[0].kind, FaultKind::Reasoning);
    assert_eq!(convert(&source, None).unwrap().repairs[0].reference, Reference(2));
    assert!(source.notes[0].contains("encrypted_content"));
    assert_eq!(written(&source, &source.messages)["input"], json!([user("go"), unlinked]));
    let mut entries = Entry::numbered(&source.messages);
    entries.remove(1);
    assert_eq!(value(&Formats.adapt(entries, Format::Responses, Some(1)).entries[1].message), unlinked);
}

#[test]
fn a_providers_own_compaction_stays_first() {
    let item = json!({"type": "compaction", "encrypted_content": "e"});
    let source = transcript(&json!({"input": [user("kept"), item, user("old"), user("new")]}));
    assert_eq!(written(&source, &source.messages[1..])["input"], json!([user("kept"), item, user("new")]));
    let block = blocks("assistant", &[json!({"type": "compaction", "content": "earlier", "signature": "c2ln"})]);
    let source = transcript(&json!({"messages": [block, user("old"), user("new")]}));
    assert_eq!(written(&source, &source.messages[1..]), json!({"messages": [block, user("new")]}));
    let reply = blocks("assistant", &[block["content"][0].clone(), text("Going on.")]);
    let source = transcript(&json!({"messages": [reply, user("old"), user("new")]}));
    assert_eq!(written(&source, &source.messages[1..]), json!({"messages": [reply, user("new")]}));
    let (list, _) = converted(&source, Format::Chat);
    assert_eq!((&list[0], &list[1]["role"]), (&user("[compaction] earlier"), &json!("assistant")));
}

#[test]
fn cache_markers_stay_in_force_and_within_four() {
    let marked = |words: &str| with(text(words), "cache_control", json!({"type": "ephemeral"}));
    let turn = |words: &str| blocks("user", &[marked(words)]);
    let source = transcript(&json!({"system": [marked("s")], "messages": [user("a"), user("b"), turn("c")]}));
    let compacted = ["checkpoint", "c"].map(|text| Formats.user_text(Format::Anthropic, text));
    assert_eq!(written(&source, &compacted)["messages"], json!([turn("checkpoint"), turn("c")]));
    let stale = ["a", "b", "c", "d"].map(|words| parse(Format::Anthropic, &turn(words)));
    assert_eq!(
        written(&source, &stale)["messages"],
        json!([blocks("user", &[text("a")]), turn("b"), turn("c"), turn("d")])
    );
}

#[test]
fn an_edit_keeps_all_else() {
    let result = with(with(tool_result("a"), "is_error", true), "novel", 1);
    let message = parse(Format::Anthropic, &blocks("user", &[result.clone(), picture(PNG), text("gone")]));
    let replace = |item| Edit::Replace { item, text: "stub".into() };
    let edited =
        Formats.edit(&message, &[Edit::Remove { item: 2 }, replace(0), replace(1), Edit::Append("more".into())]);
    assert_eq!(value(&edited.unwrap()), blocks("user", &[with(result, "content", "stub"), text("stub"), text("more")]));
    assert_eq!(Formats.edit(&parse(Format::Chat, &user("a")), &[Edit::Remove { item: 0 }]), None);
}

#[test]
fn what_a_host_injected_is_not_the_users_words() {
    for (text, typed) in [
        ("<system-reminder>x</system-reminder>\nFix it\n<system-reminder>y</system-reminder>", "Fix it"),
        (
            "<command-name>/plan</command-name>\n  <command-message>plan</command-message>\n  <command-args>a cache</command-args>",
            "a cache",
        ),
        ("<command-name>/clear</command-name><command-args></command-args>", ""),
        ("<task-notification>done</task-notification>\nRead the output file", ""),
        ("# AGENTS.md instructions for /repo\n<INSTRUCTIONS>x</INSTRUCTIONS>", ""),
        ("# Context from my IDE setup:\ntabs\n## My request for Codex:\nFix it", "Fix it"),
        ("[Request interrupted by user]\nTry again", "Try again"),
        ("[CONTEXT COMPACTION] x\n--- END OF CONTEXT SUMMARY ---\nGo on", "Go on"),
        ("<collaboration_mode>Only `<collaboration_mode>x</collaboration_mode>` sets it.</collaboration_mode>", ""),
        ("<task>\nFix it\n</task>\n<environment_details>9 tabs</environment_details>", "Fix it"),
        ("Why is <skill>x</skill> dropped?", "Why is <skill>x</skill> dropped?"),
        ("<system-reminder> never closed", "<system-reminder> never closed"),
    ] {
        assert_eq!(parse(Format::Chat, &user(text)).typed().collect::<String>(), typed);
    }
}

#[test]
fn the_prompt_of_a_slash_command_is_not_the_users_words() {
    let name = "<command-name>/audit</command-name>";
    let message = "<command-message>audit</command-message>";
    let typed = |call: String| {
        let sent = blocks("user", &[text(&call), text("Audit the ledger."), text("Be quick.")]);
        parse(Format::Anthropic, &sent).typed().collect::<Vec<_>>().join("|")
    };
    assert_eq!(typed(format!("{message}\n{name}\n<command-args>May</command-args>")), "May|Be quick.");
    // A command that only the host runs has no prompt.
    assert_eq!(typed(format!("{name}\n{message}")), "Audit the ledger.|Be quick.");
}

#[test]
fn a_pdf_is_the_same_file_in_every_format() {
    let url = "data:application/pdf;base64,JVBERi0xLjQK";
    let base64 = "JVBERi0xLjQK";
    let source = json!({"type": "base64", "media_type": "application/pdf", "data": base64});
    let spellings = [
        (Format::Anthropic, json!({"type": "document", "source": source, "title": "a.pdf"})),
        (Format::Chat, json!({"type": "file", "file": {"filename": "a.pdf", "file_data": url}})),
        (Format::Responses, json!({"type": "input_file", "filename": "a.pdf", "file_data": url})),
    ];
    for (_, from) in &spellings {
        let source = transcript(&json!([{"role": "user", "content": [from]}]));
        for (format, expected) in &spellings {
            let (list, repairs) = converted(&source, *format);
            assert_eq!((&list[0]["content"][0], repairs), (expected, vec![]));
            assert_eq!(parse(*format, &list[0]).fingerprints(), source.messages[0].fingerprints());
        }
    }
}

#[test]
fn a_hosts_words_stay_its_own_and_keep_their_identity_in_every_format() {
    let said = |role: &str, text: &str| json!({"type": "message", "role": role, "content": text});
    let input =
        [said("user", "Go."), said("assistant", "Done."), said("developer", "Use tabs."), said("user", "Next.")];
    let source = transcript(&json!({"model": "m", "input": input}));
    for format in [Format::Chat, Format::Anthropic, Format::Gemini] {
        let again = read_as(format, &throughline_formats::convert(&source, Some(format)).unwrap().json);
        let typed: Vec<_> = again.messages.iter().flat_map(|message| message.typed()).collect();
        assert_eq!(typed, ["Go.", "Next."], "{format}");
        assert_eq!(fingerprints(&again.messages), fingerprints(&source.messages), "{format}");
    }
}
