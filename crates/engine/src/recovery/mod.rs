//! The way back to what is out of view: search, reading, recall, pins, and the tools that offer them to a model.

mod access;
mod arguments;
mod branch;
mod chats;
mod documents;
mod forks;
mod hits;
pub(crate) mod hosted;
mod lookups;
mod own_index;
mod pattern;
pub(crate) mod pins;
mod read;
pub(crate) mod recall;
mod references;
mod search;
mod specs;
mod tools;
mod visible;

pub use access::{Carries, Reach, ToolAccess};
pub(crate) use own_index::OwnIndex;
pub(crate) use read::OpenMessages;
pub use read::Page;
pub use references::References;
pub use search::{Found, FoundPassage, Search};
pub use specs::ToolSpec;
pub use tools::ToolReply;
pub(crate) use visible::VisibleText;
