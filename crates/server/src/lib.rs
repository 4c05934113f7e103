//! Throughline as a proxy, an MCP server, a JSON-lines RPC and agents' hooks.
