//! Keeps `cache_control` markers in force, and within the limit. They are Anthropic's, and gateways take them in Chat.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use throughline_core::{Format, Item, Message, Transcript};

use crate::{
    api::Outgoing,
    json::{self, Object},
    wire::{Layout, Part},
};

pub(crate) const MAX_MARKERS: usize = 4;
const KEY: &str = "cache_control";

fn may_be_marked(json: &str) -> bool {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(KEY));
    FINDER.find(json.as_bytes()).is_some()
}

/// The markers on an object and on the blocks in it, in order.
fn markers_in(object: &Object<'_>) -> Vec<String> {
    let of = |object: &Object<'_>| object.get(KEY).map(String::from);
    let nested =
        |block: &Object<'_>| block.objects("content").iter().filter_map(of).chain(of(block)).collect::<Vec<_>>();
    object.objects("content").iter().flat_map(nested).chain(of(object)).collect()
}

pub(crate) fn markers(message: &Message) -> Vec<String> {
    let fields = may_be_marked(message.raw()).then(|| Object::parse(message.raw())).flatten();
    fields.as_ref().map(markers_in).unwrap_or_default()
}

/// How many markers stand outside the list: on tools, on instructions, and with `envelope` on the request itself.
pub(crate) fn fixed_markers(source: &Transcript, envelope: bool) -> usize {
    let instructions: usize = source.preamble.instructions.iter().map(|message| markers(message).len()).sum();
    let request = source.envelope.as_deref().filter(|json| envelope && may_be_marked(json)).and_then(Object::parse);
    let count = |request: Object<'_>| {
        request.objects("tools").iter().chain([&request]).filter(|holder| holder.has(KEY)).count()
    };
    instructions + request.map_or(0, count)
}

/// Keeps the client's markers in force in a list of its own format, and any list within the limit.
pub(crate) fn keep_markers(outgoing: &mut Outgoing<'_>, format: Format) {
    let source = outgoing.source;
    let messages = std::mem::take(&mut outgoing.messages);
    outgoing.messages = if format == source.format {
        let room = MAX_MARKERS.saturating_sub(fixed_markers(source, outgoing.envelope.is_some()));
        settle(&source.messages, messages, room)
    } else {
        settle(&[], messages, MAX_MARKERS)
    };
}

/// The messages with a marker at the end if the client's was lost, one on a checkpoint, and no more than `room`.
fn settle(source: &[Message], mut messages: Vec<Message>, room: usize) -> Vec<Message> {
    let mut found: Vec<Vec<String>> = messages.iter().map(markers).collect();
    let newest = source.iter().rev().enumerate().find_map(|(back, message)| Some((back, markers(message).pop()?)));
    if let (Some((back, marker)), Some(last)) = (newest, messages.len().checked_sub(1)) {
        // The client's newest marker belongs as far from the end as it stood.
        let is_lost = found[last.saturating_sub(back)..].iter().all(Vec::is_empty);
        let is_checkpoint = messages[0].fingerprints() != source[0].fingerprints() && messages.len() < source.len();
        for (at, wanted) in [(last, is_lost), (0, is_checkpoint)] {
            if let Some(marked) = (wanted && found[at].is_empty()).then(|| mark(&messages[at], &marker)).flatten() {
                messages[at] = marked;
                found[at].push(marker.clone());
            }
        }
    }
    // The newest markers stay. A short-lived one may not stand before one that lasts an hour.
    let mut room = room;
    let mut hour_follows = false;
    for (message, found) in messages.iter_mut().zip(&found).rev() {
        let keeps = |marker: &&String| {
            let hour = marker.contains("\"1h\"");
            let keep = room > 0 && (hour || !hour_follows);
            room -= usize::from(keep);
            hour_follows = hour_follows || hour;
            keep
        };
        let surplus = found.len() - found.iter().rev().take_while(keeps).count();
        if surplus > 0 {
            *message = crate::wire::edit::with_fields(message, |fields| unmark(fields, &mut { surplus }, 2));
        }
    }
    messages
}

fn mark(message: &Message, marker: &str) -> Option<Message> {
    let mut layout = Layout::of(message)?;
    let takes_marker =
        |item: &Item| !matches!(item, Item::Reasoning(_) | Item::Opaque(_)) && !crate::wire::is_blank(item);
    match &mut layout.parts[message.items().iter().rposition(takes_marker)?] {
        Part::Block(block) => block.set(KEY, marker),
        _ => layout.fields.set(KEY, marker),
    }
    layout.close(message)
}

/// Takes off the first `surplus` markers, looking `levels` lists of blocks deep.
fn unmark(object: &mut Object<'_>, surplus: &mut usize, levels: usize) {
    if levels > 0 && object.get("content").is_some_and(may_be_marked) {
        let mut blocks = object.objects("content");
        blocks.iter_mut().for_each(|block| unmark(block, surplus, levels - 1));
        if !blocks.is_empty() {
            let content = json::list_of(&blocks);
            object.set("content", content);
        }
    }
    if *surplus > 0 && object.has(KEY) {
        object.remove(KEY);
        *surplus -= 1;
    }
}
