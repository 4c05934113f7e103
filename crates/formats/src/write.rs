//! Puts instructions and messages into a request or a bare list.

use throughline_core::{Error, ErrorKind, Format, Message, Result, Role, Transcript};

use crate::{
    adapt, cache,
    json::{self, Object},
    request::{PLAIN_INPUT, field_instruction, list_key},
    wire::{self, Layout, block, translate::translate},
};

pub(crate) fn write(source: &Transcript, messages: &[Message], to: Option<Format>) -> Result<String> {
    let format = to.unwrap_or(source.format);
    if let Some(other) = messages.iter().map(Message::format).find(|other| *other != format) {
        return Err(Error::usage(format!("cannot write a message of {other} as {format}; adapt the list first")));
    }
    let envelope = source.envelope.as_deref().filter(|_| to.is_none());
    let not_an_object = || Error::new(ErrorKind::Input, "the request's envelope is not a JSON object");
    let envelope = envelope.map(|json| Object::parse(json).ok_or_else(not_an_object)).transpose()?;
    let in_field = envelope.as_ref().is_some_and(|envelope| field_instruction(format, envelope).is_some());
    let mut leading = instructions(source, format);

    let mut messages = match format {
        _ if envelope.as_ref().is_some_and(|envelope| adapt::stores_nothing(format, envelope)) => {
            adapt::without_stored(messages)
        }
        Format::Responses => messages.to_vec(),
        _ if format != source.format => cache::settle(&[], messages.to_vec(), cache::MAX_MARKERS),
        _ => {
            let room = cache::MAX_MARKERS.saturating_sub(cache::fixed_markers(source, envelope.is_some()));
            cache::settle(&source.messages, messages.to_vec(), room)
        }
    };

    if format == source.format {
        cache::keep_breakpoint(&source.messages, &mut messages);
    }
    if to == Some(Format::Chat) {
        messages.iter_mut().for_each(suit_local_templates);
    }

    let mut request = envelope;
    if format == Format::Anthropic {
        let system: Vec<_> = leading.extract_if(.., |message| message.role() == Role::System).collect();
        if to.is_some() || system.len() > usize::from(in_field) {
            request.get_or_insert_default().set("system", system_field(&system));
        }
    } else if in_field && !leading.is_empty() {
        leading.remove(0);
    }
    let list = json::list(leading.iter().chain(&messages).map(Message::raw));
    Ok(match request {
        Some(request) if request.get(list_key(format)) == Some(PLAIN_INPUT) && messages == source.messages => {
            let layout = messages.first().and_then(Layout::of);
            let text = layout.as_ref().and_then(|layout| layout.fields.get("content"));
            request.with(list_key(format), text.map_or(list, String::from)).json()
        }
        Some(request) => request.with(list_key(format), list).json(),
        None => list,
    })
}

/// Nothing tells which server a converted list is for, and local templates refuse a late system message.
fn suit_local_templates(message: &mut Message) {
    if message.role() == Role::System && Object::parse(message.raw()).is_some_and(|it| it.word("role") == "system") {
        *message = adapt::as_users(message);
    }
}

/// The instructions that are printed, in `format`.
fn instructions(source: &Transcript, format: Format) -> Vec<Message> {
    let printed = source.preamble.instructions.iter().filter(|_| !source.preamble.unprinted);
    let mut leading = true;
    let in_format = |message: &Message| {
        leading &= message.role() == Role::System;
        if message.format() == format { vec![message.clone()] } else { translate(message, format, leading).messages }
    };
    let mut instructions: Vec<_> = printed.flat_map(in_format).collect();
    if format != source.format {
        // A provider's own summary may have been a reply, but here it opens the conversation.
        if let Some(at) = instructions.iter().position(|message| message.role() == Role::Assistant) {
            let reply = instructions[at].clone();
            let summary = reply.texts().next().map(|(text, _)| wire::user_text(format, text));
            instructions.splice(at..=at, summary.into_iter().chain(wire::edit::without(&reply, |item, _| item == 0)));
        }
    }
    instructions
}

fn system_field(system: &[Message]) -> String {
    let layouts: Vec<_> = system.iter().filter_map(Layout::of).collect();

    let blocks: Vec<_> =
        layouts.iter().flat_map(Layout::blocks).filter(|block| !block::is_blank(block)).cloned().collect();
    match &layouts[..] {
        _ if blocks.is_empty() => json::quote(""),
        [only] if only.parts.len() == blocks.len() => only.fields.get("content").unwrap_or("\"\"").into(),
        _ => json::list_of(&blocks),
    }
}
