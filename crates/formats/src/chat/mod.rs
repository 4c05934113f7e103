//! OpenAI's Chat Completions, and the servers and gateways that speak it.

mod messages;
mod replies;
mod requests;
mod signed;
mod stream;
mod validity;

use throughline_core::Format;

use crate::{
    api::Api,
    json::Object,
    wire::types::{
        Class::{Conversation, HalfOfPair},
        Types,
    },
};

const FORMAT: Format = Format::Chat;

const TYPES: Types =
    &[(Conversation, &["text", "image_url", "input_audio", "file", "refusal"]), (HalfOfPair, &["function", "custom"])];

pub(crate) struct Chat;

impl Api for Chat {
    fn format(&self) -> Format {
        FORMAT
    }

    fn types(&self) -> Types {
        TYPES
    }

    fn claims_message(&self, message: &Object<'_>) -> bool {
        message.word("role") == "tool" || message.has("tool_calls") || message.has("reasoning_content")
    }

    fn claims_block(&self, block: &Object<'_>) -> bool {
        matches!(&*block.kind(), "image_url" | "input_audio" | "file")
    }

    fn claims_request(&self, _: &Object<'_>, _: &[&str]) -> bool {
        true
    }
}
