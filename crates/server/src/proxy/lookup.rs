//! Answers the model's calls of our tools.

use serde_json::json;
use throughline_core::{Call, Format, text, tools::SEARCH};
use throughline_engine::{Address, Carries, ToolAccess};
use throughline_formats::client::ToolAnswer;

use super::{Shared, offer::BYTES_PER_TOKEN};

/// The rounds of one turn whose calls are run.
pub(super) const MAX_ROUNDS: usize = 4;
const MAX_CALLS_PER_ROUND: usize = 8;
/// Less than this tells the model nothing.
const MIN_TOKENS: usize = 64;

const SPENT: &str = "no more lookups are possible in this turn; go on with what you have";

pub(super) fn declined(call: &Call) -> ToolAnswer {
    answer(call, json!({"error": SPENT}).to_string(), true)
}

fn answer(call: &Call, text: String, failed: bool) -> ToolAnswer {
    ToolAnswer { call_id: call.id.clone(), tool: call.name.clone(), text, failed, attachments: Vec::new() }
}

impl Shared {
    /// Answers the calls of a turn's round, counted from 0. They take half of the `room` that is left in the window.
    pub(super) async fn look_up(
        &self,
        address: &Address,
        format: Format,
        calls: &[Call],
        round: usize,
        room: usize,
    ) -> Vec<ToolAnswer> {
        let share = room / 2 / calls.len().clamp(1, MAX_CALLS_PER_ROUND);
        let mut answers = Vec::with_capacity(calls.len());
        for (at, call) in calls.iter().enumerate() {
            let is_run = round < MAX_ROUNDS && at < MAX_CALLS_PER_ROUND && share >= MIN_TOKENS;
            answers.push(if is_run { self.run(address, format, call, share).await } else { declined(call) });
        }
        answers
    }

    async fn run(&self, address: &Address, format: Format, call: &Call, tokens: usize) -> ToolAnswer {
        let mut access = ToolAccess::default();
        access.carries = Carries::Blocks(format);
        access.room = tokens;
        let reply = self.engine.tool_with(access, address, &call.name, &call.arguments_object().into()).await;
        self.metrics.lookups.inc();
        tracing::debug!(session = ?address.id.as_deref().unwrap_or_default(), tool = call.name, failure = ?reply.failure, "answered a lookup");
        let mut text = reply.json.to_string();
        let limit = tokens.saturating_mul(BYTES_PER_TOKEN);
        if call.name != SEARCH && text.len() > limit {
            text = format!("{}\n[cut here, since the window is nearly full]", text::head(&text, limit));
        }
        ToolAnswer { attachments: reply.attachments, ..answer(call, text, reply.failure.is_some()) }
    }
}
