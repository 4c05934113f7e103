//! Everything is a block of content: calls, results and reasoning too.

use throughline_core::{Call, Item, Opaque, Reasoning, Role, effects::TiePart};

use super::Anthropic;
use crate::{
    api::{Messages, WrittenCall, common_role},
    json::{self, Object},
    wire::{
        Layout, Part, Pdf, Picture, block,
        layout::{blocks_among, content_parts, set_content},
    },
};

impl Messages for Anthropic {
    fn open<'a>(&self, fields: &Object<'a>) -> Result<(Role, Vec<Part<'a>>), &'static str> {
        Ok((common_role(fields)?, content_parts(fields, "text")?))
    }

    fn item(&self, layout: &Layout<'_>, part: &Part<'_>) -> Item {
        let block = if let Part::Block(block) = part { block } else { &layout.fields };
        let kind = block.kind();
        match &*kind {
            _ if self.takes_block(&kind, layout.role) != Some(true) => block::item(layout.role, block),
            "tool_use" => {
                Item::Call(Call::new(block.word("id"), block.word("name"), block::arguments(block.get("input"))))
            }
            "tool_result" => {
                let mut result = block::result(&block.word("tool_use_id"), block.get("content"));
                result.outcome = block::outcome(block);
                result.is_running = block.word("status") == "running";
                Item::Result(result)
            }
            "thinking" | "redacted_thinking" => {
                let is_signed = block.name("signature").is_some() || block.has("data");
                Item::Reasoning(Reasoning::new(block.word("thinking"), is_signed))
            }
            _ => block::item(layout.role, block),
        }
    }

    fn close<'a>(&self, fields: &mut Object<'a>, _: Role, parts: Vec<Part<'a>>) {
        set_content(fields, &blocks_among(&parts));
    }

    fn takes_block(&self, kind: &str, role: Role) -> Option<bool> {
        match kind {
            "text" => Some(true),
            "image" | "tool_result" => Some(matches!(role, Role::User | Role::Tool)),
            "tool_use" | "thinking" | "redacted_thinking" => Some(role == Role::Assistant),
            _ => None,
        }
    }

    fn is_result(&self, block: &Object<'_>) -> bool {
        block.kind() == "tool_result"
    }

    fn tie(&self, item: &Opaque, block: &Object<'_>) -> Option<(String, TiePart)> {
        if item.kind.ends_with("_tool_use") {
            Some((block.name("id")?, TiePart::Opens))
        } else if item.kind.ends_with("_tool_result") {
            Some((block.name("tool_use_id")?, TiePart::Closes))
        } else {
            None
        }
    }

    fn picture_in(&self, block: &Object<'_>) -> Option<Picture> {
        let source = (block.kind() == "image").then(|| block.object("source"))?;
        let inline = |base64| Picture::Inline { media_type: source.word("media_type").into(), base64 };
        source.name("data").map(inline).or_else(|| Picture::located(&source, "url"))
    }

    fn pdf_in(&self, block: &Object<'_>) -> Option<Pdf> {
        let source = (block.kind() == "document").then(|| block.object("source"))?;
        let base64 = source.name("data").filter(|_| source.word("media_type") == Pdf::MEDIA_TYPE)?;
        Some(Pdf { name: block.name("title"), base64 })
    }

    fn text_kind(&self, _: Role) -> &'static str {
        "text"
    }

    fn message(&self, role: &str, parts: &[Part<'_>]) -> Object<'static> {
        Object::default().with_text("role", role).with("content", block::string_or_list(&blocks_among(parts)))
    }

    fn user_message(&self, text: Object<'_>) -> Object<'static> {
        // Unlike a string, a block can take a cache marker later without changing its form.
        Object::default().with_text("role", "user").with("content", json::list_of(&[text]))
    }

    fn picture(&self, picture: &Picture) -> Option<Object<'static>> {
        let source = match picture {
            Picture::Inline { media_type, base64 } => base64_source(media_type, base64),
            Picture::Url(url) => Object::of_kind("url").with_text("url", url),
            Picture::File(_) => return None,
        };
        Some(Object::of_kind("image").with("source", source.json()))
    }

    fn pdf(&self, pdf: &Pdf) -> Object<'static> {
        let source = base64_source(Pdf::MEDIA_TYPE, &pdf.base64);
        Object::of_kind("document").with("source", source.json()).with_text("title", pdf.name())
    }

    fn call(&self, call: &Call, arguments: &str) -> WrittenCall {
        let block = Object::of_kind("tool_use").with_text("id", &call.id).with_text("name", &call.name);
        WrittenCall::InReply(Part::Block(block.with("input", json::compact(arguments))))
    }

    fn result(&self, call_id: &str, content: String, is_error: bool) -> Object<'static> {
        // An error that says nothing is refused.
        let is_error = is_error && !matches!(&*content, "\"\"" | "[]");
        let mut block = Object::of_kind("tool_result").with_text("tool_use_id", call_id).with("content", content);
        if is_error {
            block.set("is_error", "true");
        }
        self.message("user", &[Part::Block(block)])
    }

    fn output_key(&self) -> &'static str {
        "content"
    }

    fn set_call_id(&self, layout: &mut Layout<'_>, at: usize, id: &str) {
        let key = if layout.role == Role::User { "tool_use_id" } else { "id" };
        if let Part::Block(block) = &mut layout.parts[at] {
            block.set(key, json::quote(id));
        }
    }

    fn set_call_name<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, name: &str) {
        if let Part::Block(block) = part {
            block.set("name", json::quote(name));
        }
    }

    fn mend_arguments<'a>(&self, part: &mut Part<'a>, _: &mut Object<'a>, call: &Call) -> bool {
        let Part::Block(block) = part else { return false };
        let is_broken = !block.get("input").is_some_and(|json| json.starts_with('{'));
        if is_broken {
            block.set("input", json::compact(&block::arguments_json(call)));
        }
        is_broken
    }
}

fn base64_source(media_type: &str, base64: &str) -> Object<'static> {
    Object::of_kind("base64").with_text("media_type", media_type).with_text("data", base64)
}
