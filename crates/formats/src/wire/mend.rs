//! Mends what is wrong within one message: blank or misplaced blocks, and broken calls.

use throughline_core::{Call, Format, Item, RepairKind, Role};

use super::{Layout, Part, Picture, block, translate};
use crate::json::{self, Object};

pub(crate) type Mend = (RepairKind, &'static str);
const BLANK: Mend = (RepairKind::Blank, "left out a blank block");
const MISPLACED: Mend = (RepairKind::Block, "rewrote a block that cannot stand here");
const ARGUMENTS: Mend = (RepairKind::Arguments, "rewrote arguments as a JSON object");

/// Mends the parts behind `items` and says what it did. A conversion writes all but the calls anew.
pub(crate) fn mend(layout: &mut Layout<'_>, items: &[Item], calls_only: bool) -> Vec<Mend> {
    let (format, role) = (layout.format, layout.role);
    // Chat takes blank string content beside calls or reasoning.
    let blank_is_fine =
        format == Format::Chat && layout.fields.get("content").is_some_and(|json| json.starts_with('"'));
    let (mut mends, mut items, output_key) = (Vec::new(), items.iter(), layout.output_key());
    let fields = &mut layout.fields;
    layout.parts.retain_mut(|part| {
        match (part, items.next()) {
            (part, Some(Item::Call(call))) => {
                mends.extend(mend_arguments(part, fields, call));
                mends.extend(call.name.is_empty().then(|| give_name(part, fields)));
            }
            _ if calls_only => {}
            (Part::Block(_), Some(item)) if super::is_blank(item) && !blank_is_fine => {
                mends.push(BLANK);
                return false;
            }
            (Part::Block(block), Some(Item::Result(_))) => mends.extend(mend_result(format, block, "content")),
            (Part::Whole, Some(Item::Result(_))) => mends.extend(mend_result(format, fields, output_key)),
            (Part::Block(block), Some(_)) => mends.extend(mend_block(format, role, block)),
            _ => {}
        }
        true
    });
    mends.dedup();
    mends
}

fn mend_arguments<'a>(part: &mut Part<'a>, fields: &mut Object<'a>, call: &Call) -> Option<Mend> {
    let is_valid = |tool: &Object<'_>| {
        tool.get("arguments").is_some_and(|json| json.starts_with('"')) && Object::parse(&call.arguments).is_some()
    };
    let arguments = || json::quote(&block::arguments_json(call));
    match part {
        Part::Block(block) if !block.get("input").is_some_and(|json| json.starts_with('{')) => {
            block.set("input", json::compact(&block::arguments_json(call)));
        }
        Part::ToolCall(tool) if !tool.has("custom") && !is_valid(&tool.object("function")) => {
            let function = tool.object("function").with("arguments", arguments()).json();
            tool.set("function", function);
        }
        Part::Whole if fields.kind() == "function_call" && !is_valid(fields) => fields.set("arguments", arguments()),
        _ => return None,
    }
    Some(ARGUMENTS)
}

fn give_name<'a>(part: &mut Part<'a>, fields: &mut Object<'a>) -> Mend {
    const NAME: &str = "\"unnamed\"";
    match part {
        Part::Block(block) => block.set("name", NAME),
        Part::ToolCall(call) => {
            let key = if call.has("custom") { "custom" } else { "function" };
            call.set(key, call.object(key).with("name", NAME).json());
        }
        _ => fields.set("name", NAME),
    }
    (RepairKind::Block, "named a call that names no tool")
}

/// Respells a block of another format, and puts text for one that has no spelling here.
fn mend_block(format: Format, role: Role, block: &mut Object<'_>) -> Option<Mend> {
    let picture = Picture::of(block);
    if !block::is_misplaced(format, role, &block.kind()) && !picture.as_ref().is_some_and(Picture::is_damaged) {
        return None;
    }
    let respelled = picture.and_then(|picture| picture.block(format));
    *block = respelled.filter(|block| !block::is_misplaced(format, role, &block.kind())).unwrap_or_else(|| {
        let text = match block::item(format, Role::System, block) {
            Item::Text(text) => text.text,
            Item::Opaque(opaque) => super::describe(&opaque),
            _ => translate::picture_left_out(),
        };
        block::text(format, role, &text)
    });
    Some(MISPLACED)
}

fn mend_result<'a>(format: Format, result: &mut Object<'a>, key: &'a str) -> Option<Mend> {
    if format == Format::Responses && !translate::holds_text(&result.kind()) {
        return None;
    }
    let content = result.get(key);
    let mut mend = MISPLACED;
    let mended = match content.and_then(json::objects) {
        Some(mut blocks) => {
            let count = blocks.len();

            blocks.retain(|block| format != Format::Anthropic || !block::is_blank(block));
            if blocks.iter_mut().filter_map(|block| mend_block(format, Role::Tool, block)).count() == 0 {
                mend = (blocks.len() < count).then_some(BLANK)?;
            }
            json::list_of(&blocks)
        }
        None if content.map_or(format == Format::Anthropic, |json| json.starts_with('"')) => return None,
        None => json::quote(&block::plain_text(content)),
    };
    if mended == "[]" {
        // Anthropic refuses an error that says nothing.
        result.remove("is_error");
    }
    result.set(key, mended);
    Some(mend)
}
