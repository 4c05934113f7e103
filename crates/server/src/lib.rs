//! Throughline as a proxy, an MCP server, a JSON-lines RPC and agents' hooks.

pub mod hook;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "proxy")]
pub mod proxy;
pub mod rpc;
