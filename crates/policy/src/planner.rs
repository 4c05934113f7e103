use throughline_core::Result;

use crate::{Brief, Plan, SummarySlot, trigger};

/// Decides what a compaction keeps. [`kit`](crate::kit) has the parts to build one from, and an example.
///
/// A planner sees only the past: the engine archives every message first, carries instructions and tools itself, and
/// refuses a plan that would not be valid or would not fit. The same brief must give the same plan.
pub trait Planner: Send + Sync {
    /// Its name in reports and errors. Stored summaries are reused only under the same name.
    fn name(&self) -> &str;

    /// What to send in place of the history, within [`Brief::budget`].
    ///
    /// Where that cannot be met, fail with [`ErrorKind::CannotFit`](throughline_core::ErrorKind::CannotFit).
    fn plan(&self, brief: &Brief<'_>) -> Result<Plan>;

    /// What a model should summarize for this brief. If the engine has a summarizer, it puts the answer into
    /// [`Brief::summary`] before it calls [`plan`](Self::plan).
    fn summary_slot(&self, brief: &Brief<'_>) -> Option<SummarySlot> {
        let _ = brief;
        None
    }

    /// Whether it cannot plan without that summary. When none can be had, `excerpt` then plans in its place.
    fn needs_model(&self) -> bool {
        false
    }

    /// The budget where the user sets none, given the `fixed` tokens of instructions and tools.
    fn default_budget(&self, fixed: usize, window: usize) -> usize {
        trigger::default_budget(fixed, window)
    }
}
