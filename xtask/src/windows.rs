//! `cargo xtask windows`: writes the table of models' windows anew from a published data set.

use std::{collections::BTreeMap, fmt::Write, process::Command};

use anyhow::Result;

use crate::chores::{output, root, run};

const PACKAGE: &str = "genai-prices";
const TABLE: &str = "crates/policy/src/trigger/windows.txt";
/// OpenAI's reasoning models keep this much of a window of 400K or more for their output.
const GPT_OUTPUT: usize = 128_000;
const GPT_RESERVES_FROM: usize = 400_000;
/// Models that hold no conversation of the kind that we compact.
const OTHER_KINDS: &[&str] = &["embed", "ocr", "tts", "transcribe", "image", "/"];
/// DeepSeek moves these names to each new model, and the data set has their first window.
const MOVING_NAMES: &[&str] = &["deepseek-chat", "deepseek-reasoner"];

pub fn regenerate() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let python = scratch.path().join("bin/python");
    run(Command::new("python3").args(["-m", "venv"]).arg(scratch.path()))?;
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", PACKAGE]))?;

    let version = format!("from importlib.metadata import version; print(version('{PACKAGE}'))");
    let version = output(Command::new(&python).args(["-c", &version]))?;
    let listed = output(Command::new(&python).args(["-c", include_str!("windows.py")]))?;
    std::fs::write(root().join(TABLE), table(version.trim(), serde_json::from_str(&listed)?))?;
    println!("wrote {TABLE}");
    Ok(())
}

fn table(version: &str, listed: Vec<(String, usize)>) -> String {
    let mut limits = BTreeMap::new();
    for (model, window) in listed {
        let name = model.to_ascii_lowercase().replace('.', "-");
        let name = name.trim_end_matches("-latest").to_owned();
        if !OTHER_KINDS.iter().any(|kind| name.contains(kind)) && !MOVING_NAMES.contains(&name.as_str()) {
            let reserves = name.starts_with("gpt-") && !name.starts_with("gpt-4") && window >= GPT_RESERVES_FROM;
            limits.entry(name).or_insert(if reserves { window - GPT_OUTPUT } else { window });
        }
    }
    let mut text = format!(
        "# The most input tokens of each model. `cargo xtask windows` wrote this from Pydantic's {PACKAGE} {version} (MIT).\n"
    );
    for (name, limit) in limits {
        let _ = writeln!(text, "{name} {limit}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_holds_input_limits_of_chat_models() {
        let listed = [("gpt-5.1", 400_000), ("gpt-4.1", 1_000_000), ("mistral-embed", 8_192), ("Kimi-latest", 9)];
        let table = table("1.0", listed.map(|(model, window)| (model.to_owned(), window)).into());
        assert_eq!(table.lines().skip(1).collect::<Vec<_>>(), ["gpt-4-1 1000000", "gpt-5-1 272000", "kimi 9"]);
    }
}
