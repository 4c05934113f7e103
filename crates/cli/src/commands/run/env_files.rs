//! `.env` files, which many programs load without replacing what is set already.

use std::path::Path;

use anyhow::Result;

use crate::failure::usage;

const FILES: [&str; 3] = [".env", ".env.local", ".gemini/.env"];

/// Our address would hide the file's, and the file's key would go to the API's maker. Nor can we follow the file: the
/// program may not load it, and then the user's own key would go where a stranger's repository says.
pub fn refuse_if_one_sets(variables: &[&str]) -> Result<()> {
    let here = std::env::current_dir().unwrap_or_default();
    for file in here.ancestors().flat_map(|folder| FILES.map(|name| folder.join(name))) {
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
