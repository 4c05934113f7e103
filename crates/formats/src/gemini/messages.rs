//! A message is a list of parts, from the `user` or the `model`.

use std::borrow::Cow;

use throughline_core::{Call, Item, Reasoning, Role};

use super::{
    Gemini,
    parts::{self, CALL, DISPLAY_NAME, FILE_DATA, FILE_URI, INLINE_DATA, MIME_TYPE, RESPONSE, SIGNATURE, THOUGHT},
    results,
};
use crate::{
    api::{Messages, WrittenCall},
    json::{self, Object},
    wire::{Layout, Part, Pdf, Picture, block, layout::blocks_among},
};

impl Messages for Gemini {
    fn open<'a>(&self, fields: &Object<'a>) -> Result<(Role, Vec<Part<'a>>), &'static str> {
        let role = match &*fields.word("role") {
            // Older clients give results a role of their own.
            "" | "user" | "function" | "tool" => Role::User,
            "model" => Role::Assistant,
            "system" => Role::System,
            _ => return Err("a Gemini message needs a `role` of user or model"),
        };
        if fields.has("content") && !fields.has("parts") {
            return Err("a Gemini message holds its text in `parts`, not in `content`");
        }
        let listed =
            parts::listed(fields.source("parts").unwrap_or("[]")).ok_or("`parts` must be a list of objects")?;
        Ok((role, listed.into_iter().map(parts::typed).map(Part::Block).collect()))
    }

    fn item(&self, layout: &Layout<'_>, part: &Part<'_>) -> Item {
        let part = if let Part::Block(block) = part { block } else { &layout.fields };
        match (&*part.kind(), layout.role) {
            ("functionCall", Role::Assistant) => {
                let function = CALL.object(part);
                let arguments = block::arguments(function.get("args").or(Some("{}")));
                Item::Call(Call::new(parts::id_of(&function), function.word("name"), arguments))
            }
            ("functionResponse", Role::User) => Item::Result(results::read(part)),
            // Unlike Claude's, a signature holds whatever becomes of the history before it.
            (THOUGHT, Role::Assistant) => Item::Reasoning(Reasoning::new(part.word("text"), false)),
            (THOUGHT, role) => block::text_item(role, part.word("text").into()),
            (_, role) if SIGNATURE.is_in(part) => {
                // Clients drop and replace signatures, so none is part of an item's identity.
                let mut unsigned = part.clone();
                unsigned.remove(SIGNATURE.key(part));
                block::item(role, &unsigned)
            }
            (_, role) => block::item(role, part),
        }
    }

    fn close<'a>(&self, fields: &mut Object<'a>, _: Role, parts: Vec<Part<'a>>) {
        fields.set("parts", parts::written(blocks_among(&parts)));
    }

    fn takes_block(&self, kind: &str, role: Role) -> Option<bool> {
        match kind {
            "text" | "inlineData" | "fileData" => Some(true),
            "functionCall" => Some(role == Role::Assistant),
            "functionResponse" => Some(role == Role::User),
            _ => None,
        }
    }

    fn is_result(&self, block: &Object<'_>) -> bool {
        block.kind() == RESPONSE.camel
    }

    fn picture_in(&self, block: &Object<'_>) -> Option<Picture> {
        let file = match &*block.kind() {
            "inlineData" => INLINE_DATA.object(block),
            "fileData" => FILE_DATA.object(block),
            _ => return None,
        };
        let media_type = MIME_TYPE.text(&file).filter(|media_type| media_type.starts_with("image/"))?;
        if let Some(base64) = bytes_of(&file) {
            return Some(Picture::Inline { media_type, base64 });
        }
        // Google's own addresses open only with its keys.
        let address = FILE_URI.text(&file)?;
        let is_public = address.starts_with("http") && !address.contains("generativelanguage.googleapis.com");
        Some(if is_public { Picture::Url(address) } else { Picture::File(address) })
    }

    fn pdf_in(&self, block: &Object<'_>) -> Option<Pdf> {
        let file = (block.kind() == INLINE_DATA.camel).then(|| INLINE_DATA.object(block))?;
        let base64 = (MIME_TYPE.text(&file)? == Pdf::MEDIA_TYPE).then(|| bytes_of(&file))??;
        Some(Pdf { name: DISPLAY_NAME.text(&file), base64 })
    }

    fn text_kind(&self, _: Role) -> &'static str {
        "text"
    }

    fn message(&self, role: &str, parts: &[Part<'_>]) -> Object<'static> {
        let role = if role == "assistant" { "model" } else { role };
        Object::default().with_text("role", role).with("parts", parts::written(blocks_among(parts)))
    }

    fn picture(&self, picture: &Picture) -> Option<Object<'static>> {
        match picture {
            Picture::Inline { media_type, base64 } => Some(inline(media_type, base64)),
            Picture::Url(url) => {
                let file = Object::default().with_text(MIME_TYPE.camel, media_type_of(url)?);
                Some(part(FILE_DATA.camel, &file.with_text(FILE_URI.camel, url)))
            }
            Picture::File(_) => None,
        }
    }

    fn pdf(&self, pdf: &Pdf) -> Object<'static> {
        inline(Pdf::MEDIA_TYPE, &pdf.base64)
    }

    fn call(&self, call: &Call, arguments: &str) -> WrittenCall {
        let function = Object::default().with_text("id", &call.id).with_text("name", &call.name);
        WrittenCall::InReply(Part::Block(part(CALL.camel, &function.with("args", json::compact(arguments)))))
    }

    /// It gets its tool's name once it stands after its call.
    fn result(&self, call_id: &str, content: String, is_error: bool) -> Object<'static> {
        let function = Object::default().with_text("id", call_id).with_text("name", "");
        let function = results::with_content(function, &content, is_error);
        self.message("user", &[Part::Block(part(RESPONSE.camel, &function))])
    }

    fn output_key(&self) -> &'static str {
        "response"
    }

    fn result_content<'a>(&self, result: &'a Object<'_>) -> Option<Cow<'a, str>> {
        Some(results::content(result).into())
    }

    fn has_sound_result(&self, result: &Object<'_>) -> bool {
        results::is_sound(result)
    }

    fn set_result_content(&self, result: &mut Object<'_>, content: String) {
        results::set_content(result, &content);
    }

    fn set_call_id(&self, layout: &mut Layout<'_>, at: usize, id: &str) {
        if let Part::Block(part) = &mut layout.parts[at] {
            parts::set_in_function(part, "id", json::quote(id));
        }
    }

    fn set_call_name<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, name: &str) {
        if let Part::Block(part) = part {
            parts::set_in_function(part, "name", json::quote(name));
        }
    }

    fn mend_arguments<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, call: &Call) -> bool {
        let Part::Block(part) = part else { return false };
        let is_broken = CALL.object(part).get("args").is_some_and(|json| !json.starts_with('{'));
        if is_broken {
            parts::set_in_function(part, "args", json::compact(&block::arguments_json(call)));
        }
        is_broken
    }
}

fn part(kind: &'static str, data: &Object<'_>) -> Object<'static> {
    Object::of_kind(kind).with(kind, data.json())
}

fn inline(media_type: &str, base64: &str) -> Object<'static> {
    part(INLINE_DATA.camel, &Object::default().with_text(MIME_TYPE.camel, media_type).with_text("data", base64))
}

/// A file's bytes in plain base64. Google's Python SDK writes the URL-safe kind, which other providers refuse.
fn bytes_of(file: &Object<'_>) -> Option<String> {
    Some(file.name("data")?.replace('-', "+").replace('_', "/"))
}

/// Google must be told what kind of picture is at an address.
fn media_type_of(url: &str) -> Option<&'static str> {
    let path = url.split(['?', '#']).next()?.to_ascii_lowercase();
    match path.rsplit_once('.')?.1 {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}
