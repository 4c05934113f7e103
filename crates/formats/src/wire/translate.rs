//! One message in another format. It is built from the items alone, so nothing that the target does not know passes.

use throughline_core::{Call, Format, Item, Message, Opaque, Role, ToolResult};

use super::{Layout, Part, Picture, block, describe, is_blank, pdf::Pdf};
use crate::{
    injected::OUR_NOTICE,
    json::{self, Object},
};

/// What one message became.
#[derive(Default)]
pub(crate) struct Translated {
    pub messages: Vec<Message>,
    /// Whether a block had to become text.
    pub lossy: bool,
}

pub(crate) fn role_name(role: Role) -> &'static str {
    if role == Role::Assistant { "assistant" } else { "user" }
}

/// Whether a Responses result of this kind takes any text as its output.
pub(crate) fn holds_text(kind: &str) -> bool {
    matches!(kind, "function_call_output" | "custom_tool_call_output")
}

pub(crate) fn picture_left_out() -> String {
    format!("{OUR_NOTICE}image left out]")
}

/// `message` in `format`. A system message keeps its role where it is `leading` or the format allows a late one.
pub(crate) fn translate(message: &Message, format: Format, leading: bool) -> Translated {
    let layout = Layout::of(message);
    let role = match message.role() {
        Role::System if leading || format == Format::Responses => {
            let developer = layout.as_ref().is_some_and(|layout| layout.fields.word("role") == "developer");
            if developer && format == Format::Responses { "developer" } else { "system" }
        }
        role => role_name(role),
    };
    let mut writer =
        Writer { source: message, format, role, blocks: vec![], calls: vec![], out: Translated::default() };
    for (at, item) in message.items().iter().enumerate().filter(|(_, item)| !is_blank(item)) {
        let blocks = || layout.as_ref().map(|layout| blocks_behind(layout, at, item)).unwrap_or_default();
        match item {
            Item::Text(text) => writer.text(&text.text),
            Item::Image(_) => writer.picture(blocks().iter().find_map(Picture::of)),
            Item::Call(call) => writer.call(call),
            Item::Result(result) if result.images.is_empty() => writer.result(result, Vec::new()),
            Item::Result(result) => writer.result(result, blocks().iter().filter_map(Picture::of).collect()),
            Item::Opaque(opaque) => writer.opaque(opaque, blocks().first().and_then(Pdf::of)),
            _ => {}
        }
    }
    writer.flush();
    writer.out
}

/// An item's own block, or for a result the blocks in it.
fn blocks_behind<'a>(layout: &'a Layout<'_>, at: usize, item: &Item) -> Vec<Object<'a>> {
    let content = match (&layout.parts[at], item) {
        (Part::Block(block), Item::Result(_)) => block.get("content"),
        (Part::Block(block), _) => return vec![block.clone()],
        _ => layout.fields.get(layout.output_key()),
    };
    content.and_then(block::result_blocks).unwrap_or_default()
}

/// A message that is one result, with the JSON of its content.
pub(crate) fn result_message(format: Format, call_id: &str, content: String, is_error: bool) -> Object<'static> {
    match format {
        Format::Anthropic => super::message(format, "user", &[result_block(call_id, content, is_error)]),
        Format::Responses => {
            Object::of_kind("function_call_output").with_text("call_id", call_id).with("output", content)
        }
        _ => Object::default().with_text("role", "tool").with_text("tool_call_id", call_id).with("content", content),
    }
}

fn result_block(call_id: &str, content: String, is_error: bool) -> Object<'static> {
    // Anthropic refuses an error that says nothing.
    let is_error = is_error && !matches!(&*content, "\"\"" | "[]");
    let block = Object::of_kind("tool_result").with_text("tool_use_id", call_id).with("content", content);
    if is_error { block.with("is_error", "true") } else { block }
}

struct Writer<'a> {
    source: &'a Message,
    format: Format,
    role: &'static str,
    blocks: Vec<Object<'static>>,
    calls: Vec<Object<'static>>,
    out: Translated,
}

impl Writer<'_> {
    fn text(&mut self, text: &str) {
        self.blocks.push(block::text(self.format, self.source.role(), text));
    }

    fn picture(&mut self, picture: Option<Picture>) {
        self.attach(picture.and_then(|picture| picture.block(self.format)), &picture_left_out());
    }

    fn opaque(&mut self, opaque: &Opaque, pdf: Option<Pdf>) {
        self.attach(pdf.and_then(|pdf| pdf.block(self.format)), &describe(opaque));
    }

    /// Only the user can attach a file.
    fn attach(&mut self, block: Option<Object<'static>>, otherwise: &str) {
        match block.filter(|_| self.role == "user") {
            Some(block) => self.blocks.push(block),
            None => {
                self.out.lossy = true;
                self.text(otherwise);
            }
        }
    }

    fn call(&mut self, call: &Call) {
        let arguments = block::arguments_json(call);

        let named = |fields: Object<'static>| fields.with_text("name", &call.name);
        match self.format {
            Format::Anthropic => {
                let block = named(Object::of_kind("tool_use").with_text("id", &call.id));
                self.blocks.push(block.with("input", json::compact(&arguments)));
            }
            Format::Responses => {
                self.flush();
                let item = named(Object::of_kind("function_call").with_text("call_id", &call.id));
                self.push(&item.with_text("arguments", &arguments));
            }
            _ => {
                let function = named(Object::default()).with_text("arguments", &arguments);
                let call = Object::default().with_text("id", &call.id).with_text("type", "function");
                self.calls.push(call.with("function", function.json()));
            }
        }
    }

    fn result(&mut self, result: &ToolResult, pictures: Vec<Picture>) {
        let format = self.format;
        let pictures: Vec<_> = pictures.iter().filter_map(|picture| picture.block(format)).collect();
        let mut text = result.text.clone();
        if pictures.len() < result.images.len() {
            self.out.lossy = true;
            text = format!("{text}\n{}", picture_left_out());
        }
        let mut content = json::quote(&text);
        if format == Format::Chat && !pictures.is_empty() {
            // A tool message takes text alone, so its pictures follow in a user message.
            self.text(&format!("{OUR_NOTICE}images from the tool result above]"));
            self.blocks.extend(pictures);
        } else if !pictures.is_empty() {
            let words = (!text.trim().is_empty()).then(|| block::text(format, Role::Tool, &text));
            content = json::list_of(&words.into_iter().chain(pictures).collect::<Vec<_>>());
        }
        self.push(&result_message(format, &result.call_id, content, result.is_error));
    }

    fn flush(&mut self) {
        if self.blocks.is_empty() && self.calls.is_empty() {
            return;
        }
        let mut fields = super::message(self.format, self.role, &std::mem::take(&mut self.blocks));
        if !self.calls.is_empty() {
            fields.set("tool_calls", json::list_of(&std::mem::take(&mut self.calls)));
        }
        self.push(&fields);
    }

    fn push(&mut self, fields: &Object<'_>) {
        let mut provenance = self.source.provenance().clone();
        provenance.injected |= self.source.role() == Role::System;
        self.out.messages.push(super::build(self.format, fields).with_provenance(provenance));
    }
}
