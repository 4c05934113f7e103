//! The recovery tools as a Model Context Protocol server.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use serde_json::Value;
use throughline_core::{Error, ErrorKind, Result, internal::tools};
use throughline_engine::{Address, Engine, ToolAccess, ToolSpec};
use tokio::io::{AsyncRead, AsyncWrite};

const INSTRUCTIONS: &str = "Earlier messages are archived word for word, also those that a compaction took out of view. \
    history_search finds them and history_read returns one.";
/// Codex says in this field of a call's `_meta` which thread makes it.
const CODEX_TURN: &str = "x-codex-turn-metadata";

struct Server {
    engine: Engine,
    address: Address,
    access: ToolAccess,
}

/// Serves one client until it closes its end. A call that names no session is about the one at `address`, else the
/// one that the client says it comes from, else the only one of its folder; where there are several, it is refused with the choices.
pub async fn serve(
    engine: Engine,
    address: Address,
    access: ToolAccess,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    match (Server { engine, address, access }).serve((input, output)).await {
        Ok(running) => match running.waiting().await {
            Ok(_) => Ok(()),
            Err(cause) => Err(Error::new(ErrorKind::Io, "the MCP server stopped").because(cause)),
        },
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::TransportError { .. }) => Ok(()),
        // The cause quotes the client's message.
        Err(_) => {
            Err(Error::new(ErrorKind::Input, "the client did not open an MCP session; start this from an MCP client"))
        }
    }
}

impl Server {
    async fn address_of(&self, thread: Option<&str>) -> Address {
        let mut of_thread = self.address.clone();
        of_thread.id = of_thread.id.or(thread.map(str::to_owned));
        // Where its hooks do not run, the thread is not archived, and the folder's session is all that there is.
        let is_archived = self.engine.session(&of_thread).await.is_ok();
        if is_archived { of_thread } else { self.address.clone() }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("throughline", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(ToolSpec::allowed_by(self.access).into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let thread = context.meta.get(CODEX_TURN).and_then(|turn| turn["thread_id"].as_str());
        let address = self.address_of(thread).await;
        let arguments = call.arguments.map_or(Value::Null, Value::Object);
        let reply = self.engine.tool_with(self.access, &address, &call.name, &arguments).await;
        let content = vec![ContentBlock::text(reply.json.to_string())];
        Ok(if reply.failure.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}

fn tool(spec: ToolSpec) -> Tool {
    let hints = ToolAnnotations::new().read_only(spec.name != tools::PIN).destructive(false).open_world(false);
    Tool::new(spec.name, spec.description, spec.parameters.as_object().cloned().unwrap_or_default())
        .with_annotations(hints)
}
