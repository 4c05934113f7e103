//! Google's `generateContent`, on the Gemini API and on Vertex AI.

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
