//! Changes to one message that keep the rest of its JSON.

use throughline_core::{Edit, Item, Message, Role};

use super::{Layout, Part, block, translate};
use crate::json::{self, Object};

pub(crate) fn edit(message: &Message, edits: &[Edit]) -> Option<Message> {
    let Some(mut layout) = Layout::of(message).filter(|_| !edits.is_empty()) else {
        return (!message.items().is_empty() || super::has_settings(message)).then(|| message.clone());
    };
    let mut removed = vec![false; layout.parts.len()];
    for edit in edits {
        match edit {
            Edit::Replace { item, text } if *item < removed.len() => {
                replace(&mut layout, *item, &message.items()[*item], text)
            }
            Edit::Remove { item } if *item < removed.len() => removed[*item] = true,
            _ => {}
        }
    }
    let mut removed = removed.into_iter();
    layout.parts.retain(|_| removed.next() == Some(false));
    for edit in edits {
        if let Edit::Append(text) = edit {
            append(&mut layout, message, text);
        }
    }
    layout.close(message)
}

/// The message without the items that `unwanted` picks.
pub(crate) fn without(message: &Message, unwanted: impl Fn(usize, &Item) -> bool) -> Option<Message> {
    let picked = message.items().iter().enumerate().filter(|(at, item)| unwanted(*at, item));
    edit(message, &picked.map(|(item, _)| Edit::Remove { item }).collect::<Vec<_>>())
}

/// One user message with the blocks of both, and the other fields of the second, such as its speaker's name.
pub(crate) fn join(first: &Message, second: &Message) -> Option<Message> {
    let is_joinable = |layout: &Layout<'_>| layout.role == Role::User && layout.blocks().count() == layout.parts.len();
    let before = Layout::of(first).filter(is_joinable)?;
    let mut joined = Layout::of(second).filter(|layout| is_joinable(layout) && layout.format == before.format)?;
    joined.parts.splice(..0, before.parts);
    joined.put_results_first();
    joined.close(first)
}

/// The message with its own fields changed.
pub(crate) fn with_fields<'a>(message: &'a Message, change: impl FnOnce(&mut Object<'a>)) -> Message {
    let Some(mut fields) = Object::parse(message.raw()) else { return message.clone() };
    change(&mut fields);
    super::parse(message.format(), &fields.json()).map_or_else(|_| message.clone(), |new| super::succeed(message, new))
}

/// The message with new ids for the calls and results at these indexes.
pub(crate) fn with_ids(message: &Message, ids: &[(usize, String)]) -> Option<Message> {
    let mut layout = Layout::of(message)?;
    for (item, id) in ids {
        layout.api().set_call_id(&mut layout, *item, id);
    }
    layout.close(message)
}

fn replace(layout: &mut Layout<'_>, at: usize, item: &Item, text: &str) {
    let format = layout.format;
    let role = layout.role;
    let api = layout.api();
    let mut plain = block::text(format, role, text);
    match (&mut layout.parts[at], item) {
        (_, Item::Call(_) | Item::Reasoning(_)) => {}
        (Part::Block(block), Item::Result(_)) => api.set_result_content(block, json::quote(text)),
        (Part::Block(block), Item::Text(_)) if block.has("text") => {
            // These point into the old text.
            block.take(|key| matches!(key, "citations" | "annotations" | "logprobs"));
            block.set("text", json::quote(text));
        }
        (Part::Block(block), _) => {
            if let Some(marker) = block.get("cache_control") {
                plain.set("cache_control", marker.to_owned());
            }
            *block = plain;
        }
        (Part::Whole, Item::Result(result)) => set_output(layout, &result.call_id, json::quote(text)),
        (Part::Whole, _) => {
            layout.fields = super::message(format, translate::role_name(role), &[]);
            layout.parts[at] = Part::Block(plain);
        }
        (part, _) => *part = Part::Block(plain),
    }
}

/// A result of a kind that holds no text becomes a function's; adapting then turns its call to match.
fn set_output(layout: &mut Layout<'_>, call_id: &str, output: String) {
    let api = layout.api();
    if api.holds_text(&layout.fields) {
        api.set_result_content(&mut layout.fields, output);
    } else {
        layout.fields = api.result(call_id, output, false);
    }
}

fn append(layout: &mut Layout<'_>, old: &Message, text: &str) {
    let format = layout.format;
    let role = layout.role;
    let added = block::text(format, role, text);
    match (&layout.parts[..], old.results().next()) {
        ([Part::Whole], Some(result)) => {
            let output = layout.fields.get(layout.api().output_key());
            let typed = |blocks: &Vec<Object<'_>>| blocks.iter().all(|block| block.has("type"));
            let output = match output.and_then(json::objects).filter(typed) {
                Some(blocks) => json::list_of(&[blocks, vec![added]].concat()),
                None => {
                    json::quote(&format!("{}\n{text}", output.and_then(json::text).unwrap_or((&result.text).into())))
                }
            };
            set_output(layout, &result.call_id, output);
        }
        // A call, reasoning or opaque item that is a whole message has no place for text.
        ([Part::Whole], None) => {}
        ([], _) if !old.items().is_empty() && (role == Role::Tool || !layout.fields.has("role")) => {
            layout.fields = super::message(format, translate::role_name(role), &[]);
            layout.parts.push(Part::Block(added));
        }
        _ => layout.parts.push(Part::Block(added)),
    }
}
