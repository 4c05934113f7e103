//! Transcripts and their exams on disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use throughline_eval::evidence::{Normal, Question};
pub use throughline_eval::subject::{Subject, adapted, chained};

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

    /// These files, and the JSON and JSON Lines files in these folders, plain or in zstd. A repeated name gets a number.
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
        let bytes = read_unpacked(&self.path).with_context(|| unreadable(&self.path))?;
        let transcript = throughline_formats::read(&bytes).with_context(|| unreadable(&self.path))?;
        ensure!(!transcript.messages.is_empty(), "{} holds no messages", self.path.display());
        let exam = self.exam.as_deref().map(|path| read_exam(path).with_context(|| unreadable(path))).transpose()?;
        let mut subject = Subject::with_exam(&self.name, transcript, exam.unwrap_or_default());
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

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zst")
}

fn read_unpacked(path: &Path) -> std::io::Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    if is_packed(path) { zstd::decode_all(&bytes[..]) } else { Ok(bytes) }
}

fn unpacked_name(path: &Path) -> PathBuf {
    if is_packed(path) { path.with_extension("") } else { path.to_owned() }
}

fn stem(path: &Path) -> String {
    unpacked_name(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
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
        } else if unpacked_name(&path).extension().is_some_and(|ending| ending == "json" || ending == "jsonl") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
