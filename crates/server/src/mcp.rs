//! The recovery tools as a Model Context Protocol server.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ResourceContents, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use serde_json::{Map, Value};
use throughline_core::{Attachment, AttachmentContent, Error, ErrorKind, Result, tools};
use throughline_engine::{Address, Carries, Engine, Reach, ToolAccess, ToolSpec};
use tokio::io::{AsyncRead, AsyncWrite};

const INSTRUCTIONS: &str = "Earlier messages are archived word for word, also those that a compaction took out of view. \
    history_search finds them and history_read returns them.";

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
    mut access: ToolAccess,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    access.carries = Carries::Files;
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
    /// The session that makes a call. It need not be the one that started us, as in a subagent.
    async fn address_of(&self, meta: &Map<String, Value>) -> Address {
        let meta = Value::from(meta.clone());
        let mut places = throughline_hosts::ALL.iter().filter_map(|host| host.hooks.as_ref()?.calling_session);
        let mut caller = self.address.clone();
        caller.id = caller.id.or_else(|| places.find_map(|place| meta.pointer(place)?.as_str().map(str::to_owned)));
        // Where its hooks do not run, the session is not archived, and the folder's is all that there is.
        let is_known = self.engine.session(&caller).await.is_ok();
        if is_known { caller } else { self.address.clone() }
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
        let mut arguments = call.arguments.unwrap_or_default();
        let named = arguments.get("session").and_then(Value::as_str);
        let address = self.address_of(&context.meta).await;
        // The hooks name the session whatever the reach is, but a confined tool takes none.
        if self.access.reach < Reach::Project && named == address.id.as_deref() {
            arguments.remove("session");
        }
        let reply = self.engine.tool_with(self.access, &address, &call.name, &arguments.into()).await;
        let mut content = vec![ContentBlock::text(reply.json.to_string())];
        content.extend(reply.attachments.into_iter().filter_map(block));
        Ok(if reply.failure.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}

fn block(attachment: Attachment) -> Option<ContentBlock> {
    match attachment.content {
        AttachmentContent::Bytes { media_type, data } if media_type.starts_with("image/") => {
            Some(ContentBlock::image(data, media_type))
        }
        AttachmentContent::Bytes { media_type, data } => {
            let uri = format!("throughline:message/{}", attachment.reference);
            Some(ContentBlock::resource(ResourceContents::blob(data, uri).with_mime_type(media_type)))
        }
        // The protocol has no picture by address.
        AttachmentContent::Url { url } => Some(ContentBlock::text(url)),
        _ => None,
    }
}

fn tool(spec: ToolSpec) -> Tool {
    let hints = ToolAnnotations::new().read_only(spec.name != tools::PIN).destructive(false).open_world(false);
    Tool::new(spec.name, spec.description, spec.parameters.as_object().cloned().unwrap_or_default())
        .with_annotations(hints)
}
