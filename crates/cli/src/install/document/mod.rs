//! Changes one setting in a file's text, and leaves its comments and layout alone.

mod json;
mod toml;
mod yaml;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Toml,
    Yaml,
}

/// A change at a key whose table exists.
pub enum Edit {
    Set(Value),
    Remove,
    /// Adds to the end of a list.
    Push(Value),
    /// Takes the item at this index out of a list.
    Pull(usize),
}

impl Edit {
    fn apply(&self, document: &mut Value, keys: &[String]) -> Option<()> {
        let (key, tables) = keys.split_last()?;
        let table = tables.iter().try_fold(document, |table, key| table.get_mut(key))?.as_object_mut()?;
        match self {
            Self::Set(value) => drop(table.insert(key.clone(), value.clone())),
            Self::Remove => drop(table.shift_remove(key)),
            Self::Push(item) => table.get_mut(key)?.as_array_mut()?.push(item.clone()),
            Self::Pull(at) => drop(table.get_mut(key)?.as_array_mut().filter(|items| *at < items.len())?.remove(*at)),
        }
        Some(())
    }
}

impl Syntax {
    pub fn of(path: &Path) -> Self {
        match path.extension().and_then(|ending| ending.to_str()) {
            Some("toml") => Self::Toml,
            Some("yaml") => Self::Yaml,
            _ => Self::Json,
        }
    }

    /// A table of settings. An error gives the line and not its text, which may hold a key.
    pub fn parse(self, text: &str) -> Result<Value> {
        let (name, parsed) = match self {
            Self::Json => ("JSON", json::parse(text)),
            Self::Toml => ("TOML", toml::parse(text)),
            Self::Yaml => ("YAML", yaml::parse(text)),
        };
        match parsed.map_err(|line| anyhow!("line {line} is not valid {name}; fix it"))? {
            None => Ok(Value::Object(Default::default())),
            Some(settings) => Some(settings).filter(Value::is_object).context("it holds no table of settings; fix it"),
        }
    }

    /// The new text, which is read back to prove that this change and no other was made.
    pub fn edit(self, text: &str, keys: &[String], edit: &Edit) -> Result<String> {
        let mut wanted = self.parse(text)?;
        let edited = edit.apply(&mut wanted, keys).and_then(|()| match self {
            Self::Json => json::edit(text, keys, edit),
            Self::Toml => toml::edit(text, keys, &wanted),
            Self::Yaml => yaml::edit(text, keys, edit, &wanted),
        });
        let edited = edited.unwrap_or_else(|| text.to_owned());
        let is_right = self.parse(&edited).is_ok_and(|found| found == wanted);
        ensure!(is_right, "{} cannot be changed safely as it is written; write it in the plain way", keys.join("."));
        Ok(edited)
    }
}
