//! Google's `generateContent`, on the Gemini API and on Vertex AI.
//!
//! Fields may be in camelCase or, as in Python's dumps, in snake_case.
//!
//! - A call or a result without an id: They pair by the tool's name, and in order. They get ids in a conversion, and
//!   where a repair could mix them up.
//! - Parallel calls: They stand in one message, and their results open the next. Results that a repair joins take the
//!   calls' order.
//! - A thought signature: It stays on its part, also after a compaction.
//! - No signature on a reply's first call since the user last spoke: A fault if the model is Gemini 3 or later. The
//!   call gets Google's stand-in, `skip_thought_signature_validator`, as does one from another format.
//! - A result that names another tool than its call, or whose `response` is no object: Renamed, or wrapped as
//!   `{"output": "…"}`.
//! - `cachedContent` beside `tools`, `toolConfig` or `systemInstruction`: A fault that is not repaired.
//!
//! The model is in the request's path, so `check` asks for signatures only in a file that has a `model` field.

mod messages;
mod parts;
mod replies;
mod requests;
mod results;
mod signatures;
mod stream;
mod validity;

use throughline_core::Format;

use crate::{
    api::Api,
    json::Object,
    wire::types::{
        Class::{Conversation, HalfOfPair, Providers},
        Types,
    },
};

const FORMAT: Format = Format::Gemini;

/// A part is known by the field that holds its data.
const TYPES: Types = &[
    (Conversation, &["text", "inlineData", "fileData", "audioTranscription"]),
    (HalfOfPair, &["functionCall", "functionResponse"]),
    (Providers, &["thought", "executableCode", "codeExecutionResult", "toolCall", "toolResponse"]),
];

pub(crate) struct Gemini;

impl Api for Gemini {
    fn format(&self) -> Format {
        FORMAT
    }

    fn types(&self) -> Types {
        TYPES
    }

    fn claims_message(&self, message: &Object<'_>) -> bool {
        let parts = message.get("parts").and_then(parts::listed).unwrap_or_default();
        !message.has("content") && parts.iter().any(parts::is_part)
    }

    fn claims_block(&self, _: &Object<'_>) -> bool {
        false
    }

    fn claims_request(&self, _: &Object<'_>, _: &[&str]) -> bool {
        false
    }
}
