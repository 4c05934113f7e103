//! Taking pictures and documents out of a message, and giving them back in a tool's answer.

use serde_json::Value;
use throughline_core::{Attachment, AttachmentContent, Format, Item, Message, O200k, Role, TokenCounter};

use super::{Layout, Part, Pdf, Picture, block};
use crate::{
    api,
    client::ToolAnswer,
    injected::OUR_NOTICE,
    json::{self, Object},
};

const DOCUMENTS: &[&str] = &["document", "file", "input_file", "inlineData", "fileData"];
const TOKENS_PER_PAGE: usize = 2_000;

pub(crate) fn of(message: &Message) -> Vec<Attachment> {
    let Some(layout) = Layout::of(message) else { return Vec::new() };
    let mut found = Vec::new();
    for (item, part) in message.items().iter().zip(&layout.parts) {
        let json = if let Part::Block(block) = part { block } else { &layout.fields };
        if matches!(item, Item::Result(_)) {
            let content = layout.api().result_content(json).unwrap_or_default();
            let blocks = block::result_blocks(&content).unwrap_or_default();
            found.extend(blocks.iter().filter_map(|block| in_block(block, layout.format)));
        } else {
            found.extend(in_block(json, layout.format));
        }
    }
    found
}

fn in_block(block: &Object<'_>, format: Format) -> Option<Attachment> {
    let mut own = block.clone();
    own.take(|key| matches!(key, "cache_control" | "prompt_cache_breakpoint"));
    let own = own.json();
    // A scrubber wrote over its bytes.
    if own.contains(throughline_hosts::log::SCRUBBED) {
        return None;
    }
    if let Some(picture) = Picture::of(block).or_else(|| generated(block)) {
        let tokens = O200k.image(&picture.item());
        // A new block is valid wherever a picture is, which a screenshot's own is not.
        let Some(portable) = picture.block(format) else {
            return Some(Attachment::new(AttachmentContent::InBlock {}, tokens, format, own));
        };
        let content = match picture {
            Picture::Inline { media_type, base64 } => AttachmentContent::Bytes { media_type, data: base64 },
            Picture::Url(url) | Picture::File(url) => AttachmentContent::Url { url },
        };
        return Some(Attachment::new(content, tokens, format, portable.json()));
    }
    if let Some(pdf) = Pdf::of(block) {
        let tokens = pdf.pages() * TOKENS_PER_PAGE;
        let content = AttachmentContent::Bytes { media_type: Pdf::MEDIA_TYPE.into(), data: pdf.base64 };
        let mut attachment = Attachment::new(content, tokens, format, own);
        attachment.name = pdf.name;
        return Some(attachment);
    }
    // A document of plain text is read as text.
    let is_text = matches!(&*block.object("source").kind(), "text" | "content");
    let is_document = DOCUMENTS.contains(&&*block.kind()) && !is_text;
    is_document.then(|| Attachment::new(AttachmentContent::InBlock {}, TOKENS_PER_PAGE, format, own))
}

/// The picture that OpenAI's own tool drew.
fn generated(item: &Object<'_>) -> Option<Picture> {
    if item.kind() != "image_generation_call" {
        return None;
    }
    let media_type = format!("image/{}", item.text("output_format").unwrap_or("png".into()));
    Some(Picture::Inline { media_type, base64: item.name("result")? })
}

fn block_for(attachment: &Attachment, format: Format) -> Object<'static> {
    let block = match attachment.content.clone() {
        _ if attachment.format == format => Object::parse(&attachment.block).map(Object::into_owned),
        AttachmentContent::Bytes { media_type, data } if media_type == Pdf::MEDIA_TYPE => {
            Pdf { name: attachment.name.clone(), base64: data }.block(format)
        }
        AttachmentContent::Bytes { media_type, data } => Picture::Inline { media_type, base64: data }.block(format),
        AttachmentContent::Url { url } => Picture::Url(url).block(format),
        _ => None,
    };
    block.unwrap_or_else(|| block::text(format, Role::User, &format!("{OUR_NOTICE}file left out]")))
}

/// An answer's content, for an API that takes pictures in a result.
pub(crate) fn content(answer: &ToolAnswer, format: Format) -> Value {
    if answer.attachments.is_empty() {
        return answer.text.as_str().into();
    }
    let mut blocks = vec![block::text(format, Role::Tool, &answer.text)];
    blocks.extend(answer.attachments.iter().map(|attachment| block_for(attachment, format)));
    serde_json::from_str(&json::list_of(&blocks)).unwrap_or_else(|_| answer.text.as_str().into())
}

/// For the other APIs, the user's message in which they follow the results.
pub(crate) fn after(answers: &[ToolAnswer], format: Format) -> Option<Message> {
    let attachments = answers.iter().flat_map(|answer| &answer.attachments);
    let mut blocks: Vec<_> = attachments.map(|attachment| block_for(attachment, format)).collect();
    if blocks.is_empty() || api::of(format).rules().takes_pictures_in_result {
        return None;
    }
    blocks.insert(0, block::text(format, Role::User, &format!("{OUR_NOTICE}attached to the tool result above]")));
    Some(super::build(format, &super::message(format, "user", &blocks)))
}
