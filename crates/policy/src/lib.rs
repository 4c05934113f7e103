//! Pure decisions: when to compact, where to cut, what to keep, and how a checkpoint reads.

mod clip;
mod excerpt;
mod frame;
mod peers;
mod pins;
mod plan;
mod policy;
mod recent;
mod shrink;
mod summary;
mod tail;
mod trigger;

pub use clip::clip;
pub use excerpt::supplement;
pub use frame::{is_checkpoint, quote};
pub use plan::{Brief, Memo, Part, Plan, Section, SummarySlot};
pub use policy::Policy;
pub use summary::{Vetted, summary_input, vet_summary};
pub use trigger::{
    DEFAULT_WINDOW, Decision, Gate, Prices, Situation, Trigger, Verdict, default_budget, rot_score, window_holding,
    window_of,
};
