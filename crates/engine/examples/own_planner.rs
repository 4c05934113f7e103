//! Swaps in a planner of your own: `cargo run -p throughline-engine --example own_planner`.
//!
//! This one rebuilds the policy `mask`: the last results stay, older ones become stubs, and then the oldest rounds go.

use std::sync::Arc;

use serde_json::json;
use throughline_core::Result;
use throughline_engine::{Address, Engine, Request, Settings};
use throughline_formats::{Formats, read};
use throughline_policy::{
    Brief, Plan, Planner,
    kit::{Limits, Outline},
};
use throughline_search::TantivyIndex;
use throughline_store::MemoryStore;

const UNMASKED_RESULTS: usize = 10;
const MASKED: Limits = Limits::WHOLE.with_results(0);

pub(crate) struct Mask;

impl Planner for Mask {
    fn name(&self) -> &str {
        "my-mask"
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        let outline = Outline::of(brief);
        if let Some(whole) = outline.whole() {
            return Ok(whole);
        }

        let newest_first = brief.history.iter().enumerate().rev();
        let mut holders = newest_first.flat_map(|(index, original)| original.message.results().map(move |_| index));
        let unmasked_from = holders.nth(UNMASKED_RESULTS - 1).unwrap_or(0);
        let by_age = |index| if index < unmasked_from { MASKED } else { Limits::WHOLE };

        // Start with what must stay, and add older rounds while they fit: as they are if they can, else masked.
        let room = outline.tail_room();
        let mut tail = outline.newest(room)?;
        while outline.extend(&mut tail, by_age, room) || outline.extend(&mut tail, |_| MASKED, room) {}
        Ok(outline.plan(&tail, None))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let engine = Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats));
    let engine = engine.with_planner(Arc::new(Mask));

    let mut history = vec![json!({"role": "user", "content": "Check every shelf."})];
    for shelf in 0..40 {
        let function = json!({"name": "count", "arguments": json!({"shelf": shelf}).to_string()});
        let id = format!("call_{shelf}");
        history
            .push(json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}));
        history.push(json!({"role": "tool", "tool_call_id": id, "content": "one box of nails\n".repeat(30)}));
    }
    let request = Request::new(read(json!(history).to_string().as_bytes())?, Address::session("demo"));
    let prepared = engine.prepare(request.with(Settings::within(2_500))).await?;
    println!("{} planned {}", prepared.report.policy, prepared.report);
    Ok(())
}
