//! When to compact, and to what size.

mod gates;
mod rot;
mod window;

pub use gates::{Decision, Gate, Prices, Situation, Trigger, Verdict};
pub use rot::rot_score;
pub(crate) use window::default_budget;
pub use window::{DEFAULT_WINDOW, window_holding, window_of};
