//! Where an agent's logs are, and what it keeps beside them.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use throughline_core::{Message, Result, ToolResult, Transcript};

use crate::log::Wire;

/// One agent's.
#[derive(Debug)]
pub struct Files {
    /// The folders with its logs in or below them, given its own folder.
    pub log_folders: fn(&Path) -> Vec<PathBuf>,
    /// The folders in which the log of a log's parent may stand.
    pub parent_folders: fn(&Path) -> Vec<PathBuf>,
    /// The folder with the logs of a log's subagents.
    pub subagents: fn(&Path) -> Option<PathBuf>,
    /// For a fork that does not repeat its parent's log: the part that it starts from, given its first line.
    pub base: fn(&[u8]) -> Option<Base>,
    /// Where it keeps the results that its log has only previews of.
    pub spill: Option<Spill>,
    /// Its SQLite file, if it keeps all of its sessions in one.
    pub database: Option<Database>,
}

/// The start of another session's log.
#[derive(Debug)]
pub struct Base {
    /// That session.
    pub session: String,
    /// How much of its log.
    pub bytes: u64,
}

/// Large results that are kept in files.
#[derive(Debug)]
pub struct Spill {
    /// Their folder, given the log or the database if there is one.
    pub folder: fn(Option<&Path>) -> Option<PathBuf>,
    /// For a preview: the path of its file, and what the agent said after the result.
    pub file_of: fn(&Message, &ToolResult) -> Option<(String, String)>,
}

/// An agent's SQLite file.
#[derive(Debug)]
pub struct Database {
    /// Its usual name.
    pub name: &'static str,
    /// The tables to read, each with the columns that order it.
    pub tables: &'static [(&'static str, &'static str)],
    /// Every session in those tables, parents before children.
    pub sessions: fn(Tables, &dyn Wire) -> Result<Vec<Transcript>>,
}

/// The rows of each table, by its name.
pub type Tables = HashMap<&'static str, Vec<Row>>;
/// The text of each column that is not null, by its name.
pub type Row = HashMap<String, String>;

impl Files {
    pub(crate) const NONE: Self = Self {
        log_folders: |_| Vec::new(),
        parent_folders: folder_of,
        subagents: |_| None,
        base: |_| None,
        spill: None,
        database: None,
    };
}

/// A file's name before it was compressed.
pub fn plain_name(path: &Path) -> String {
    let is_compressed = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zst"));
    let name = if is_compressed { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn folder_of(path: &Path) -> Vec<PathBuf> {
    path.parent().map(Path::to_owned).into_iter().collect()
}

/// A link to a folder is left out, since it could lead in a circle.
pub(crate) fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

/// The folder that a variable names, else the usual one within the user's home.
pub(crate) fn named_or(variable: &str, in_home: &str) -> Option<PathBuf> {
    named_by(variable).or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

pub(crate) fn named_by(variable: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(variable)?).ok()
}
