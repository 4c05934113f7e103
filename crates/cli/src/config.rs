//! The TOML file. Its keys are the flags that have a `THROUGHLINE_*` variable, and its values become their defaults.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory, FromArgMatches, error::ContextKind, parser::ValueSource};
use throughline_store::Location;
use toml_edit::{DocumentMut, Value};

use crate::{
    args::{Cli, Global},
    cues::SEPARATOR,
    failure::usage,
};

const FILE_NAME: &str = "config.toml";

/// A flag beats a variable, which beats the file.
pub fn parse() -> Result<Cli> {
    // This pass only finds the file, which may supply a flag that is required.
    let lenient = without_empty_variables(Cli::command()).ignore_errors(true).try_get_matches();
    let file = lenient.ok().and_then(|matches| file_of(&Global::from_arg_matches(&matches).ok()?));
    let command = Cli::command();
    let Some(path) = file else { return matched(command) };
    let name = || path.display().to_string();
    let values = values(&path, keys(&command)).with_context(name)?;
    matched(values.iter().fold(command, |command, (key, value)| with_default(command, key, value)))
        .map_err(|error| blame(&error, &values).map_or(error, |fault| fault.context(name())))
}

fn matched(command: Command) -> Result<Cli> {
    Ok(Cli::from_arg_matches(&without_empty_variables(command).try_get_matches()?)?)
}

/// Containers and CI often set a variable to nothing where they mean to leave it out.
fn without_empty_variables(command: Command) -> Command {
    let is_empty = |arg: &Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command.mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg }).mut_subcommands(without_empty_variables)
}

/// The fault of the file's value, where that is what a flag refused.
fn blame(error: &anyhow::Error, values: &[(String, String)]) -> Option<anyhow::Error> {
    let error = error.downcast_ref::<clap::Error>()?;
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let refused = error.get(ContextKind::InvalidValue)?.to_string();
    let (key, _) = values.iter().find(|(key, value)| {
        flag.starts_with(&format!("--{key} ")) && value.split(SEPARATOR).any(|value| value == refused)
    })?;
    let choices = || error.get(ContextKind::ValidValue).map(|choices| format!("give one of {choices}"));
    let remedy = std::error::Error::source(error).map(ToString::to_string).or_else(choices)?;
    Some(usage(format!("{key} has a wrong value: {remedy}")))
}

/// Whether a global flag was typed, and comes neither from a variable nor from the file.
pub fn is_typed(flag: &str) -> bool {
    Cli::command().ignore_errors(true).get_matches().value_source(flag) == Some(ValueSource::CommandLine)
}

/// The file in force, else the one that would be read first.
pub fn file_to_edit(global: &Global) -> Result<PathBuf> {
    file_of(global).map_or_else(|| Ok(crate::app::home(global)?.join(FILE_NAME)), Ok)
}

fn file_of(global: &Global) -> Option<PathBuf> {
    let folders = [crate::app::home(global).ok(), dirs::config_dir().map(|folder| folder.join("throughline"))];
    let usual = || folders.into_iter().flatten().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
    global.config.clone().or_else(usual)
}

/// Each key of the file, with its value as a flag would take it.
fn values(path: &Path, known: BTreeMap<String, Takes>) -> Result<Vec<(String, String)>> {
    let bytes = std::fs::read(path)?;
    let text = throughline_formats::decode(&bytes)?;
    // The parser's own message quotes the line, which may hold a password.
    let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let line = line_of(&text, error.span());
        usage(format!("line {line}: {}", error.message().trim()))
    })?;
    let folder = path.parent().unwrap_or(path);
    let mut values = Vec::new();
    for (key, item) in document.iter() {
        let key = key.replace('_', "-");
        let Some(takes) = known.get(&key) else {
            let known: Vec<_> = known.into_keys().collect();
            return Err(usage(format!("unknown key {key:?}; the keys are {}", known.join(", "))));
        };
        let (value, expected) = match takes {
            Takes::One => (item.as_value().and_then(plain), "a string, a number, true or false"),
            Takes::List => (item.as_value().and_then(list), "a list of strings of one line each"),
        };
        let value = value.ok_or_else(|| usage(format!("{key} must be {expected}")))?;
        let value = match (key.as_str(), value.strip_prefix('@')) {
            ("home" | "tokens-file", _) => beside(folder, value.as_ref()),
            ("store", Some(file)) => format!("@{}", beside(folder, file.as_ref())),
            ("store", None) => store_beside(folder, &value),
            _ => value,
        };
        values.push((key, value));
    }
    Ok(values)
}

/// What a key takes.
enum Takes {
    One,
    List,
}

fn keys(command: &Command) -> BTreeMap<String, Takes> {
    let key = |arg: &Arg| {
        let key = arg.get_long().filter(|&key| key != "config" && arg.get_env().is_some())?;
        let takes = if arg.get_value_delimiter() == Some(SEPARATOR) { Takes::List } else { Takes::One };
        Some((key.to_owned(), takes))
    };
    command.get_arguments().filter_map(key).chain(command.get_subcommands().flat_map(keys)).collect()
}

/// A list of strings, or a single one, as a variable would hold it.
fn list(value: &Value) -> Option<String> {
    let values: Vec<&Value> = value.as_array().map_or_else(|| vec![value], |values| values.iter().collect());
    let lines = values.into_iter().map(|value| value.as_str().filter(|line| !line.contains(SEPARATOR)));
    Some(lines.collect::<Option<Vec<_>>>()?.join(&SEPARATOR.to_string()))
}

fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Float(number) => Some(number.value().to_string()),
        Value::Boolean(flag) => Some(flag.value().to_string()),
        _ => None,
    }
}

/// No shell expands a path in a file, and it must not depend on where the command runs.
fn beside(folder: &Path, path: &Path) -> String {
    let (base, rest) = dirs::home_dir().zip(path.strip_prefix("~").ok()).unwrap_or((folder.to_owned(), path));
    base.join(rest).to_string_lossy().into_owned()
}

/// The same for the path in a store's URL, where not even a shell expands `~`.
pub fn store_beside(folder: &Path, url: &str) -> String {
    match Location::of(url) {
        Ok(Location::Sqlite(path)) => format!("sqlite://{}", beside(folder, path)),
        _ => url.to_owned(),
    }
}

fn with_default(command: Command, key: &str, value: &str) -> Command {
    let set = |arg: Arg| match arg.get_long() == Some(key) && arg.get_env().is_some() {
        true => arg.required(false).default_value(value.to_owned()),
        false => arg,
    };
    command.mut_args(set).mut_subcommands(|subcommand| with_default(subcommand, key, value))
}

/// The line on which the span of a TOML error starts.
pub fn line_of(text: &str, span: Option<Range<usize>>) -> usize {
    span.map_or(1, |span| text[..span.start].matches('\n').count() + 1)
}
