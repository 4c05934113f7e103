//! The pictures and files in an item.

use throughline_core::{Item, Role, effects::Media};

use crate::{
    json::Object,
    wire::{Layout, Pdf, block, opaque},
};

/// `json` is the item's block, or with `is_whole` the message itself.
pub(super) fn of(layout: &Layout<'_>, at: usize, item: &Item, json: &Object<'_>, is_whole: bool) -> Option<Media> {
    let pictures = match item {
        Item::Image(_) => 1,
        // The model's own blocks, and whole items such as a provider's summary, are valid only as they came.
        Item::Opaque(_) if layout.role != Role::Assistant && !is_whole => pages(json)?,
        Item::Result(result) => {
            let content = layout.api().result_content(json)?;
            let blocks = block::result_blocks(&content)?;
            let files = blocks.iter().filter_map(pages).reduce(|sum, pages| sum + pages);
            if result.images.is_empty() { files? } else { result.images.len() + files.unwrap_or(0) }
        }
        _ => return None,
    };
    Some(Media { item: at, pictures, bytes: json.fields().map(|(_, value)| value.len()).sum() })
}

/// The pages of a block that holds a file's bytes, which are none for a picture or a recording. `None` for other blocks.
fn pages(block: &Object<'_>) -> Option<usize> {
    match Pdf::of(block) {
        Some(pdf) => Some(pdf.pages()),
        None => holds_bytes(block).then_some(0),
    }
}

fn holds_bytes(block: &Object<'_>) -> bool {
    block.fields().any(|(key, value)| match key {
        "data" | "file_data" | "base64" if value.starts_with('"') => opaque::is_encoded(value),
        _ => value.starts_with('{') && Object::parse(value).is_some_and(|inner| holds_bytes(&inner)),
    })
}
