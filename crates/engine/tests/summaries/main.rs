//! The engine with a scripted summarizer.

mod baselines;
mod faults;
mod grounding;
mod notes;
mod races;
mod reuse;
mod script;
#[allow(dead_code, reason = "it is shared with the engine's other tests")]
#[path = "../engine/support.rs"]
mod support;
mod targets;
