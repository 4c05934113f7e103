use throughline_core::{
    Adapted, Attachment, CacheTerms, Codec, Edit, Entry, Format, Message, Result, Transcript, Usage,
};
use throughline_hosts::log::Wire;

use crate::{adapt, aside, cache, json::Object, reply, wire, write};

/// The [`Codec`] for Chat Completions, Anthropic Messages, Responses and Gemini's `generateContent`.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "the formats have no settings")]
pub struct Formats;

impl Codec for Formats {
    fn parse(&self, format: Format, raw: &str) -> Result<Message> {
        wire::parse(format, raw)
    }

    fn user_text(&self, format: Format, text: &str) -> Message {
        wire::user_text(format, text)
    }

    fn attachments(&self, message: &Message) -> Vec<Attachment> {
        wire::attachments::of(message)
    }

    fn edit(&self, message: &Message, edits: &[Edit]) -> Option<Message> {
        wire::edit::edit(message, edits)
    }

    fn join(&self, first: &Message, second: &Message) -> Option<Message> {
        wire::edit::join(first, second)
    }

    fn adapt(&self, entries: Vec<Entry>, format: Format, edited_from: Option<usize>) -> Adapted {
        adapt::adapt(entries, format, edited_from)
    }

    fn write(&self, source: &Transcript, messages: &[Message], to: Option<Format>) -> Result<String> {
        write::write(source, messages, to)
    }

    fn room_for_aside(&self, source: &Transcript) -> Option<usize> {
        aside::room(source)
    }

    fn cache_terms(&self, source: &Transcript) -> CacheTerms {
        cache::terms(source)
    }
}

impl Wire for Formats {
    fn message(&self, format: Format, fields: Object<'_>) -> Result<Message> {
        wire::read(format, &fields.json(), fields)
    }

    fn request(&self, format: Format, body: &str) -> Result<Transcript> {
        crate::read_request(format, body.as_bytes())
    }

    fn text_of(&self, content: Option<&str>) -> String {
        wire::block::plain_text(content)
    }

    fn usage(&self, format: Format, usage: &str) -> Option<Usage> {
        reply::usage_in(format, usage)
    }

    fn translate(&self, message: &Message, to: Format) -> Vec<Message> {
        wire::translate::translate(message, to, false).messages
    }
}
