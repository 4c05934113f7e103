//! Reads, converts, repairs and checks LLM requests and agents' logs.
//!
//! ```
//! use throughline_core::Format;
//! use throughline_formats::{check, convert, read};
//!
//! let broken = read(br#"[{"role":"user","content":"Hi"},{"role":"tool","tool_call_id":"a","content":"42"}]"#)?;
//! assert_eq!(check(&broken).len(), 1);
//! let mended = convert(&broken, Some(Format::Anthropic))?;
//! assert_eq!(mended.json, r#"{"system":"","messages":[{"role":"user","content":"Hi"}]}"#);
//! # Ok::<(), throughline_core::Error>(())
//! ```

mod adapt;
mod anthropic;
mod api;
mod aside;
mod cache;
mod chat;
mod check;
pub mod client;
mod codec;
mod convert;
mod effects;
mod fault;
mod frameworks;
mod gemini;
mod injected;
mod input;
mod json;
mod logs;
mod read;
mod recent;
mod recognise;
pub mod reply;
mod request;
mod responses;
mod stream;
mod trajectory;
mod untyped;
mod wire;
mod write;

pub use crate::{
    aside::with_question,
    check::check,
    codec::Formats,
    convert::{Converted, convert},
    fault::{Fault, FaultKind},
    input::decode,
    logs::cursor::{LogFile, LogPart, LogPlace, LogRead, read_log},
    read::read,
    recent::RequestReader,
    request::{read_list, read_request},
};

/// The largest file or request that is read: 2 GiB.
pub const MAX_LOG_BYTES: u64 = 2 << 30;
/// The largest record of a log or message of a list: 64 MiB.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The deepest nesting of JSON.
pub const MAX_NESTING: usize = 128;
