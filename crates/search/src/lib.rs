//! Full-text search over an agent's archived history.

mod analysis;
mod bundle;
mod index;
mod o200k;
mod passage;
mod rank;
mod segment;
mod shelf;
mod texts;
mod upkeep;

pub use index::TantivyIndex;
pub use o200k::QuickO200k;
