//! When to compact, and to what size.

mod decision;
mod gates;
mod open_models;
mod rot;
mod window;

pub use decision::{Decision, Gate, Verdict};
pub use gates::{CompactAt, Prices, Situation, Trigger};
pub use rot::rot_score;
pub(crate) use window::default_budget;
pub use window::{DEFAULT_WINDOW, window_holding, window_of};
