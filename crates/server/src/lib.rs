//! Throughline as a proxy, an MCP server, a JSON-lines RPC and agents' hooks.
//!
//! Each is a thin layer over an [`Engine`](throughline_engine::Engine). A hook, for one, reads its host's event:
//!
//! ```
//! use throughline_server::hook::Event;
//!
//! let event = Event::parse(br#"{"hook_event_name": "PreCompact", "session_id": "demo"}"#)?;
//! assert_eq!(event.address("my-agent").id.as_deref(), Some("demo"));
//! # Ok::<(), throughline_core::Error>(())
//! ```

pub mod hook;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "proxy")]
pub mod proxy;
pub mod rpc;
