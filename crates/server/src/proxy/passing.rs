//! Why a conversation's request goes on uncompacted, and what its user can do about it.

use throughline_core::{Format, Item, Transcript};
use throughline_engine::Address;

use super::Shared;

/// Paths that hold a conversation in a shape which the proxy does not read, by a part of theirs.
const UNREAD_PATHS: &[(&[&str], Passing)] = &[
    (&["/invoke", "/invoke-with-response-stream", "/converse", "/converse-stream"], Passing::Bedrock),
    (&[":rawPredict", ":streamRawPredict"], Passing::Vertex),
    (&["/v1internal:generateContent", "/v1internal:streamGenerateContent"], Passing::CodeAssist),
    (&["/responses/compact"], Passing::ProvidersCompaction),
    (&["/api/chat"], Passing::Ollama),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Passing {
    ItemReference,
    StoredResponse,
    Thread,
    CachedContent,
    Bedrock,
    Vertex,
    CodeAssist,
    Ollama,
    ProvidersCompaction,
    Unreadable,
    CannotCompact,
}

impl Passing {
    /// For a POST to a path that we do not read.
    pub fn of_path(path: &str) -> Option<Self> {
        let ends_it = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
        UNREAD_PATHS.iter().find(|(ends, _)| ends_it(ends)).map(|(_, passing)| *passing)
    }

    /// For a request whose history the provider holds.
    pub fn of_held(request: &Transcript) -> Self {
        let is_reference = |item: &Item| matches!(item, Item::Opaque(opaque) if opaque.kind == "item_reference");
        if request.format == Format::Anthropic {
            Self::Thread
        } else if request.format == Format::Gemini {
            Self::CachedContent
        } else if request.messages.iter().any(|message| message.items().iter().any(is_reference)) {
            Self::ItemReference
        } else {
            Self::StoredResponse
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::ItemReference => {
                "its `item_reference` items name what only the provider holds; set `store: false` \
                 (in the Vercel AI SDK, in `providerOptions.openai`), so that the client sends them whole"
            }
            Self::StoredResponse => {
                "the provider holds its history; send the whole `input`, without `previous_response_id` or `conversation`"
            }
            Self::Thread => "the provider holds its history; send all `messages`, without `thread`",
            Self::CachedContent => {
                "the provider holds the start of its history; send all of it, without `cachedContent`"
            }
            Self::Bedrock => {
                "Bedrock's own paths are not read; use a Messages or Chat Completions endpoint, of Bedrock or of a gateway"
            }
            Self::Vertex => "Vertex's paths for Claude are not read; use a gateway that serves /v1/messages",
            Self::CodeAssist => "Gemini Code Assist's own paths are not read; sign in with a Gemini API key",
            Self::Ollama => "Ollama's own path is not read; use its /v1/chat/completions",
            Self::ProvidersCompaction => {
                "the client has the provider compact it; give the proxy a smaller --window, so that it compacts first"
            }
            Self::Unreadable => "it cannot be read; send the API's own JSON, plain or in zstd or gzip",
            Self::CannotCompact => "no compaction fits; shorten the instructions and tools, or give a larger --window",
        }
    }
}

impl Shared {
    /// Warns once for each session and reason. Requests without a session's id count as one session of their caller.
    pub(super) fn warn_of(&self, passing: Passing, address: &Address, detail: Option<&str>) {
        let is_news = self.warned.insert(&(&address.caller, &address.host, &address.id, passing));
        let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
        let line = format!("passing on a request uncompacted and unarchived: {}{detail}", passing.remedy());
        if is_news {
            tracing::warn!(session = ?address.id, "{line}");
        } else {
            tracing::trace!(session = ?address.id, "{line}");
        }
    }
}
