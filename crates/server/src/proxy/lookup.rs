//! Answers the model's calls of our tools.
//!
//! From the first compaction the proxy adds `history_search` and `history_read` after the client's tools and answers
//! those calls itself. The client gets one reply or one stream with the text and reasoning of all rounds, and without
//! those calls. When that reply comes back in a later request, the true rounds take its place, so caches and signatures
//! hold.
//!
//! - A turn has at most four rounds of eight lookups. Their answers take at most half of what is left of the window. A
//!   fifth round is declined, and the request after it forbids all tools.
//! - If a reply calls the client's tools too, the client gets its own calls. The model reads all results in the next
//!   request.
//! - A compaction folds hidden rounds away, apart from answers that the model has yet to read.
//! - The reply's usage has the last round's input and the output of all rounds. The provider bills each round's input.
//! - A stream keeps its first round's id. The last event of a stored Responses stream has the last round's id, since
//!   only that one can be a `previous_response_id`.
//! - No tools are added where the client has them (also as `mcp__SERVER__history_search`), or with `n` above 1,
//!   `functions` or `background`. For Gemini the same goes for a `candidateCount` above 1, streamed arguments, a stream
//!   without `alt=sse`, and a request whose only tools are Google's own.
//! - None are added to 127 or 128 tools of the client's, since OpenAI and Gemini take 128, nor to 511 or 512 for
//!   Gemini.
//! - Where the model gets the tools from neither side, the checkpoint and the notes say what is left out, but name no
//!   tool.
//! - If a hidden call had Gemini's signature, the client's first call gets Google's stand-in. The upstream gets the
//!   true one back.
//! - A capped result names `history_read` before any compaction. The proxy answers such a call, but adds no tools yet,
//!   since that would void the cache.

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
