//! The way back to what is out of view: search, reading, and the tools that offer both to a model.

mod archive;
pub(crate) mod hits;
mod read;
mod search;
mod sight;
mod specs;
mod tools;

pub use read::Page;
pub use search::{Found, FoundPassage, Search, SearchReach};
pub(crate) use sight::Sight;
pub use specs::ToolSpec;
pub use tools::ToolReply;
