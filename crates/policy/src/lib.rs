//! Pure decisions: when to compact, where to cut, what to keep, and how a checkpoint reads.

mod clip;
mod excerpt;
mod exit;
mod frame;
mod in_force;
mod peers;
mod pins;
mod plan;
mod policy;
mod recent;
mod shrink;
mod summary;
mod tail;
mod trigger;

pub use plan::{Brief, Memo, Part, Plan, Section, SummarySlot};
pub use policy::Policy;
pub use trigger::{DEFAULT_WINDOW, Decision, Gate, Prices, Situation, Trigger, Verdict, rot_score, window_of};

/// What the engine needs beyond the API. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        clip::clip,
        excerpt::{checkpoint_beside_summary, supplement},
        frame::is_checkpoint,
        in_force::{InForce, Past, Scope},
        summary::{Vetted, summary_input, vet_summary},
        trigger::window_holding,
    };
}
