//! Histories of a given size, as lists and as logs.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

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
        self.pieces(tokens).next().unwrap_or_default()
    }

    /// Such runs of rounds, one after another without end.
    pub fn pieces(&self, tokens: usize) -> impl Iterator<Item = Vec<Message>> {
        let mut messages = self.messages.iter().cycle().peekable();
        std::iter::repeat_with(move || {
            let mut piece = Vec::new();
            let mut taken = 0;
            while let Some(message) = messages.next_if(|next| taken < tokens || next.role() == Role::Tool) {
                taken += O200k.message(message);
                piece.push(message.clone());
            }
            piece
        })
    }
}

pub fn as_list(messages: &[Message]) -> String {
    format!("[{}]", messages.iter().map(Message::raw).collect::<Vec<_>>().join(","))
}

/// A Claude Code log with nothing but the messages, so that it is smaller than a real one of as many tokens.
pub fn as_log(session: &str, messages: &[Message]) -> Result<String> {
    records(session, 0, &adapted(messages, Format::Anthropic))
}

fn records(session: &str, first: usize, messages: &[Message]) -> Result<String> {
    let record = |(at, message): (usize, &Message)| Ok(record(session, at, &serde_json::from_str(message.raw())?));
    (first..).zip(messages).map(record).map(|record: Result<Value>| Ok(format!("{}\n", record?))).collect()
}

fn record(session: &str, at: usize, message: &Value) -> Value {
    let parent = at.checked_sub(1).map(|parent| format!("{session}-{parent}"));
    let id = format!("{session}-{at}");
    json!({"type": message["role"], "uuid": id, "parentUuid": parent, "sessionId": session, "message": message})
}

/// Such a log on disk, which goes on growing.
pub struct GrowingLog {
    pub path: PathBuf,
    pub session: &'static str,
    /// How many messages it has.
    pub messages: usize,
    file: File,
}

impl GrowingLog {
    pub fn create(path: PathBuf, session: &'static str) -> Result<Self> {
        Ok(Self { file: File::create(&path)?, path, session, messages: 0 })
    }

    /// Takes messages in Anthropic's format.
    pub fn append(&mut self, messages: &[Message]) -> Result<()> {
        self.file.write_all(records(self.session, self.messages, messages)?.as_bytes())?;
        self.messages += messages.len();
        Ok(())
    }

    /// Adds a call and its result.
    pub fn add_round(&mut self) -> Result<()> {
        let id = format!("bench_{}", self.messages);
        let output: String = (0..40).map(|line| format!("compiled unit {line} of {id}\n")).collect();
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("make {id}")}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
        for message in [json!({"role": "assistant", "content": [call]}), json!({"role": "user", "content": [result]})] {
            writeln!(self.file, "{}", record(self.session, self.messages, &message))?;
            self.messages += 1;
        }
        Ok(())
    }

    /// Adds the record with which the host marks a compaction of its own.
    pub fn add_compaction(&mut self) -> Result<()> {
        let boundary = json!({"type": "system", "subtype": "compact_boundary", "sessionId": self.session});
        Ok(writeln!(self.file, "{boundary}")?)
    }
}
