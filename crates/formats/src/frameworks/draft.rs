//! Puts Chat messages together from a framework's pieces.

use throughline_core::{Call, Format, Message, Provenance, Result, Role, ToolOutcome};
use throughline_hosts::log::leftovers;

use crate::{
    api::{self, WrittenCall},
    json::{self, Object},
    wire::{self, Part, Pdf, Picture, block},
};

const CHAT: Format = Format::Chat;

/// One message so far.
#[derive(Default)]
pub(super) struct Draft {
    blocks: Vec<Object<'static>>,
    calls: Vec<Part<'static>>,
    reasoning: Vec<String>,
}

impl Draft {
    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.blocks.push(block::text(CHAT, Role::User, text));
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.reasoning.push(text.to_owned());
        }
    }

    /// A block that needs no other spelling, or that we do not know and carry along.
    pub fn block(&mut self, block: &Object<'_>) {
        self.blocks.push(block.clone().into_owned());
    }

    /// A file at `source`, which is an address or base64. One that Chat has no block for is carried along as `whole`.
    pub fn file(&mut self, media_type: &str, source: &str, name: Option<String>, whole: &Object<'_>) {
        let in_address = source.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (media_type, source) = in_address.unwrap_or((media_type, source));
        let is_address = source.contains("://");
        let block = match media_type {
            _ if source.is_empty() => None,
            Pdf::MEDIA_TYPE if !is_address => Pdf { name, base64: source.into() }.block(CHAT),
            _ if !media_type.starts_with("image") => None,
            _ if is_address => Picture::Url(source.into()).block(CHAT),
            _ => Picture::Inline { media_type: picture_type(media_type, source).into(), base64: source.into() }
                .block(CHAT),
        };
        self.blocks.push(block.unwrap_or_else(|| whole.clone().into_owned()));
    }

    /// `arguments` is their JSON, or a string that holds it.
    pub fn call(&mut self, id: &str, name: &str, arguments: Option<&str>) {
        let call = Call::new(id, name, block::arguments(arguments));
        if let WrittenCall::InReply(part) = api::of(CHAT).call(&call, &block::arguments_json(&call)) {
            self.calls.push(part);
        }
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.calls.is_empty() && self.reasoning.is_empty()
    }

    /// The fields of the message.
    pub fn in_role(self, role: &str) -> Object<'static> {
        let parts: Vec<_> = self.blocks.into_iter().map(Part::Block).chain(self.calls).collect();
        let mut fields = api::of(CHAT).message(role, &parts);
        if !self.reasoning.is_empty() {
            fields.set("reasoning_content", json::quote(&self.reasoning.join("\n\n")));
        }
        fields
    }

    /// The fields of a result with these blocks.
    pub fn in_answer_to(self, call_id: &str) -> Object<'static> {
        let content = if self.blocks.is_empty() { json::quote("") } else { block::string_or_list(&self.blocks) };
        api::of(CHAT).result(call_id, content, false)
    }
}

/// The message of these fields. The small ones of `rest`, which have no place in it, are kept beside it.
pub(super) fn message(fields: &Object<'_>, rest: &Object<'_>, outcome: ToolOutcome) -> Result<Message> {
    let mut provenance = Provenance::default();
    if outcome != ToolOutcome::Unknown {
        provenance.outcomes.push(outcome);
    }
    provenance.extra = leftovers(rest);
    Ok(wire::parse(CHAT, &json::compact(&fields.json()))?.with_provenance(provenance))
}

/// A framework may leave a picture's type to be told from its first bytes.
fn picture_type<'a>(named: &'a str, base64: &str) -> &'a str {
    const STARTS: &[(&str, &str)] =
        &[("iVBOR", "image/png"), ("/9j/", "image/jpeg"), ("R0lG", "image/gif"), ("UklG", "image/webp")];
    STARTS.iter().find(|(start, _)| base64.starts_with(start)).map_or(named, |(_, media_type)| media_type)
}
