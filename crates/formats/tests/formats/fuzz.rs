//! Seeded mutations of good files. Whatever is read must convert to a valid list, and nothing may panic.

use fastrand::Rng;
use serde_json::{Value, json};
use throughline_core::{Format, RepairKind};
use throughline_formats::{FaultKind, check, convert, read, read_request, reply::classify};

use crate::{
    frameworks, gemini_cli,
    histories::history,
    samples,
    support::{converted, read_as, tool_result, transcript, user, value},
};

const CASES: u64 = 2_000;

fn sample(rng: &mut Rng, logs: &[String]) -> String {
    let list: Value = history(rng.u64(..)).iter().map(value).collect();
    match rng.u8(..10) {
        0 => list.to_string(),
        1 => json!({"system": "s", "messages": list}).to_string(),
        2 => json!({"instructions": "s", "store": false, "input": list}).to_string(),
        3 => json!({"history": list}).to_string(),
        4 => {
            json!({"systemInstruction": {"parts": [{"text": "s"}]}, "model": "gemini-3", "contents": list}).to_string()
        }
        _ => logs[rng.usize(..logs.len())].clone(),
    }
}

fn mutate_value(rng: &mut Rng, value: &mut Value) {
    let odd = [
        json!(null),
        json!(""),
        json!(u64::MAX),
        json!([]),
        json!({}),
        json!([{}]),
        json!([1]),
        json!(true),
        json!("user"),
    ];
    match value {
        _ if rng.u8(..40) == 0 => *value = odd[rng.usize(..odd.len())].clone(),
        Value::Array(values) => values.iter_mut().for_each(|value| mutate_value(rng, value)),
        Value::Object(fields) => fields.values_mut().for_each(|value| mutate_value(rng, value)),
        _ => {}
    }
}

fn mutate(rng: &mut Rng, text: &str) -> Vec<u8> {
    if rng.u8(..3) > 0 {
        let mut records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        records.iter_mut().for_each(|record| mutate_value(rng, record));
        let count = records.len();
        records.swap(rng.usize(..count), rng.usize(..count));
        return samples::lines(&records).into_bytes();
    }
    let pieces: [&[u8]; 9] = [b"", b"\"", b"\\", b"\\ud83e", b"\n", b"{", b"]", b"\xFF", b"<skill>"];
    let mut bytes = text.as_bytes().to_vec();
    let at = rng.usize(..text.len());
    bytes.splice(at..(at + rng.usize(..3)).min(text.len()), pieces[rng.usize(..pieces.len())].iter().copied());
    bytes
}

#[test]
fn mutated_files_are_refused_or_become_valid() {
    let saved = [frameworks::langchain(), frameworks::vercel_for_model(), frameworks::vercel_for_interface()];
    let logs = [samples::all().into(), vec![gemini_cli::log()], saved.map(|list| list.to_string()).into()].concat();
    let mut accepted = 0;
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let text = sample(rng, &logs);
        let bytes = mutate(rng, &text);
        classify(400, &bytes);
        drop(read_request(Format::ALL[seed as usize % Format::ALL.len()], &bytes));
        let Ok(source) = read(&bytes) else { continue };
        accepted += 1;
        check(&source);
        convert(&source, None).unwrap();
        for &format in Format::ALL.iter().filter(|_| !source.held_by_provider) {
            let json = convert(&source, Some(format)).unwrap().json;
            let mut faults = check(&read_as(format, &json));
            faults.retain(|fault| !(source.messages.is_empty() && fault.kind == FaultKind::Blank));
            assert_eq!(faults, [], "seed {seed} to {format}:\n{}\n{json}", String::from_utf8_lossy(&bytes));
        }
    }
    assert!(accepted > CASES / 4, "only {accepted} mutations reached the readers");
}

#[test]
fn a_result_beside_an_opening_compaction_is_still_repaired() {
    let blocks = [
        json!({"type": "compaction", "content": "Earlier work."}),
        json!({"type": "text", "text": "[compaction] Earlier."}),
    ];
    for block in blocks {
        let opening = json!({"role": "user", "content": [block, tool_result("a")]});
        let source = transcript(&json!({"system": "s", "messages": [opening, user("Go on.")]}));
        assert!(converted(&source, Format::Chat).1.contains(&RepairKind::OrphanResult));
    }
}
