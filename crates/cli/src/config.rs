//! The TOML file. Its keys are the flags that have a `THROUGHLINE_*` variable, and its values become their defaults.

use std::{
    collections::BTreeSet,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory, FromArgMatches};
use toml_edit::{DocumentMut, Value};

use crate::{
    args::{Cli, Global},
    failure::usage,
};

const FILE_NAME: &str = "config.toml";
const PATH_KEYS: &[&str] = &["home", "tokens-file"];

/// A flag beats a variable, which beats the file.
pub fn parse() -> Result<Cli> {
    // This pass only finds the file, which may supply a flag that is required.
    let lenient = Cli::command().ignore_errors(true).try_get_matches();
    let file = lenient.ok().and_then(|matches| file_of(&Global::from_arg_matches(&matches).ok()?));
    let command = match file {
        Some(path) => configured(Cli::command(), &path).with_context(|| path.display().to_string())?,
        None => Cli::command(),
    };
    Ok(Cli::from_arg_matches(&command.try_get_matches()?)?)
}

fn file_of(global: &Global) -> Option<PathBuf> {
    let folders = [crate::app::home(global).ok(), dirs::config_dir().map(|folder| folder.join("throughline"))];
    let usual = || folders.into_iter().flatten().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
    global.config.clone().or_else(usual)
}

fn configured(mut command: Command, path: &Path) -> Result<Command> {
    let bytes = std::fs::read(path)?;
    let text = throughline_formats::decode(&bytes)?;
    // The parser's own message quotes the line, which may hold a password.
    let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let line = line_of(&text, error.span());
        usage(format!("line {line}: {}", error.message().trim()))
    })?;
    let known = keys(&command);
    for (key, item) in document.iter() {
        let key = key.replace('_', "-");
        if !known.contains(&key) {
            let known: Vec<_> = known.into_iter().collect();
            return Err(usage(format!("unknown key {key:?}; the keys are {}", known.join(", "))));
        }
        let value = item.as_value().and_then(plain);
        let value = value.ok_or_else(|| usage(format!("{key} must be a string, a number, true or false")))?;
        let value =
            if PATH_KEYS.contains(&key.as_str()) { beside(path, &value).to_string_lossy().into_owned() } else { value };
        command = with_default(command, &key, &value);
    }
    Ok(command)
}

fn keys(command: &Command) -> BTreeSet<String> {
    let own = command.get_arguments().filter(|arg| arg.get_env().is_some()).filter_map(|arg| arg.get_long());
    own.filter(|&key| key != "config").map(str::to_owned).chain(command.get_subcommands().flat_map(keys)).collect()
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
fn beside(file: &Path, value: &str) -> PathBuf {
    match Path::new(value).strip_prefix("~").ok().zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => file.parent().unwrap_or(file).join(value),
    }
}

fn with_default(command: Command, key: &str, value: &str) -> Command {
    let set = |arg: clap::Arg| match arg.get_long() == Some(key) && arg.get_env().is_some() {
        true => arg.required(false).default_value(value.to_owned()),
        false => arg,
    };
    command.mut_args(set).mut_subcommands(|subcommand| with_default(subcommand, key, value))
}

/// The line on which the span of a TOML error starts.
pub fn line_of(text: &str, span: Option<Range<usize>>) -> usize {
    span.map_or(1, |span| text[..span.start].matches('\n').count() + 1)
}
