//! Mends what is wrong within a message: blank or misplaced blocks, broken arguments, a provider's own blocks.

use std::collections::{HashMap, HashSet};

use throughline_core::{Call, Edit, Format, Item, RepairKind, Role};

use super::{Adapter, Piece};
use crate::{
    json::{self, Object},
    wire::{self, Layout, Part, Picture, block, edit, translate},
};

type Mend = (RepairKind, &'static str);
const BLANK: Mend = (RepairKind::Blank, "left out a blank block");
const MISPLACED: Mend = (RepairKind::Block, "rewrote a block that cannot stand here");
const ARGUMENTS: Mend = (RepairKind::Arguments, "rewrote arguments as a JSON object");

impl Adapter {
    pub(super) fn mend_blocks(&mut self, piece: Piece) -> Option<Piece> {
        let message = piece.message();
        if message.items().iter().all(wire::is_blank) {
            self.repair(RepairKind::Blank, &piece, "left out an empty message");
            return None;
        }
        let Some(mut layout) = Layout::of(message) else { return Some(piece) };
        let (format, role) = (layout.format, layout.role);
        // Chat takes blank string content beside calls or reasoning.
        let blank_is_fine =
            format == Format::Chat && layout.fields.get("content").is_some_and(|json| json.starts_with('"'));
        let (mut mends, mut items, output_key) = (Vec::new(), message.items().iter(), layout.output_key());
        let fields = &mut layout.fields;
        layout.parts.retain_mut(|part| {
            match (part, items.next()) {
                (part, Some(Item::Call(call))) => {
                    mends.extend(mend_arguments(part, fields, call));
                    mends.extend(call.name.is_empty().then(|| give_name(part, fields)));
                }
                _ if piece.converted => {}
                (Part::Block(_), Some(item)) if wire::is_blank(item) && !blank_is_fine => {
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
        if mends.is_empty() {
            return Some(piece);
        }
        mends.dedup();
        mends.into_iter().for_each(|(kind, detail)| self.repair(kind, &piece, detail));
        layout.close(message).map(|mended| piece.rewritten(mended))
    }

    /// Turns into text a server tool's call or result that lacks the other, and a signed compaction that is not first.
    pub(super) fn mend_provider_blocks(&mut self, mut pieces: Vec<Piece>) -> Vec<Piece> {
        if self.format != Format::Anthropic {
            return pieces;
        }
        let (mut waiting, mut stray) = (HashMap::new(), HashSet::new());
        for (at, piece) in pieces.iter().enumerate() {
            // Only a turn that is paused, or waits for the client's tools, may leave a server's call open.
            if !piece.is_reply() && !piece.is_only_results() && !waiting.is_empty() {
                stray.extend(std::mem::take(&mut waiting).into_values());
            }
            let has_opaque = piece.message().items().iter().any(|item| matches!(item, Item::Opaque(_)));
            let Some(layout) = has_opaque.then(|| Layout::of(piece.message())).flatten() else { continue };
            for (item, block) in layout.blocks().enumerate() {
                let kind = block.kind();
                if kind.ends_with("_tool_use") {
                    stray.extend(waiting.insert(block.word("id").into_owned(), (at, item)));
                } else if (kind.ends_with("_tool_result") && waiting.remove(&*block.word("tool_use_id")).is_none())
                    || (kind == "compaction" && block.has("signature") && (at, item) != (0, 0))
                {
                    stray.insert((at, item));
                }
            }
        }
        for (at, piece) in pieces.iter_mut().enumerate().filter(|_| !stray.is_empty()) {
            let as_text = |(item, content): (usize, &Item)| match content {
                Item::Opaque(opaque) if stray.contains(&(at, item)) => {
                    Some(Edit::Replace { item, text: wire::describe(opaque) })
                }
                _ => None,
            };
            let edits: Vec<_> = piece.message().items().iter().enumerate().filter_map(as_text).collect();
            if let Some(mended) = edit::edit(piece.message(), &edits).filter(|_| !edits.is_empty()) {
                self.repair(RepairKind::Block, piece, "turned a provider's block that cannot stand here into text");
                *piece = piece.rewritten(mended);
            }
        }
        pieces
    }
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
            Item::Opaque(opaque) => wire::describe(&opaque),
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
            let is_blank = |block: &Object<'_>| block::words(block).is_some_and(|words| words.trim().is_empty());
            blocks.retain(|block| format != Format::Anthropic || !is_blank(block));
            if blocks.iter_mut().filter_map(|block| mend_block(format, Role::Tool, block)).count() == 0 {
                mend = (blocks.len() < count).then_some(BLANK)?;
            }
            json::list_of(&blocks)
        }
        None if content.map_or(format == Format::Anthropic, |json| json.starts_with('"')) => return None,
        None => json::quote(&block::result("", content).text),
    };
    if mended == "[]" {
        // Anthropic refuses an error that says nothing.
        result.remove("is_error");
    }
    result.set(key, mended);
    Some(mend)
}
