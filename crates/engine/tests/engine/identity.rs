//! Every message is archived once.

use std::sync::Arc;

use serde_json::json;
use throughline_core::{Abandoned, ErrorKind, Format, Provenance, Reference};
use throughline_engine::{Address, Ingest, Matching, Request};
use throughline_store::MemoryStore;

use crate::support::*;

#[tokio::test]
async fn four_messages_compacted_and_sent_back_are_still_four() {
    let engine = engine();
    let history = [user("Read the log."), assistant(&filler(1, 300)), user("And now?"), assistant("Done.")];
    let output = compact(&engine, "s", &history, 600).await;
    assert_ne!(output, history);
    assert_eq!(compact(&engine, "s", &output, 600).await, output);
    assert_eq!(compact(&engine, "s", &history, 600).await, output);
    assert_eq!(stored(&engine, "s").await, 4);
    assert_eq!(exported(&engine, "s").await, history);
}

#[tokio::test]
async fn a_retried_compaction_of_our_output_adds_nothing() {
    let engine = engine();
    let grown = [compact(&engine, "s", &task(30), 2_000).await, work(30..60)].concat();
    let output = compact(&engine, "s", &grown, 2_000).await;
    assert_eq!(compact(&engine, "s", &grown, 2_000).await, output);
    assert_eq!(stored(&engine, "s").await, 121);
}

#[tokio::test]
async fn two_real_messages_with_the_same_text_are_two() {
    let engine = engine();
    let mut history = Vec::new();
    for _ in 0..3 {
        history.extend([user("continue"), assistant("ok")]);
        compact(&engine, "s", &history, 5_000).await;
    }
    assert_eq!(exported(&engine, "s").await, history);
}

#[tokio::test]
async fn a_prefix_alone_changes_nothing() {
    let engine = engine();
    let history = task(6);
    compact(&engine, "s", &history, 5_000).await;
    assert_eq!(compact(&engine, "s", &history[..5], 5_000).await, history[..5]);
    assert_eq!(exported(&engine, "s").await, history);
}

#[tokio::test]
async fn a_rewind_makes_a_branch_that_stays_readable_and_out_of_checkpoints() {
    let engine = engine();
    let start = [user("Pick a port."), assistant("Which range?")];
    compact(&engine, "s", &[&start[..], &[user("Use port 7311."), assistant("Noted.")]].concat(), 5_000).await;
    let rewound = [&start[..], &[user("Use port 9422.")], &work(0..30)].concat();
    let output = text_of(&compact(&engine, "s", &rewound, 2_000).await);
    assert!(output.contains("9422") && !output.contains("7311"));
    assert_eq!(exported(&engine, "s").await, rewound);
    assert_eq!(engine.read(&Address::session("s"), Reference(3), 0).await.unwrap().text, "Use port 7311.");
}

#[tokio::test]
async fn a_client_that_joins_the_checkpoint_to_the_next_message_adds_nothing() {
    let engine = engine();
    let history = task(30);
    let output = compact(&engine, "s", &history, 2_000).await;
    let texts = output[0]["content"].as_array().unwrap();
    assert_eq!(texts.len(), 2, "the checkpoint and the request");
    let joined = user(&format!("{}\n\n{}", texts[0]["text"].as_str().unwrap(), texts[1]["text"].as_str().unwrap()));
    compact(&engine, "s", &[&[joined], &output[1..], &[user("Next.")]].concat(), 2_500).await;
    assert_eq!(exported(&engine, "s").await, [history, vec![user("Next.")]].concat());
}

#[tokio::test]
async fn a_message_that_grew_by_a_block_adds_only_that_block() {
    let engine = engine();
    let blocks = |texts: &[&str]| {
        let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        [user("Hello."), assistant("Hi."), json!({"role": "user", "content": content})]
    };
    for texts in [&["First."][..], &["First.", "Second."], &["First.", "Second."]] {
        let request = Request::new(transcript(Format::Anthropic, &blocks(texts)), Address::session("s"));
        assert!(prepare(&engine, request).await.unchanged);
    }
    assert_eq!(stored(&engine, "s").await, 4);
    assert_eq!(engine.read(&Address::session("s"), Reference(4), 0).await.unwrap().text, "Second.");
}

#[tokio::test]
async fn our_output_in_another_format_is_known() {
    for &format in Format::ALL {
        let engine = engine();
        let history = task(30);
        let mut first = request("s", &history, within(2_000));
        first.to = Some(format);
        let replay = transcript(format, &sent(&prepare(&engine, first).await));
        let again = prepare(&engine, Request::new(replay, Address::session("s")).with(within(2_000))).await;
        assert!(again.unchanged, "{format}");
        assert_eq!(exported(&engine, "s").await, history, "{format}");
    }
}

#[tokio::test]
async fn bare_reasoning_at_the_end_is_archived_once() {
    let engine = engine();
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"});
    let history = [user("Think."), reasoning, assistant("Done.")];
    for end in [2, 2, 3, 3] {
        engine
            .ingest(Ingest::new(transcript(Format::Responses, &history[..end]), Address::session("s")))
            .await
            .unwrap();
        assert_eq!(stored(&engine, "s").await, end as u64);
    }
}

#[tokio::test]
async fn a_checkpoint_of_another_store_is_ordinary_text_with_a_note() {
    let output = compact(&engine(), "s", &task(30), 2_000).await;
    let other = engine();
    let prepared = prepare(&other, request("s", &output, within(5_000))).await;
    assert!(prepared.report.notes[0].contains("never made"));
    assert_eq!(exported(&other, "s").await, output);
}

#[tokio::test]
async fn the_same_id_under_two_hosts_is_two_sessions() {
    let engine = engine();
    for host in ["one", "two"] {
        let history = transcript(Format::Chat, &[user(&format!("From host {host}."))]);
        engine.ingest(Ingest::new(history, Address::session("s").on_host(host))).await.unwrap();
    }
    let error = engine.session(&Address::session("s")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Ambiguous);
    assert!(error.to_string().contains("one, two"));
    let page = engine.read(&Address::session("s").on_host("two"), Reference(1), 0).await.unwrap();
    assert_eq!(page.text, "From host two.");
}

#[tokio::test]
async fn without_an_id_a_history_finds_the_session_that_it_continues() {
    let engine = engine();
    let session_of = async |messages: &[serde_json::Value]| {
        let request = Request::new(transcript(Format::Chat, messages), Address::default()).with(within(2_000));
        let prepared = prepare(&engine, request).await;
        (prepared.report.session.clone(), sent(&prepared))
    };
    let history = task(40);
    let (first, output) = session_of(&history[..61]).await;
    assert_eq!(session_of(&[&output, &history[61..71]].concat()).await.0, first, "our output and more");
    assert_eq!(session_of(&history[..75]).await.0, first, "the whole history and more");
    assert_ne!(session_of(&history[41..]).await.0, first, "trimmed, which proves nothing");
    let mut one_persons = Address::default();
    one_persons.matching = Some(Matching::Loose);
    let trimmed = Request::new(transcript(Format::Chat, &history[43..]), one_persons).with(within(2_000));
    let joined = prepare(&engine, trimmed).await.report;
    assert_eq!(joined.archived, 0, "trimmed, where an overlap is enough");
    assert_eq!(session_of(&history).await.0, first);
    assert_eq!(exported(&engine, &first).await, history);
    let alike = [history[0].clone(), assistant("Which tables?")];
    assert_ne!(session_of(&alike).await.0, first, "it only starts alike");
}

#[tokio::test(flavor = "multi_thread")]
async fn identical_racing_requests_get_the_same_bytes_and_archive_once() {
    let store = Arc::new(MemoryStore::default());
    let history = task(30);
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..6 {
        let engine = engine_on(store.clone());
        let history = history.clone();
        racers.spawn(async move { compact(&engine, "s", &history, 2_000).await });
    }
    let outputs = racers.join_all().await;
    assert!(outputs.iter().all(|output| *output == outputs[0]));
    let session = engine_on(store).session(&Address::session("s")).await.unwrap();
    assert_eq!((session.messages, session.newest_view.0), (61, 1));
}

#[tokio::test]
async fn a_dry_run_stores_nothing_and_prints_the_same() {
    let engine = engine();
    let history = task(30);
    compact(&engine, "s", &history[..11], 2_000).await;
    let mut dry = request("s", &history, within(2_000));
    dry.dry_run = true;
    let output = sent(&prepare(&engine, dry).await);
    assert_eq!(stored(&engine, "s").await, 11);
    assert_eq!(compact(&engine, "s", &history, 2_000).await, output);
}

#[tokio::test]
async fn changed_instructions_fork_nothing() {
    let engine = engine();
    let with =
        |instructions: &str, rounds| [vec![json!({"role": "system", "content": instructions})], task(rounds)].concat();
    compact(&engine, "s", &with("Be brief.", 2), 5_000).await;
    compact(&engine, "s", &with("Be thorough.", 3), 5_000).await;
    assert_eq!(stored(&engine, "s").await, 7);
    assert_eq!(exported(&engine, "s").await, with("Be thorough.", 3));
}

#[tokio::test]
async fn a_list_trimmed_within_a_merged_message_adds_only_what_is_new() {
    let engine = engine();
    let mut history = vec![user("One."), assistant("1"), user("Two."), assistant("2")];
    history[2]["content"] = json!([{"type": "text", "text": "Two."}, {"type": "text", "text": "Three."}]);
    compact(&engine, "s", &history, 5_000).await;
    let trimmed = [user("Three."), assistant("2"), user("Four.")];
    assert_eq!(compact(&engine, "s", &trimmed, 5_000).await, trimmed);
    assert_eq!(exported(&engine, "s").await, [history, vec![user("Four.")]].concat());
}

#[tokio::test]
async fn in_a_history_that_repeats_itself_a_trimmed_list_lies_at_the_end() {
    let turns = |count: usize| vec![[user("continue"), assistant("ok")]; count].concat();
    let engine = engine();
    let history = [vec![user("Start."), assistant("Started.")], turns(50)].concat();
    compact(&engine, "s", &history, 5_000).await;
    compact(&engine, "s", &[turns(20), vec![user("Stop.")]].concat(), 5_000).await;
    assert_eq!(exported(&engine, "s").await, [history, vec![user("Stop.")]].concat());
}

#[tokio::test]
async fn a_log_that_was_only_rolled_back_leaves_its_last_turn() {
    let engine = engine();
    let history = [user("One."), assistant("1"), user("Two."), assistant("2")];
    let mut log = transcript(Format::Chat, &history);
    engine.ingest(Ingest::new(log.clone(), Address::session("s"))).await.unwrap();
    log.abandoned.push(Abandoned::new(2, log.messages.split_off(2)));
    engine.ingest(Ingest::new(log, Address::session("s"))).await.unwrap();
    assert_eq!((exported(&engine, "s").await, stored(&engine, "s").await), (history[..2].to_vec(), 4));
}

#[tokio::test]
async fn a_sidechain_between_messages_that_a_view_joined_is_archived_once() {
    let engine = engine();
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "task", "input": {}});
    let answer = |id: &str| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id}]});
    let calls = json!({"role": "assistant", "content": [call("a"), call("b")]});
    let mut log = transcript(Format::Anthropic, &[user("Go."), calls, answer("a"), answer("b")]);
    log.abandoned.push(Abandoned::new(3, transcript(Format::Anthropic, &[user("Do b."), assistant("Done.")]).messages));
    for _ in 0..2 {
        let mut request = Request::new(log.clone(), Address::session("s"));
        request.to = Some(Format::Anthropic);
        assert_eq!(prepare(&engine, request).await.messages.len(), 3);
        assert_eq!(stored(&engine, "s").await, 6);
    }
}

#[tokio::test]
async fn bare_reasoning_that_a_view_left_out_is_archived_once() {
    let engine = engine();
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"});
    let history = [user("Think."), reasoning, user("Stop.")];
    for end in [2, 2, 3, 3] {
        let request = Request::new(transcript(Format::Responses, &history[..end]), Address::session("s"));
        prepare(&engine, request.with(within(2_000))).await;
        assert_eq!(stored(&engine, "s").await, end as u64);
    }
}

#[tokio::test]
async fn host_ids_tell_equal_messages_apart_also_in_a_converted_view_that_was_read_back() {
    let store = Arc::new(MemoryStore::default());
    for id in ["first", "second"] {
        let mut request = request("s", &[user("continue")], within(2_000));
        let mut provenance = Provenance::default();
        provenance.host_id = Some(id.into());
        request.transcript.messages[0] = request.transcript.messages[0].clone().with_provenance(provenance);
        request.to = Some(Format::Responses);
        assert_eq!(prepare(&engine_on(store.clone()), request).await.report.archived, 1, "{id}");
    }
}
