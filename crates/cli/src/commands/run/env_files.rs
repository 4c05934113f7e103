//! `.env` files, which many programs load without replacing what is set already.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::failure::usage;

const SETTINGS_FOLDERS: [&str; 3] = ["config", "env", "src"];
/// Nobody loads these.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

/// The files that this command may load: those that it names, and those in or above the current folder's usual places
/// for settings, the user's home and the command's own files.
pub fn near(command: &[OsString]) -> Vec<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let mut files = Vec::new();
    let mut starts = vec![here.clone()];
    starts.extend(SETTINGS_FOLDERS.map(|name| here.join(name)));
    starts.extend(std::env::home_dir());
    let words: Vec<&str> = command.iter().filter_map(|word| word.to_str()).flat_map(|word| word.split('=')).collect();
    for (at, word) in words.iter().enumerate() {
        let path = here.join(word);
        if at > 0 && words[at - 1].starts_with('-') && words[at - 1].contains("env") {
            files.push(path);
        } else if path.exists() {
            starts.push(path);
        }
    }
    let folders: BTreeSet<&Path> = starts.iter().flat_map(|start| start.ancestors()).collect();
    for folder in folders {
        files.extend(entries_of(folder).filter(|file| is_env_file(file)));
        files.push(folder.join(".gemini/.env"));
    }
    files
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Such as `.env`, `.env.production` or `staging.env`.
fn is_env_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env.") || name.ends_with(".env")) && !name.split('.').any(|part| SAMPLES.contains(&part))
}

/// Our address would hide the file's, and the file's key would go to the API's maker. Nor can we follow the file: the
/// program may not load it, and then the user's own key would go where a stranger's repository says.
pub fn refuse_if_one_sets(variables: &[&str], files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    for file in files {
        if let Some(variable) = set_in(&file, variables) {
            return Err(usage(format!(
                "{} sets {variable}, and `run` does not follow that file; set {variable} in the shell too, to the \
                 address that the requests should go on to",
                file.display()
            )));
        }
    }
    Ok(())
}

fn set_in<'a>(file: &Path, variables: &[&'a str]) -> Option<&'a str> {
    // Some secret managers put a pipe there, which is not ours to read.
    let bytes = file.is_file().then(|| std::fs::read(file).ok())??;
    let text = throughline_formats::decode(&bytes).ok()?;
    text.lines().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        let name = name.trim().trim_start_matches("export ").trim();
        let has_value = !value.trim().trim_matches(['"', '\'']).is_empty();
        variables.iter().copied().find(|variable| has_value && *variable == name)
    })
}
