//! Histories of a given size, as lists and as logs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use throughline_core::{Format, Message, O200k, Role, TokenCounter};

use crate::eval::{
    generate::{Genre, generate},
    subject::{Log, adapted, chained},
};

/// Chat Completions messages to draw from, in a circle.
pub struct Source {
    messages: Vec<Message>,
    /// The corpus's own logs.
    pub logs: Option<PathBuf>,
}

impl Source {
    pub fn new(corpus: Option<&Path>) -> Result<Self> {
        let subjects = match corpus {
            Some(corpus) => Log::of_corpus(corpus)?.iter().map(Log::read).collect::<Result<_>>()?,
            None => (0..5).map(|seed| generate(Genre::Coding, 500_000, seed)).collect::<Vec<_>>(),
        };
        Ok(Self { messages: chained(&subjects), logs: corpus.map(|corpus| corpus.join("long")) })
    }

    pub fn name(&self) -> &'static str {
        if self.logs.is_some() { "Real" } else { "Generated" }
    }

    /// The first whole rounds that reach `tokens`.
    pub fn take(&self, tokens: usize) -> Vec<Message> {
        let mut taken = 0;
        let wanted = |message: &&Message| {
            let enough = taken >= tokens && message.role() != Role::Tool;
            taken += O200k.message(message);
            !enough
        };
        self.messages.iter().cycle().take_while(wanted).cloned().collect()
    }
}

pub fn as_list(messages: &[Message]) -> String {
    format!("[{}]", messages.iter().map(Message::raw).collect::<Vec<_>>().join(","))
}

/// A Claude Code log with nothing but the messages, so that it is smaller than a real one of as many tokens.
pub fn as_log(session: &str, messages: &[Message]) -> Result<String> {
    let record = |(at, message): (usize, &Message)| {
        let message: Value = serde_json::from_str(message.raw())?;
        let parent = at.checked_sub(1).map(|parent| format!("{session}-{parent}"));
        let kind = &message["role"];
        let id = format!("{session}-{at}");
        Ok(format!(
            "{}\n",
            json!({"type": kind, "uuid": id, "parentUuid": parent, "sessionId": session, "message": message})
        ))
    };
    adapted(messages, Format::Anthropic).iter().enumerate().map(record).collect()
}
