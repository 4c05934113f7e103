//! The histories under test, each read, converted and counted once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use throughline_core::{Codec, Entry, Format, Message, O200k, Provenance, Reference, TokenCounter, Transcript};
use throughline_formats::Formats;

use super::evidence::{Normal, Question};

/// One history, and its exam if it has one.
pub struct Subject {
    pub name: String,
    /// As it was read.
    pub transcript: Transcript,
    /// As valid Chat Completions messages, with their times and who injected them, but not the host's usage.
    pub chat: Vec<Message>,
    /// The tokens of each message of `chat`.
    pub sizes: Vec<usize>,
    /// The message of `transcript`, counted from 1, that each message of `chat` ends on.
    sources: Vec<Reference>,
    pub exam: Vec<Question>,
    /// The history up to some cuts, each with an exam on what the agent needs there.
    pub hand_overs: Vec<(Transcript, Vec<Question>)>,
}

impl Subject {
    pub fn new(name: impl Into<String>, transcript: Transcript, exam: Vec<Question>) -> Self {
        let entries = Formats.adapt(Entry::numbered(&transcript.messages), Format::Chat, None).entries;
        let replayed = |entry: &Entry| {
            let logged = entry.message.provenance();
            let mut kept = Provenance::default();
            kept.injected = logged.injected;
            kept.time = logged.time;
            entry.message.clone().with_provenance(kept)
        };
        let chat: Vec<Message> = entries.iter().map(replayed).collect();
        let sizes = chat.iter().map(|message| O200k.message(message)).collect();
        let sources = entries.iter().map(|entry| entry.last).collect();
        Self { name: name.into(), transcript, chat, sizes, sources, exam, hand_overs: Vec::new() }
    }

    /// `chat` as a client of the command line sends it, without what a log says about each message.
    pub fn bare_chat(&self) -> Vec<Message> {
        self.chat.iter().map(|message| message.clone().with_provenance(Provenance::default())).collect()
    }

    pub fn tokens(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// How many messages of `chat` stand for the first `messages` of `transcript`.
    pub fn chat_length(&self, messages: usize) -> usize {
        self.sources.iter().take_while(|source| source.0 <= messages as u64).count()
    }
}

/// A log on disk.
pub struct Log {
    pub name: String,
    path: PathBuf,
    exam: Option<PathBuf>,
    /// Exams that are sat after this many lines of it.
    hand_overs: Vec<(usize, PathBuf)>,
}

impl Log {
    /// The transcripts under `long/` that have an exam of the same file name under `exams/`.
    pub fn of_corpus(corpus: &Path) -> Result<Vec<Self>> {
        let exams = files(&corpus.join("exams")).context("a corpus is a folder with long/ and exams/ in it")?;
        let exams = exams.into_iter().filter(|exam| exam.extension().is_some_and(|ending| ending == "jsonl"));
        let cut_exams = files_if_any(&corpus.join("hand-over"))?;
        let log = |exam: PathBuf| {
            let name = stem(&exam);
            let lines = |cut: &PathBuf| stem(cut).strip_prefix(&name)?.strip_prefix('@')?.parse().ok();
            let hand_overs = cut_exams.iter().filter_map(|cut| Some((lines(cut)?, cut.clone()))).collect();
            Some(Self { name, path: corpus.join("long").join(exam.file_name()?), exam: Some(exam), hand_overs })
        };
        Ok(exams.filter_map(log).collect())
    }

    /// The short conversations under `support/`, if the corpus has any.
    pub fn of_support(corpus: &Path) -> Result<Vec<Self>> {
        Self::under(&files_if_any(&corpus.join("support"))?)
    }

    /// These files, and the JSON and JSON Lines files in these folders. A repeated name gets a number.
    pub fn under(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut logs: Vec<Self> = Vec::new();
        for given in paths {
            for path in if given.is_dir() { files(given)? } else { vec![given.clone()] } {
                let repeated = logs.iter().any(|log| log.name == stem(&path));
                let name = if repeated { format!("{} ({})", stem(&path), logs.len() + 1) } else { stem(&path) };
                logs.push(Self { name, path, exam: None, hand_overs: Vec::new() });
            }
        }
        Ok(logs)
    }

    pub fn read(&self) -> Result<Subject> {
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        let bytes = std::fs::read(&self.path).with_context(|| unreadable(&self.path))?;
        let transcript = throughline_formats::read(&bytes).with_context(|| unreadable(&self.path))?;
        ensure!(!transcript.messages.is_empty(), "{} holds no messages", self.path.display());
        let exam = self.exam.as_deref().map(|path| read_exam(path).with_context(|| unreadable(path))).transpose()?;
        let mut subject = Subject::new(&self.name, transcript, exam.unwrap_or_default());
        for (lines, exam) in &self.hand_overs {
            let length = bytes.split_inclusive(|byte| *byte == b'\n').take(*lines).map(<[u8]>::len).sum();
            let before = throughline_formats::read(&bytes[..length]).with_context(|| unreadable(&self.path))?;
            subject.hand_overs.push((before, read_exam(exam).with_context(|| unreadable(exam))?));
        }
        Ok(subject)
    }
}

fn read_exam(path: &Path) -> Result<Vec<Question>> {
    let text = std::fs::read_to_string(path)?;
    let question = |(line, json): (usize, &str)| {
        let question: Question = serde_json::from_str(json).with_context(|| format!("line {line} is no question"))?;
        ensure!(!Normal::new(&question.answer).as_str().is_empty(), "line {line} has a blank answer");
        Ok(question)
    };
    (1..).zip(text.lines()).filter(|(_, json)| !json.trim().is_empty()).map(question).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn files_if_any(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.is_dir() { files(folder) } else { Ok(Vec::new()) }
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            found.extend(files(&path)?);
        } else if path.extension().is_some_and(|ending| ending == "json" || ending == "jsonl") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// The messages as a valid list in `format`.
pub fn adapted(messages: &[Message], format: Format) -> Vec<Message> {
    Formats.adapt(Entry::numbered(messages), format, None).entries.into_iter().map(|entry| entry.message).collect()
}

/// One valid list: a call that a transcript left open gets a stub, and an id that another has used is renamed.
pub fn chained(subjects: &[Subject]) -> Vec<Message> {
    let all: Vec<Message> = subjects.iter().flat_map(|subject| subject.chat.iter().cloned()).collect();
    adapted(&all, Format::Chat)
}
