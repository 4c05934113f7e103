//! Mends what is wrong within one message: blank or misplaced blocks, and broken calls.

use throughline_core::{Format, Item, RepairKind, Role};

use super::{Layout, Part, Picture, block, translate};
use crate::{
    api,
    json::{self, Object},
};

pub(crate) type Mend = (RepairKind, &'static str);
const BLANK: Mend = (RepairKind::Blank, "left out a blank block");
const MISPLACED: Mend = (RepairKind::Block, "rewrote a block that cannot stand here");
const ARGUMENTS: Mend = (RepairKind::Arguments, "rewrote arguments as a JSON object");
const UNNAMED: Mend = (RepairKind::Block, "named a call that names no tool");

/// Mends the parts behind `items` and says what it did. A conversion writes all but the calls anew.
pub(crate) fn mend(layout: &mut Layout<'_>, items: &[Item], calls_only: bool) -> Vec<Mend> {
    let format = layout.format;
    let role = layout.role;
    let api = layout.api();
    let blank_is_fine =
        api.rules().takes_blank_string && layout.fields.get("content").is_some_and(|json| json.starts_with('"'));
    let mut mends = Vec::new();
    let mut items = items.iter();
    let fields = &mut layout.fields;
    layout.parts.retain_mut(|part| {
        match (part, items.next()) {
            (part, Some(Item::Call(call))) => {
                if api.mend_arguments(part, fields, call) {
                    mends.push(ARGUMENTS);
                }
                if call.name.is_empty() {
                    api.set_call_name(part, fields, "unnamed");
                    mends.push(UNNAMED);
                }
            }
            _ if calls_only => {}
            (Part::Block(_), Some(item)) if super::is_refused_as_blank(format, role, item) && !blank_is_fine => {
                mends.push(BLANK);
                return false;
            }
            (Part::Block(block), Some(Item::Result(_))) => mends.extend(mend_result(format, block)),
            (Part::Whole, Some(Item::Result(_))) => mends.extend(mend_result(format, fields)),
            (Part::Block(block), Some(_)) => mends.extend(mend_block(format, role, block)),
            _ => {}
        }
        true
    });
    mends.dedup();
    mends
}

/// Respells a block of another format, and puts text for one that has no spelling here.
fn mend_block(format: Format, role: Role, block: &mut Object<'_>) -> Option<Mend> {
    let picture = Picture::of(block);
    if !block::is_misplaced(format, role, &block.kind()) && !picture.as_ref().is_some_and(Picture::is_damaged) {
        return None;
    }
    let respelled = picture.and_then(|picture| picture.block(format));
    *block = respelled.filter(|block| !block::is_misplaced(format, role, &block.kind())).unwrap_or_else(|| {
        let text = match block::item(Role::System, block) {
            Item::Text(text) => text.text,
            Item::Opaque(opaque) => super::describe(&opaque),
            _ => translate::picture_left_out(),
        };
        block::text(format, role, &text)
    });
    Some(MISPLACED)
}

fn mend_result(format: Format, result: &mut Object<'_>) -> Option<Mend> {
    let api = api::of(format);
    if !api.holds_text(result) {
        return None;
    }
    let is_sound = api.has_sound_result(result);
    let content = api.result_content(result);
    let content = content.as_deref();
    let is_taken_as_it_is =
        |content: Option<&str>| content.map_or(api.rules().takes_result_without_content, |json| json.starts_with('"'));
    let mut mend = MISPLACED;
    let mended = match content.and_then(json::objects) {
        Some(mut blocks) => {
            let count = blocks.len();

            blocks.retain(|block| api.rules().takes_blank_in_result || !block::is_blank(block));
            if blocks.iter_mut().filter_map(|block| mend_block(format, Role::Tool, block)).count() == 0 && is_sound {
                mend = (blocks.len() < count).then_some(BLANK)?;
            }
            json::list_of(&blocks)
        }
        None if is_sound && is_taken_as_it_is(content) => return None,
        None => json::quote(&block::plain_text(content)),
    };
    if mended == "[]" {
        // Anthropic refuses an error that says nothing.
        result.remove("is_error");
    }
    api.set_result_content(result, mended);
    Some(mend)
}
