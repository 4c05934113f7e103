//! The vocabulary of Throughline: messages, tool pairing, identity, token counts and redaction, and the
//! traits that backends implement. It knows no runtime, file or network.
//!
//! ```
//! use throughline_core::{Call, Format, Item, Message, O200k, Role, Text, TokenCounter, ToolResult, rounds};
//!
//! let message = |role, item| Message::new(Format::Chat, "{}", role, vec![item]);
//! let history = [
//!     message(Role::User, Item::Text(Text::new("List the files."))),
//!     message(Role::Assistant, Item::Call(Call::new("a", "shell", r#"{"command": "ls"}"#))),
//!     message(Role::Tool, Item::Result(ToolResult::new("a", "README.md"))),
//! ];
//! // A history can be cut only between rounds, so that a call stays with its result.
//! assert_eq!(rounds(&history), [0..1, 1..3]);
//! assert_eq!(O200k.count("hello world"), 2);
//! ```

mod attachment;
mod codec;
pub mod effects;
mod error;
mod fingerprint;
mod format;
mod index;
mod item;
pub mod json;
mod message;
mod o200k;
mod passage;
mod pin;
mod quote;
pub mod raw_json;
mod readable;
mod redact;
pub mod replies;
mod rounds;
mod session;
mod store;
mod summarizer;
pub mod text;
mod tokens;
pub mod tools;
mod transcript;
mod usage;
mod view;
pub mod words;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use attachment::{Attachment, AttachmentContent};
pub use codec::{Adapted, Codec, Edit, Repair, RepairKind};
pub use error::{Error, ErrorKind, Result};
pub use fingerprint::{Fingerprint, HOSTS_WORDS, digest};
pub use format::Format;
pub use index::{Archive, Document, Hit, Query, RecoveryIndex};
pub use item::{Call, Image, Item, Opaque, Reasoning, Text, ToolOutcome, ToolResult};
pub use message::{Message, Origin, Original, Provenance, Role};
pub use o200k::O200k;
pub use passage::Passage;
pub use pin::{Author, Pin, PinScope};
pub use quote::quote;
pub use redact::redact;
pub use rounds::{Exchange, Pairing, Place, Ties, paired_rounds, rounds};
pub use session::{ArchiveId, Parent, Reference, Session, SessionKey};
pub use store::{Commit, Maintenance, Mark, Node, Record, RecordScope, Store};
pub use summarizer::{Meter, Spent, Summarizer, Summary, SummaryRequest, SummaryStyle};
pub use tokens::TokenCounter;
pub use transcript::{Abandoned, HostSummary, Preamble, Transcript};
pub use usage::{CacheTerms, Outcome, Overflow, Usage};
pub use view::{Entry, EntryKind, StoredEntry, View, ViewId};

/// Locks a value that stays sound if its holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
