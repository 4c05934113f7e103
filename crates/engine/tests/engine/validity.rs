//! Any history, broken or not, at any budget, gives a valid output in each format or the "cannot fit" error.

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::{ErrorKind, Format, O200k, Pairing, Role, TokenCounter, rounds};
use throughline_engine::{Address, Policy, Request};

use crate::support::*;

fn text(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 => " ".repeat(rng.usize(..3)),
        1 => "日本語のログ🦀".repeat(rng.usize(1..150)),
        2 => "x".repeat(rng.usize(1..4_000)),
        _ => filler(rng.usize(..50), rng.usize(1..40)),
    }
}

/// Few ids, so that calls repeat, die and are answered late or twice.
fn message(rng: &mut Rng, format: Format) -> Value {
    let id = format!("c{}", rng.u8(..4));
    let words = text(rng);
    let arguments =
        if rng.u8(..6) == 0 { "{\"cut".to_owned() } else { json!({"path": format!("src/{id}.rs")}).to_string() };
    let blocks = |role: &str, content: Value| json!({"role": role, "content": content});
    match (rng.u8(..10), format) {
        (kind, Format::Gemini) => {
            let (role, part) = match kind {
                0 | 1 => ("user", json!({"text": words})),
                2 | 3 => ("model", json!({"text": words, "thought": kind == 3})),
                4..=6 => ("model", json!({"functionCall": {"name": id, "args": {"path": "a.rs"}}})),
                _ => ("user", json!({"functionResponse": {"name": id, "response": {"output": words}}})),
            };
            json!({"role": role, "parts": [part]})
        }
        (0 | 1, _) => user(&words),
        (2, _) => assistant(&words),
        (3, Format::Chat | Format::Responses) => blocks(if rng.bool() { "system" } else { "developer" }, words.into()),
        (3, _) => blocks(
            "assistant",
            json!([{"type": "thinking", "thinking": words, "signature": "c2ln"}, {"type": "text", "text": text(rng)}]),
        ),
        (4, Format::Responses) => {
            json!({"type": "reasoning", "id": format!("rs_{}", rng.u32(..)), "summary": [], "encrypted_content": "abc"})
        }
        (4..=6, Format::Chat) => {
            json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}}]})
        }
        (4..=6, Format::Responses) => {
            json!({"type": "function_call", "call_id": id, "name": "read", "arguments": arguments})
        }
        (4..=6, _) => {
            blocks("assistant", json!([{"type": "tool_use", "id": id, "name": "read", "input": {"path": "a.rs"}}]))
        }
        (_, Format::Chat) => result(&id, &words),
        (_, Format::Responses) => json!({"type": "function_call_output", "call_id": id, "output": words}),
        (7, _) => blocks(
            "user",
            json!([{"type": "text", "text": text(rng)}, {"type": "tool_result", "tool_use_id": id, "content": words}]),
        ),
        _ => blocks("user", json!([{"type": "tool_result", "tool_use_id": id, "content": words}])),
    }
}

#[tokio::test]
async fn any_history_at_any_budget_is_valid_and_fits_or_cannot_fit() {
    let seeds = std::env::var("THROUGHLINE_TEST_SEEDS").map_or(400, |seeds| seeds.parse().unwrap());
    let mut compacted = 0;
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let from = *rng.choice(Format::ALL).unwrap();
        let to = *rng.choice(Format::ALL).unwrap();
        let history: Vec<Value> = (0..rng.usize(1..30)).map(|_| message(&mut rng, from)).collect();
        let budget = if rng.u8(..5) == 0 { rng.usize(..150) } else { rng.usize(150..3_000) };
        let mut request = Request::new(transcript(from, &history), Address::session("s")).with(within(budget));
        request.to = Some(to);
        request.settings.policy = *rng.choice(&[Policy::Excerpt, Policy::Mask, Policy::Tail]).unwrap();
        if request.transcript.messages.is_empty() {
            continue;
        }
        let engine = engine();
        let count = request.transcript.messages.len() as u64;
        let prepared = match engine.prepare(request.clone()).await {
            Ok(prepared) => prepared,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::CannotFit, "seed {seed}: {error}");
                let turns = request.transcript.messages.iter().filter(|message| message.role() == Role::System);
                let in_force = request.transcript.preamble.instructions.iter().chain(turns);
                // A round that waits for a result stays whole, and a late result can make it long.
                let messages = &request.transcript.messages;
                let newest = &messages[rounds(messages).pop().unwrap()];
                let is_open = Pairing::of(newest).exchanges.iter().any(|exchange| exchange.result.is_none());
                let in_force = in_force.chain(newest.iter().filter(|_| is_open));
                let fixed: usize = in_force.map(|message| O200k.message(message)).sum();
                assert!(budget < fixed + 600, "seed {seed}: {error}");
                continue;
            }
        };
        assert_valid(&prepared);
        let everything = prepared.messages.iter().chain(&request.transcript.preamble.instructions);
        let tokens: usize = everything.map(|message| O200k.message(message)).sum();
        assert!(tokens <= budget && tokens == prepared.report.tokens_after, "seed {seed}: {tokens} of {budget}");
        assert_eq!(prepared.report.sections.iter().map(|section| section.tokens).sum::<usize>(), tokens, "seed {seed}");
        compacted += u64::from(prepared.report.compacted);

        let retried = engine.prepare(request.clone()).await.unwrap();
        assert_eq!(
            retried.body().unwrap(),
            prepared.body().unwrap(),
            "seed {seed}: the same input gives the same bytes"
        );
        assert_eq!(stored(&engine, "s").await, count, "seed {seed}: a retry adds nothing");
        request.transcript.messages = prepared.messages;
        request.transcript.format = to;
        assert!(engine.prepare(request).await.unwrap().unchanged, "seed {seed}: our output comes back unchanged");
        assert_eq!(stored(&engine, "s").await, count, "seed {seed}: our output adds nothing");
    }
    assert!(compacted > seeds / 3, "only {compacted} histories were compacted");
}
