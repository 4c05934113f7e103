//! How parts are spelled.
//!
//! On the wire a part has no `type`: the field that holds its data tells what it is. The rest of this crate knows blocks
//! by their `type`, so a part has one from when its message is opened until that is written again.
//!
//! Google takes each field in camelCase and in snake_case. Its REST replies use the first, and Python's dumps the second.

use super::TYPES;
use crate::json::{self, Object};

/// The names of one field.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub camel: &'static str,
    pub snake: &'static str,
}

pub(super) const CALL: Field = Field::new("functionCall", "function_call");
pub(super) const RESPONSE: Field = Field::new("functionResponse", "function_response");
pub(super) const INLINE_DATA: Field = Field::new("inlineData", "inline_data");
pub(super) const FILE_DATA: Field = Field::new("fileData", "file_data");
pub(super) const FILE_URI: Field = Field::new("fileUri", "file_uri");
pub(super) const MIME_TYPE: Field = Field::new("mimeType", "mime_type");
pub(super) const DISPLAY_NAME: Field = Field::new("displayName", "display_name");
pub(super) const SIGNATURE: Field = Field::new("thoughtSignature", "thought_signature");

/// The type of a part that is the model's reasoning, or only the signature of that.
pub(super) const THOUGHT: &str = "thought";

impl Field {
    pub const fn new(camel: &'static str, snake: &'static str) -> Self {
        Self { camel, snake }
    }

    /// Its name as `object` spells it.
    pub fn key(self, object: &Object<'_>) -> &'static str {
        if object.has(self.snake) { self.snake } else { self.camel }
    }

    pub fn is_in(self, object: &Object<'_>) -> bool {
        object.has(self.key(object))
    }

    pub fn object<'a>(self, holder: &'a Object<'_>) -> Object<'a> {
        holder.object(self.key(holder))
    }

    /// Its text, unless that is empty.
    pub fn text(self, holder: &Object<'_>) -> Option<String> {
        holder.name(self.key(holder))
    }
}

/// The objects of a list. Google takes a lone object for a list of one.
pub(super) fn listed(json: &str) -> Option<Vec<Object<'_>>> {
    json::objects(json).or_else(|| Object::parse(json).map(|only| vec![only]))
}

/// Whether this is a part of Gemini's, where other formats' parts say what they are in a field.
pub(super) fn is_part(part: &Object<'_>) -> bool {
    !["type", "kind", "part_kind"].iter().any(|key| part.has(key)) && known_kind(part).is_some()
}

/// A part of the wire, with its `type`.
pub(super) fn typed(part: Object<'_>) -> Object<'_> {
    let kind = known_kind(&part).map(str::to_owned).or_else(|| unknown_kind(&part));
    part.with_text("type", &kind.unwrap_or_default())
}

/// The JSON of a list of parts on the wire.
pub(super) fn written<'a>(parts: impl IntoIterator<Item = Object<'a>>) -> String {
    let untyped = |mut part: Object<'_>| {
        part.remove("type");
        part.json()
    };
    json::list(parts.into_iter().map(untyped))
}

fn known_kind(part: &Object<'_>) -> Option<&'static str> {
    // Some clients leave an empty text, or the mark of a thought, beside other data.
    let names = part.fields().map(|(name, _)| name).filter(|name| !matches!(*name, "text" | THOUGHT) && part.has(name));
    let mut kinds = names.filter_map(|name| {
        let mut known = TYPES.iter().flat_map(|(_, kinds)| kinds.iter().copied());
        known.find(|kind| is_spelling_of(name, kind))
    });
    if let Some(kind) = kinds.next() {
        return Some(kind);
    }
    // A stream's last part can be an empty text that carries the signature.
    let is_only_signature = SIGNATURE.is_in(part) && part.get("text").is_none_or(|text| text == "\"\"");
    if part.flag(THOUGHT) || (is_only_signature && unknown_kind(part).is_none()) {
        return Some(THOUGHT);
    }
    part.get("text").is_some_and(|text| text.starts_with('"')).then_some("text")
}

fn unknown_kind(part: &Object<'_>) -> Option<String> {
    let is_data = |name: &&str| !["type", "text", THOUGHT, SIGNATURE.camel, SIGNATURE.snake].contains(name);
    let mut objects = part.fields().filter(|(_, json)| json.starts_with('{')).map(|(name, _)| name);
    objects.find(is_data).map(str::to_owned)
}

fn is_spelling_of(name: &str, camel: &str) -> bool {
    let letters = name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters.eq(camel.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// A call's or a result's id. Where it has none, the tool's name serves as one.
pub(super) fn id_of(function: &Object<'_>) -> String {
    function.name("id").unwrap_or_else(|| function.word("name").into_owned())
}

/// Sets a field of the call or the result in `part`.
pub(super) fn set_in_function(part: &mut Object<'_>, key: &'static str, json: String) {
    let holder = if CALL.is_in(part) { CALL } else { RESPONSE }.key(part);
    let function = part.object(holder).with(key, json).json();
    part.set(holder, function);
}
