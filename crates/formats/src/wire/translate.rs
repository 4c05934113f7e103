//! One message in another format. It is built from the items alone, so nothing that the target does not know passes.

use throughline_core::{Call, Format, Item, Message, Opaque, Role, ToolResult};

use super::{Layout, Part, Picture, block, describe, is_blank, pdf::Pdf};
use crate::{
    api::{self, WrittenCall},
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

pub(crate) fn picture_left_out() -> String {
    format!("{OUR_NOTICE}image left out]")
}

/// `message` in `format`. A system message keeps its role where it is `leading` or the format allows a late one.
pub(crate) fn translate(message: &Message, format: Format, leading: bool) -> Translated {
    let layout = Layout::of(message);
    let keeps_system_turns = api::of(format).rules().keeps_system_turns;
    let role = match message.role() {
        Role::System if leading || keeps_system_turns => {
            let developer = layout.as_ref().is_some_and(|layout| layout.fields.word("role") == "developer");
            if developer && keeps_system_turns { "developer" } else { "system" }
        }
        role => role_name(role),
    };
    let mut writer = Writer { source: message, format, role, parts: Vec::new(), out: Translated::default() };
    for (at, item) in message.items().iter().enumerate().filter(|(_, item)| !is_blank(item)) {
        let own_block = match layout.as_ref().map(|layout| &layout.parts[at]) {
            Some(Part::Block(block)) => Some(block),
            _ => None,
        };
        let pictures = || layout.as_ref().map(|layout| pictures_in(layout, at)).unwrap_or_default();
        match item {
            Item::Text(text) => writer.text(&text.text),
            Item::Image(_) => writer.picture(own_block.and_then(Picture::of)),
            Item::Call(call) => writer.call(call),
            Item::Result(result) if result.images.is_empty() => writer.result(result, Vec::new()),
            Item::Result(result) => writer.result(result, pictures()),
            Item::Opaque(opaque) => writer.opaque(opaque, own_block.and_then(Pdf::of)),
            _ => {}
        }
    }
    writer.flush();
    writer.out
}

/// The pictures in a result's content.
fn pictures_in(layout: &Layout<'_>, at: usize) -> Vec<Picture> {
    let result = if let Part::Block(block) = &layout.parts[at] { block } else { &layout.fields };
    let content = layout.api().result_content(result).unwrap_or_default();
    block::result_blocks(&content).unwrap_or_default().iter().filter_map(Picture::of).collect()
}

struct Writer<'a> {
    source: &'a Message,
    format: Format,
    role: &'static str,
    /// Those of the message that is being written.
    parts: Vec<Part<'static>>,
    out: Translated,
}

impl Writer<'_> {
    fn text(&mut self, text: &str) {
        self.parts.push(Part::Block(block::text(self.format, self.source.role(), text)));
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
            Some(block) => self.parts.push(Part::Block(block)),
            None => {
                self.out.lossy = true;
                self.text(otherwise);
            }
        }
    }

    fn call(&mut self, call: &Call) {
        match api::of(self.format).call(call, &block::arguments_json(call)) {
            WrittenCall::InReply(part) => self.parts.push(part),
            WrittenCall::AsMessage(fields) => {
                self.flush();
                self.push(&fields);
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
        if !api::of(format).rules().takes_pictures_in_result && !pictures.is_empty() {
            // They follow in a user message.
            self.text(&format!("{OUR_NOTICE}images from the tool result above]"));
            self.parts.extend(pictures.into_iter().map(Part::Block));
        } else if !pictures.is_empty() {
            let words = (!text.trim().is_empty()).then(|| block::text(format, Role::Tool, &text));
            content = json::list_of(&words.into_iter().chain(pictures).collect::<Vec<_>>());
        }
        self.push(&api::of(format).result(&result.call_id, content, result.is_error()));
    }

    fn flush(&mut self) {
        let parts = std::mem::take(&mut self.parts);
        if !parts.is_empty() {
            self.push(&api::of(self.format).message(self.role, &parts));
        }
    }

    fn push(&mut self, fields: &Object<'_>) {
        let mut provenance = self.source.provenance().clone();
        provenance.injected |= self.source.role() == Role::System;
        self.out.messages.push(super::build(self.format, fields).with_provenance(provenance));
    }
}
