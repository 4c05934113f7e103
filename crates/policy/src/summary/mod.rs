//! What a summarizer is shown, and what is kept of its answer.

mod claims;
mod evidence;
mod input;
pub(crate) mod section;
mod vet;

pub use input::summary_input;
pub use vet::{Vetted, vet_summary};
