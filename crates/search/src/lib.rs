//! Full-text search over an agent's archived history.

mod analysis;
mod bundle;
mod encoded;
mod index;
mod passage;
mod rank;
mod segment;
mod shelf;
mod texts;
mod upkeep;

pub use index::TantivyIndex;
