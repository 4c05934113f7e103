//! Puts instructions and messages into a request or a bare list.

use throughline_core::{Error, ErrorKind, Format, Message, Result, Role, Transcript};

use crate::{
    api::{self, Outgoing},
    json::{self, Object},
    request::{PLAIN_INPUT, list_key},
    wire::{self, Layout, translate::translate},
};

pub(crate) fn write(source: &Transcript, messages: &[Message], to: Option<Format>) -> Result<String> {
    let format = to.unwrap_or(source.format);
    if let Some(other) = messages.iter().map(Message::format).find(|other| *other != format) {
        return Err(Error::usage(format!("cannot write a message of {other} as {format}; adapt the list first")));
    }
    let envelope = source.envelope.as_deref().filter(|_| to.is_none());
    let not_an_object = || Error::new(ErrorKind::Input, "the request's envelope is not a JSON object");
    let envelope = envelope.map(|json| Object::parse(json).ok_or_else(not_an_object)).transpose()?;
    let instructions = instructions(source, format);
    let mut outgoing =
        Outgoing { source, is_converted: to.is_some(), envelope, instructions, messages: messages.to_vec() };
    api::of(format).finish(&mut outgoing);

    let Outgoing { envelope: request, instructions, messages, .. } = outgoing;
    let list = json::list(instructions.iter().chain(&messages).map(Message::raw));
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
