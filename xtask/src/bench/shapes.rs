//! Inputs of odd shapes, each at two sizes. Four times the input may take five times as long.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    product::{Product, cpu_time, timed},
    table::{Table, in_turns},
};

const SMALL: usize = 4_000;
const GROWTH: usize = 4;
const MOST_GROWTH_OF_TIME: f64 = 5.0;
const TURNS: usize = 5;
/// Linux counts CPU time in steps of 10 ms.
const RUNS_AT_ONCE: usize = 4;

/// Makes an input with this many of its parts.
type Shape = fn(usize) -> String;

const SHAPES: [(&str, Shape); 6] = [
    ("a patch over {} files", |count| patch(count, |at| format!("*** Update File: src/part_{at}/mod.rs\n"))),
    ("a patch with {} hunks in one file", |count| patch(count, |_| "*** Update File: src/lib.rs\n".to_owned())),
    ("a log with {} rewinds, each by one turn", |count| log((0..count).flat_map(|turn| [turn, turn]))),
    ("a log with {} rewinds to one place", |count| log(std::iter::repeat_n(1, count))),
    ("a log with {} rewinds, each further back", |count| log((0..count).chain((0..count).rev()))),
    ("{} parallel calls of Gemini's without ids", parallel_calls),
];

pub fn measure(product: &Product, table: &mut Table) -> Result<()> {
    for (name, shape) in SHAPES {
        product.write("small.json", &shape(SMALL))?;
        product.write("large.json", &shape(SMALL * GROWTH))?;
        let [small, large] =
            in_turns(TURNS, |_| Ok([compact(product, "small.json")?, compact(product, "large.json")?]))?;
        let work = format!("`compact` of {}, CPU", name.replace("{}", &(SMALL * GROWTH).to_string()));
        table.ratio(&work, "ms", large, (&SMALL.to_string(), small), MOST_GROWTH_OF_TIME);
    }
    Ok(())
}

fn compact(product: &Product, file: &str) -> Result<f64> {
    let all = cpu_time(|| {
        for _ in 0..RUNS_AT_ONCE {
            timed(&mut product.command("shapes", &["compact", file, "--budget", "3000"]))?;
            std::fs::remove_dir_all(product.path("shapes"))?;
        }
        Ok(())
    })?;
    Ok(all / RUNS_AT_ONCE as f64)
}

fn patch(hunks: usize, header: fn(usize) -> String) -> String {
    let hunk = |at| format!("{}@@\n-let value = old_{at}();\n+let value = new_{at}();\n", header(at));
    let patch = format!("*** Begin Patch\n{}*** End Patch", (0..hunks).map(hunk).collect::<String>());
    let call = json!({"type": "tool_use", "id": "a", "name": "apply_patch", "input": {"input": patch}});
    json!([
        {"role": "user", "content": "Rename the function."},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Success."}]},
        {"role": "assistant", "content": "It is renamed."},
        {"role": "user", "content": "Thanks."},
    ])
    .to_string()
}

/// A log of Claude Code's. Each prompt keeps this many of the turns before it.
fn log(turns_kept: impl Iterator<Item = usize>) -> String {
    let mut replies = vec!["start".to_owned()];
    let mut log = String::new();
    for (at, kept) in turns_kept.enumerate() {
        replies.truncate(kept + 1);
        let mut parent = replies[replies.len() - 1].clone();
        for (role, words) in [("user", "Try again.".to_owned()), ("assistant", format!("This is attempt {at}."))] {
            let id = format!("{role}-{at}");
            let message = json!({"role": role, "content": words});
            let record = json!({"type": role, "uuid": id, "parentUuid": parent, "sessionId": "s", "message": message});
            log += &format!("{record}\n");
            parent = id;
        }
        replies.push(parent);
    }
    log
}

fn parallel_calls(count: usize) -> String {
    let call =
        |at| json!({"functionCall": {"name": format!("read_{}", at % 50), "args": {"path": format!("{at}.txt")}}});
    let result = |at| json!({"functionResponse": {"name": format!("read_{}", at % 50), "response": {"output": at}}});
    let said = |role: &str, parts: Value| json!({"role": role, "parts": parts});
    json!([
        said("user", json!([{"text": "Read them all."}])),
        said("model", (0..count).map(call).collect()),
        said("user", (0..count).map(result).collect()),
        said("model", json!([{"text": "They are read."}])),
        said("user", json!([{"text": "Thanks."}])),
    ])
    .to_string()
}
