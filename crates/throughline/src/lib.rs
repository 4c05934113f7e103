//! Lets an LLM agent work for ever in a finite context.
//!
//! [`open`] gives an [`Engine`] on the default backends. A [`Conversation`] takes your messages, in your own types, and
//! gives back what to send in their place.
//!
//! ```
//! use throughline::{Conversation, Format};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Message {
//!     role: String,
//!     content: String,
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> throughline::Result<()> {
//! # let home = tempfile::tempdir().unwrap();
//! let engine = throughline::open(&home).await?;
//! let mut conversation = Conversation::new(&engine, "demo", Format::Chat);
//!
//! let history = vec![Message { role: "user".into(), content: "The staging port is 8443.".into() }];
//! let context: Vec<Message> = conversation.prepare(&history).await?;
//! assert_eq!(context[0].content, "The staging port is 8443.");
//! # Ok(())
//! # }
//! ```
//!
//! To swap a backend, build the engine with [`Engine::new`] and its `with_` methods. The traits are in [`core`] and
//! [`policy`].

mod conversation;
mod open;
mod typed;

pub use throughline_core::{self as core, Error, ErrorKind, Format, Outcome, Overflow, Result, Usage};
pub use throughline_engine::{
    self as engine, Address, Cues, Engine, Planner, Policy, Reach, Report, Settings, ToolAccess, ToolSpec, Trigger,
};
pub use throughline_formats as formats;
pub use throughline_policy as policy;
pub use throughline_search as search;
pub use throughline_store as store;

pub use crate::{
    conversation::{Conversation, Note},
    open::{archive_file, in_memory, open, open_for_reading, open_with_store},
};
