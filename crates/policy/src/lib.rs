//! Pure decisions: when to compact, where to cut, what to keep, and how a checkpoint reads.

mod plan;
mod policy;

pub use plan::{Brief, Memo, Part, Plan, Section};
pub use policy::Policy;
