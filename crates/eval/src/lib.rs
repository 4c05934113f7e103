//! Measures what a compactor keeps of a real history, with no labels and no model.
//!
//! ```
//! use throughline_eval::{Compactor, Design, Program, Subject, evaluate};
//!
//! async fn compare(log: &[u8]) -> throughline_core::Result<String> {
//!     let subject = Subject::new("monday", throughline_formats::read(log)?);
//!     let mut design = Design::within(25_000);
//!     design.compactors.push(Compactor::Program(Program::new("mine", "python3 compact.py")));
//!     Ok(evaluate(&design, vec![subject], |_| {}).await?.summary())
//! }
//! ```

pub mod chart;
mod compactor;
mod design;
mod program;
mod results;
pub mod savings;

// What the workspace's own tasks need beyond the API. It changes without notice.
#[doc(hidden)]
pub mod evidence;
#[doc(hidden)]
pub mod generate;
#[doc(hidden)]
pub mod measures;
#[doc(hidden)]
pub mod plant;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod subject;
#[doc(hidden)]
pub mod trial;

pub use crate::{
    compactor::Compactor,
    design::{Design, Measure},
    program::Program,
    results::{Results, evaluate},
    stats::Estimate,
    subject::Subject,
};
