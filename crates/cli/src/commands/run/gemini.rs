//! What Gemini CLI needs beside its address.

use std::{env, fs, path::PathBuf};

const OVERRIDE: &str = "GEMINI_CLI_AUTH_OVERRIDE";
/// Each of these chooses a way to sign in.
const CHOICES: [&str; 3] = [OVERRIDE, "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"];

/// Given an address and no way to sign in, Gemini CLI does not start. This has it use its key, as it would without the
/// address. `None` where the user has chosen a way.
pub fn sign_in_variable() -> Option<(&'static str, &'static str)> {
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !matches!(&*value, "" | "false"));
    let home = env::var_os("GEMINI_CLI_HOME").map(PathBuf::from).or_else(env::home_dir)?;
    // The file can have comments, and need not be there.
    let settings = fs::read_to_string(home.join(".gemini/settings.json")).unwrap_or_default();
    let has_chosen = CHOICES.iter().any(is_set) || settings.contains("\"selectedType\"");
    (!has_chosen).then_some((OVERRIDE, "gemini-api-key"))
}
