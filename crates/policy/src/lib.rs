//! Pure decisions: when to compact, where to cut, what to keep, and how a checkpoint reads.
//!
//! A [`Planner`] turns a [`Brief`] into a [`Plan`]. The [`Policy`] names the built-in planners, and [`kit`] has the parts
//! for one of your own.
//!
//! ```
//! use throughline_core::{Format, Item, Message, O200k, Original, Reference, Role, Text, TokenCounter};
//! use throughline_policy::{Brief, Part, Policy};
//!
//! let original = |number: u64, role, text: &str| {
//!     let message = Message::new(Format::Chat, "{}", role, vec![Item::Text(Text::new(text))]);
//!     let tokens = O200k.message(&message);
//!     Original::new(Reference(number), message, tokens)
//! };
//! let history = [
//!     original(1, Role::User, "Never change the tax tables."),
//!     original(2, Role::Assistant, &"Still looking. ".repeat(400)),
//!     original(3, Role::User, "Go on."),
//!     original(4, Role::Assistant, "Done."),
//! ];
//!
//! let plan = Policy::Excerpt.plan(&Brief::new(&history, 300, &O200k))?;
//! assert!(matches!(&plan.parts[0], Part::Checkpoint(text) if text.contains("Never change the tax tables.")));
//! # Ok::<(), throughline_core::Error>(())
//! ```

mod baselines;
mod cues;
mod excerpt;
mod guarded;
pub mod in_force;
pub mod kit;
pub mod media;
mod outcome;
mod plan;
mod planner;
mod policy;
mod recent;
pub mod summary;
mod trigger;

pub use cues::Cues;
pub use excerpt::{Excerpt, Features, Scorer, default_score};
pub use guarded::Guarded;
pub use kit::tools::ToolNames;
pub use plan::{Brief, Memo, Part, Plan, Section, SummarySlot};
pub use planner::Planner;
pub use policy::Policy;
pub use trigger::{
    CompactAt, DEFAULT_WINDOW, Decision, Gate, Prices, Situation, Trigger, Verdict, rot_score, window_holding,
    window_of,
};
