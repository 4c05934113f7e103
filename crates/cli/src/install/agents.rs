//! Where each agent keeps its settings, and what we add to them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde_json::{Value, json};
use throughline_core::redact;
use throughline_integrations::{CLAUDE_CODE_PLUGIN, HERMES_PLUGIN, OPENCODE_PLUGIN, PI_PLUGIN};
use throughline_server::hook::Host;

use super::{Files, Launch, Mode, step::Step};

const NAME: &str = "throughline";
const SKILL: &str = include_str!("skill.md");

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Agent {
    Hermes,
    ClaudeCode,
    Codex,
    Pi,
    Opencode,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

fn in_user_home(name: &str) -> Result<PathBuf> {
    Ok(dirs::home_dir().context("this system names no home folder; set HOME")?.join(name))
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hermes => "hermes",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Opencode => "opencode",
        }
    }

    pub fn folder(self) -> Result<PathBuf> {
        let (moved_by, usual) = match self {
            Self::Hermes => ("HERMES_HOME", ".hermes"),
            Self::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => ("CODEX_HOME", ".codex"),
            Self::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent"),
            Self::Opencode => ("OPENCODE_CONFIG_DIR", ".config/opencode"),
        };
        let by_convention = || variable("XDG_CONFIG_HOME").filter(|_| self == Self::Opencode);
        let moved = variable(moved_by).or_else(|| Some(by_convention()?.join(self.name())));
        moved.map_or_else(|| in_user_home(usual), Ok)
    }

    pub fn settings(self) -> Result<PathBuf> {
        Ok(self.folder()?.join(match self {
            Self::Hermes => "config.yaml",
            Self::ClaudeCode | Self::Pi => "settings.json",
            Self::Codex => "config.toml",
            Self::Opencode => "opencode.json",
        }))
    }

    /// What to do to the user's own files, and what else the user must know.
    pub(super) fn steps(self, launch: &Launch, mode: Mode<'_>, files: &mut Files) -> Result<(Vec<Step>, Vec<String>)> {
        let (mut steps, notes) = match mode {
            Mode::Proxy(proxy) => self.through_proxy(launch, proxy, &files.document(&self.settings()?)?)?,
            Mode::Native | Mode::HooksOnly => {
                let notes = self.obstacle(files)?.into_iter().chain(self.last_step());
                (self.natively(launch, mode)?, notes.collect())
            }
        };
        // The skill's commands reach the whole project, which on a Hermes gateway has other people's chats.
        if matches!(self, Self::ClaudeCode | Self::Codex) {
            // The proxy names its own sessions.
            let namespace: &[&str] = if matches!(mode, Mode::Proxy(_)) { &[] } else { &["--host", self.name()] };
            let skill = SKILL.replace("{command}", &launch.line(namespace)?);
            steps.push(Step::file(self.skill_folder()?.join("SKILL.md"), &skill));
        }
        steps.extend(launch.store_file.iter().map(|(path, url)| Step::file(path.clone(), url)));
        Ok((steps, notes))
    }

    /// Whether it loads whatever is in its plugins' folder, so that its settings stay as they are.
    pub fn takes_only_a_plugin(self) -> bool {
        matches!(self, Self::Pi | Self::Opencode)
    }

    fn skill_folder(self) -> Result<PathBuf> {
        Ok(self.folder()?.join("skills").join(NAME))
    }

    fn natively(self, launch: &Launch, mode: Mode<'_>) -> Result<Vec<Step>> {
        let folder = self.folder()?;
        let settings = self.settings()?;
        let mut server = json!({"command": launch.program, "args": launch.arguments(&["--host", self.name(), "mcp"])});
        let mut steps = Vec::new();
        match self {
            Self::ClaudeCode => {
                let state = variable("CLAUDE_CONFIG_DIR").map_or_else(|| in_user_home(""), Ok)?.join(".claude.json");
                server["alwaysLoad"] = json!(true);
                steps.extend(hooks(Host::ClaudeCode, &settings, launch)?);
                steps.push(Step::set(&state, &["mcpServers", NAME], server));
                let allow = |tool: String| Step::append(&settings, &["permissions", "allow"], json!(tool));
                steps.extend(Host::ClaudeCode.read_only_tools().map(allow));
                // Claude Code loads a plugin from a skill's folder, and older versions see only the skill there.
                if mode == Mode::Native {
                    steps.extend(self.plugin(&self.skill_folder()?, CLAUDE_CODE_PLUGIN, "hooks", launch));
                }
            }
            Self::Codex => {
                steps.extend(hooks(Host::Codex, &folder.join("hooks.json"), launch)?);
                steps.push(Step::set(&settings, &["mcp_servers", NAME], server));
            }
            Self::Hermes => {
                let plugin = folder.join("plugins").join(NAME);
                let command = json!(launch.command(&["--host", self.name(), "rpc"]));
                steps.extend(HERMES_PLUGIN.iter().map(|(name, text)| Step::file(plugin.join(name), text)));
                steps.push(Step::file(plugin.join("command.json"), &format!("{command}\n")));
                steps.push(Step::set(&settings, &["context", "engine"], json!(NAME)));
                steps.push(Step::append(&settings, &["plugins", "enabled"], json!(NAME)));
            }
            Self::Pi => steps = self.plugin(&folder.join("extensions"), PI_PLUGIN, "throughline/shared", launch),
            Self::Opencode => {
                steps = self.plugin(&folder.join("plugins"), OPENCODE_PLUGIN, "throughline/shared", launch);
            }
        }
        Ok(steps)
    }

    /// A TypeScript plugin's files, and in `command_folder` the one that tells it how to start us.
    fn plugin(self, folder: &Path, files: &[(&str, &str)], command_folder: &str, launch: &Launch) -> Vec<Step> {
        let command = json!(launch.command(&["--host", self.name()]));
        let module = format!("export const COMMAND: readonly string[] = {command};\n");
        let mut steps: Vec<Step> = files.iter().map(|(name, text)| Step::file(folder.join(name), text)).collect();
        steps.push(Step::file(folder.join(command_folder).join("command.ts"), &module));
        steps
    }

    fn through_proxy(self, launch: &Launch, proxy: &str, settings: &Value) -> Result<(Vec<Step>, Vec<String>)> {
        let file = self.settings()?;
        let own_provider =
            settings["model_provider"].as_str().filter(|name| settings["model_providers"][name].is_object());
        let keys = match self {
            Self::ClaudeCode => vec!["env", "ANTHROPIC_BASE_URL"],
            Self::Codex => vec!["model_providers", own_provider.unwrap_or(NAME), "base_url"],
            Self::Hermes if settings["model"].is_object() => vec!["model", "base_url"],
            Self::Hermes => bail!("{} has no model section to point at the proxy; run `hermes model`", file.display()),
            Self::Pi | Self::Opencode => {
                bail!("{} has many providers; leave --proxy out, or give one the proxy's address", self.name())
            }
        };

        // Where the agent's requests go today, in the order in which it looks.
        let in_settings = keys.iter().fold(settings, |table, key| &table[key]).as_str();
        let in_shell = std::env::var(self.base_url_variable()).ok();
        let candidates = match (self, own_provider) {
            (Self::Codex, Some(_)) => vec![in_settings],
            (Self::Codex, None) => vec![in_settings, settings["openai_base_url"].as_str(), in_shell.as_deref()],
            _ => vec![in_settings, in_shell.as_deref()],
        };
        let is_gateway = |url: &&str| !url.is_empty() && super::origin(url) != proxy;
        let base_url =
            candidates.into_iter().flatten().map(str::trim).find(is_gateway).unwrap_or(self.usual_base_url());
        let (upstream, version) = super::url::split_version(base_url);

        let mut steps = vec![Step::set(&file, &keys, json!(format!("{proxy}{version}")))];
        if matches!((self, own_provider), (Self::Codex, None)) {
            let provider = [
                ("name", json!("Throughline")),
                ("wire_api", json!("responses")),
                ("requires_openai_auth", json!(true)),
            ];
            steps.extend(provider.map(|(key, value)| Step::set(&file, &["model_providers", NAME, key], value)));
            steps.push(Step::set(&file, &["model_provider"], json!(NAME)));
        }
        let listen = super::authority(proxy).unwrap_or_default();
        let start = launch.line(&["proxy", "--listen", &listen, "--upstream", &redact(upstream)])?;
        Ok((steps, vec![format!("{} now works only while the proxy runs: {start}", self.name())]))
    }

    fn base_url_variable(self) -> &'static str {
        match self {
            Self::ClaudeCode => "ANTHROPIC_BASE_URL",
            _ => "OPENAI_BASE_URL",
        }
    }

    fn usual_base_url(self) -> &'static str {
        match self {
            Self::ClaudeCode => "https://api.anthropic.com",
            Self::Codex => "https://api.openai.com/v1",
            // It depends on the provider, so the user must fill it in.
            _ => "URL/v1",
        }
    }

    fn last_step(self) -> Option<String> {
        matches!(self, Self::Codex)
            .then(|| "Codex runs new hooks only once you trust them: open /hooks in it".to_owned())
    }

    /// The user's own setting that keeps a native installation from running.
    fn switched_off(self, settings: &Value) -> Option<String> {
        let is_ours = |plugins: &Vec<Value>| plugins.contains(&json!(NAME));
        let (off, setting) = match self {
            Self::Hermes => (settings["plugins"]["disabled"].as_array().is_some_and(is_ours), "plugins.disabled"),
            Self::ClaudeCode => (settings["disableAllHooks"] == true, "disableAllHooks"),
            Self::Codex => (settings["features"]["hooks"] == false, "features.hooks"),
            Self::Pi | Self::Opencode => return None,
        };
        off.then(|| format!("{setting} in the settings of {} switches Throughline off; change it", self.name()))
    }

    pub(super) fn obstacle(self, files: &mut Files) -> Result<Option<String>> {
        if self.takes_only_a_plugin() {
            return Ok(None);
        }
        Ok(self.switched_off(&files.document(&self.settings()?)?))
    }
}

fn hooks(host: Host, file: &Path, launch: &Launch) -> Result<Vec<Step>> {
    let command = launch.line(&["--host", host.name(), "hook", host.name()])?;
    let subscribe = |(event, limit): (&str, Duration)| {
        // The hook gives up by itself before the host would report a timeout.
        let mut group = json!({"hooks": [{"type": "command", "command": command, "timeout": limit.as_secs() + 2}]});
        if let Some(matcher) = host.matcher(event) {
            group["matcher"] = json!(matcher);
        }
        Step::append(file, &["hooks", event], group)
    };
    Ok(host.events().map(subscribe).collect())
}
