//! Where an agent's requests go today, and how it is told another address for one run.

use std::{
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::Path,
};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;

use super::env_files;
use crate::install::{Agent, read_settings, split_version};

const ANTHROPIC_VARIABLE: &str = "ANTHROPIC_BASE_URL";
const ANTHROPIC: &str = "https://api.anthropic.com";
const OPENAI_VARIABLE: &str = "OPENAI_BASE_URL";
const OPENAI: &str = "https://api.openai.com/v1";
const GEMINI_VARIABLE: &str = "GOOGLE_GEMINI_BASE_URL";
const GEMINI: &str = "https://generativelanguage.googleapis.com";
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// For any other program, each API: the variables that hold its address, and its maker's.
const USUAL: &[(&[&str], &str)] = &[
    (&[ANTHROPIC_VARIABLE], ANTHROPIC),
    (&[OPENAI_VARIABLE, "OPENAI_API_BASE"], OPENAI),
    (&[GEMINI_VARIABLE], GEMINI),
];

/// An API that the agent may call.
pub struct Gateway {
    url: String,
    pointer: Pointer,
    /// Where a ChatGPT sign-in goes instead. Only the request shows one, since it may be kept in the system's keyring.
    pub chatgpt: Option<&'static str>,
}

/// How the agent takes an address.
enum Pointer {
    Variable(&'static str),
    /// A variable that Claude Code's settings hold, and that only other settings can override.
    ClaudeSetting,
    /// This key of Codex's configuration.
    CodexSetting(String),
}

impl Gateway {
    fn new(url: String, pointer: Pointer) -> Self {
        Self { url, pointer, chatgpt: None }
    }

    pub fn upstream(&self) -> &str {
        split_version(&self.url).0
    }

    /// The name of what holds its address.
    pub fn setting(&self) -> &str {
        match &self.pointer {
            Pointer::Variable(name) => name,
            Pointer::ClaudeSetting => ANTHROPIC_VARIABLE,
            Pointer::CodexSetting(key) => key,
        }
    }

    /// Any flags that this adds must come before the agent's own arguments.
    pub fn point_at(&self, proxy: SocketAddr, command: &mut Command) {
        let url = format!("http://{proxy}{}", split_version(&self.url).1);
        match &self.pointer {
            Pointer::Variable(name) => command.env(name, url),
            Pointer::ClaudeSetting => {
                command.arg("--settings").arg(json!({"env": {ANTHROPIC_VARIABLE: url}}).to_string())
            }
            Pointer::CodexSetting(key) => command.arg("-c").arg(format!("{key}={}", json!(url))),
        };
    }
}

pub fn agent_of(program: &OsStr) -> Option<Agent> {
    match Path::new(program).file_stem()?.to_str()? {
        "claude" => Some(Agent::ClaudeCode),
        "codex" => Some(Agent::Codex),
        _ => None,
    }
}

pub fn of(agent: Option<Agent>, command: &[OsString]) -> Result<Vec<Gateway>> {
    Ok(match agent {
        Some(Agent::ClaudeCode) => vec![of_claude_code()?],
        Some(Agent::Codex) => vec![of_codex(command)?],
        _ => {
            let mut gateways = Vec::new();
            for &(names, makers) in USUAL {
                gateways.extend(of_variables(names, makers, command)?);
            }
            gateways
        }
    })
}

fn variable(name: &str) -> Option<String> {
    filled(std::env::var(name).ok().as_deref())
}

fn filled(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A variable that is not set follows the others, so that a local server's requests never go to a maker.
fn of_variables(names: &'static [&'static str], makers: &str, command: &[OsString]) -> Result<Vec<Gateway>> {
    let in_shell = names.iter().find_map(|name| variable(name));
    if in_shell.is_none() {
        env_files::refuse_if_one_sets(names, env_files::near(command))?;
    }
    let shared = in_shell.unwrap_or_else(|| makers.to_owned());
    let gateway = |&name| Gateway::new(variable(name).unwrap_or(shared.clone()), Pointer::Variable(name));
    Ok(names.iter().map(gateway).collect())
}

/// A project's settings are not read: Claude Code asks whether to trust them before its key goes where they say.
fn of_claude_code() -> Result<Gateway> {
    let settings = read_settings(&Agent::ClaudeCode.settings()?)?;
    Ok(match filled(settings["env"][ANTHROPIC_VARIABLE].as_str()) {
        Some(url) => Gateway::new(url, Pointer::ClaudeSetting),
        None => {
            let url = variable(ANTHROPIC_VARIABLE).unwrap_or_else(|| ANTHROPIC.to_owned());
            Gateway::new(url, Pointer::Variable(ANTHROPIC_VARIABLE))
        }
    })
}

fn of_codex(arguments: &[OsString]) -> Result<Gateway> {
    let settings = read_settings(&Agent::Codex.settings()?)?;
    let provider = codex_provider(&settings, arguments);
    if let Some(url) = filled(settings["model_providers"][&provider]["base_url"].as_str()) {
        return Ok(Gateway::new(url, Pointer::CodexSetting(format!("model_providers.{provider}.base_url"))));
    }
    let pointer = Pointer::CodexSetting("openai_base_url".to_owned());
    if let Some(url) = filled(settings["openai_base_url"].as_str()).or_else(|| variable(OPENAI_VARIABLE)) {
        return Ok(Gateway::new(url, pointer));
    }
    env_files::refuse_if_one_sets(&[OPENAI_VARIABLE], [Agent::Codex.folder()?.join(".env")])?;
    Ok(Gateway { url: OPENAI.to_owned(), pointer, chatgpt: Some(CHATGPT) })
}

/// The provider that the command line names, else its profile's, else the configuration's.
fn codex_provider(settings: &Value, arguments: &[OsString]) -> String {
    let values_of = |flags: [&'static str; 2]| {
        let pairs = arguments.windows(2).rev().filter(move |pair| flags.iter().any(|flag| pair[0] == *flag));
        pairs.filter_map(|pair| pair[1].to_str())
    };
    let overridden = values_of(["-c", "--config"]).find_map(|pair| pair.strip_prefix("model_provider="));
    let profile = values_of(["-p", "--profile"]).next().or(settings["profile"].as_str());
    let of_profile = profile.and_then(|profile| settings["profiles"][profile]["model_provider"].as_str());
    let provider = overridden.or(of_profile).or(settings["model_provider"].as_str());
    provider.unwrap_or_default().trim_matches(['"', '\'']).to_owned()
}

/// A company's HTTP proxy cannot reach our loopback address.
pub fn bypass_http_proxy(command: &mut Command) {
    let spellings = ["NO_PROXY", "no_proxy"];
    let exempt = spellings.into_iter().find_map(variable);
    if exempt.as_deref() != Some("*") {
        let hosts = exempt.map_or_else(|| "127.0.0.1".to_owned(), |others| format!("{others},127.0.0.1"));
        command.envs(spellings.map(|name| (name, &hosts)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codex_takes_its_provider_from_a_flag_then_a_profile_then_its_file() {
        let settings = json!({"model_provider": "usual", "profiles": {"work": {"model_provider": "office"}}});
        let provider = |line: &str| codex_provider(&settings, &line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert_eq!(provider("exec hello"), "usual");
        assert_eq!(provider("exec -p work hello"), "office");
        assert_eq!(provider(r#"-p work -c model_provider="local""#), "local");
    }
}
