//! Messages as agent frameworks save them. No provider takes these, so they are read as Chat Completions.
//!
//! - LangChain: `messages_to_dict`, `dumpd` or `model_dump`; a list, one a line, or under `messages` or `history`.
//! - Vercel AI SDK: Model messages or UI messages. Version 4's shapes are read too, though only version 7 is run in CI.
//!
//! They are read as Chat, with a note, and are never written back in the framework's own shape: for that, use the
//! Python or TypeScript package. Text, pictures, PDFs, reasoning, calls and results carry over, and unknown blocks are
//! carried along. A message's other fields, such as a result's `status` or `artifact`, are archived beside it if they
//! are under 4 KB. Signatures of reasoning and Vercel's approval records are left out.

mod draft;
mod langchain;
mod vercel;

use throughline_core::{Format, Message, Result, Transcript};

use crate::{input::Input, json::Object, recognise::unread, request, wire};

pub(crate) struct Framework {
    name: &'static str,
    /// Whether a message has a shape that only this framework gives it.
    claims: fn(&Object<'_>) -> bool,
    /// Whether a message has something that this framework's never have, and that reading it so would lose.
    rules_out: fn(&Object<'_>) -> bool,
    /// The Chat messages that one of its own stands for.
    read: fn(&Object<'_>) -> Result<Vec<Message>>,
}

const ALL: &[Framework] = &[
    Framework { name: "LangChain", claims: langchain::claims, rules_out: |_| false, read: langchain::read },
    Framework { name: "the Vercel AI SDK", claims: vercel::claims, rules_out: vercel::rules_out, read: vercel::read },
];

impl Framework {
    pub fn of(messages: &[Object<'_>]) -> Option<&'static Self> {
        ALL.iter().find(|framework| messages.iter().any(framework.claims) && !messages.iter().any(framework.rules_out))
    }

    /// `request` is what stands around the list.
    pub fn read(&self, input: Input<'_>, elements: &[&str], request: &Object<'_>) -> Result<Transcript> {
        let mut sources = Vec::new();
        let mut messages = Vec::new();
        for (at, raw) in elements.iter().enumerate() {
            let fields = Object::parse(raw).unwrap_or_default();
            let read = request::element(input, at, raw, || (self.read)(&fields))?;
            sources.push((*raw, messages.len()..messages.len() + read.len()));
            messages.extend(read);
        }
        unread::check_list(input, sources.into_iter().map(|(raw, made)| (raw, &messages[made])))?;

        if let Some(system) = ["system", "instructions"].iter().find_map(|key| request.name(key)) {
            let system = Object::default().with_text("role", "system").with_text("content", &system);
            messages.insert(0, wire::build(Format::Chat, &system));
        }
        let mut transcript = request::with_instructions(Format::Chat, messages);
        transcript.model = request.name("model");
        let others = request.fields().any(|(key, _)| !["messages", "system", "instructions"].contains(&key));
        let rest = if others { ", without the fields around them" } else { "" };
        transcript.notes.push(format!("the messages of {} were read as Chat Completions{rest}", self.name));
        Ok(transcript)
    }
}
