//! The parts that the built-in planners are made of.
//!
//! An [`Outline`] knows a history's rounds. It gives the least [`Tail`] that must stay, extends that round by round, and
//! turns it into a plan, with or without a [`Checkpoint`] before it.
//!
//! ```
//! use throughline_core::Result;
//! use throughline_policy::{Brief, Plan, Planner, kit::{Limits, Outline}};
//!
//! /// Half of the budget for the newest rounds, and the rest for what the user said before them.
//! struct UsersWords;
//!
//! impl Planner for UsersWords {
//!     fn name(&self) -> &str {
//!         "users-words"
//!     }
//!
//!     fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
//!         let outline = Outline::of(brief);
//!         let mut tail = outline.newest(brief.budget / 2)?;
//!         while outline.extend(&mut tail, |_| Limits::WHOLE, brief.budget / 2) {}
//!
//!         let mut checkpoint = outline.checkpoint_before(&tail);
//!         for original in brief.history[..tail.start()].iter().rev() {
//!             for words in original.message.typed() {
//!                 checkpoint.add(original.reference, original.message.origin(), words);
//!             }
//!         }
//!         Ok(outline.plan(&tail, checkpoint.finish()))
//!     }
//! }
//! ```

mod assemble;
mod checkpoint;
pub(crate) mod clip;
pub(crate) mod frame;
mod newest;
mod outline;
pub(crate) mod pins;
pub(crate) mod shrink;
pub(crate) mod tools;
mod writer;

pub use throughline_core::{quote, rounds};

pub use self::{
    checkpoint::Checkpoint,
    clip::clip,
    frame::is_checkpoint,
    outline::{Outline, Tail},
    pins::section as pin_section,
    shrink::Limits,
    writer::CheckpointWriter,
};
