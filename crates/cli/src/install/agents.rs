//! The steps that set an agent up, from its descriptor.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use throughline_core::redact;
use throughline_hosts::{
    Host,
    install::{Installation, Setup, Step, skill_file},
};

use super::{Files, Launch, Mode, authority, origin, split_version};

const SKILL: &str = include_str!("skill.md");

pub fn folder(agent: &Host) -> Result<PathBuf> {
    (agent.folder)().context("this system names no home folder; set HOME")
}

fn installation(agent: &Host) -> Result<&Installation> {
    agent.installation.as_ref().with_context(|| format!("{} takes no installation; use `throughline run`", agent.name))
}

/// Its settings, where they concern us.
pub fn settings(agent: &Host, files: &mut Files) -> Result<Value> {
    match installation(agent)?.settings {
        Some(name) => files.document(&folder(agent)?.join(name)),
        None => Ok(Value::Null),
    }
}

/// What to do to the user's own files, and what else the user must know.
pub(super) fn steps(
    agent: &Host,
    launch: &Launch,
    mode: Mode<'_>,
    files: &mut Files,
) -> Result<(Vec<Step>, Vec<String>)> {
    let folder = folder(agent)?;
    let Mode::Proxy(proxy) = mode else {
        let approval = agent.hooks.as_ref().and_then(|hooks| hooks.approval);
        let approval = approval.map(|how| format!("{} runs new hooks only once you trust them: {how}", agent.name));
        let notes = obstacle(agent, files)?.into_iter().chain(approval).collect();
        return Ok((natively(agent, launch, &folder, mode)?, notes));
    };
    let (mut steps, note) = through_proxy(agent, launch, proxy, files)?;
    // The skill's commands reach the whole project, which suits a coding agent. The proxy names its own sessions.
    if agent.hooks.is_some() {
        steps.push(Step::file(skill_file(&folder), &SKILL.replace("{command}", &launch.line(&[])?)));
    }
    steps.extend(launch.store_step());
    Ok((steps, vec![note]))
}

pub(super) fn natively(agent: &Host, launch: &Launch, folder: &Path, mode: Mode<'_>) -> Result<Vec<Step>> {
    let namespace = ["--host", agent.name];
    let line = launch.line(&namespace)?;
    let setup = Setup {
        host: agent,
        folder,
        command: launch.command(&namespace),
        skill: SKILL.replace("{command}", &line),
        line,
        plugin: throughline_integrations::plugin_of(agent.name),
        hooks_only: mode == Mode::HooksOnly,
    };
    let mut steps = (installation(agent)?.steps)(&setup);
    steps.extend(launch.store_step());
    Ok(steps)
}

fn through_proxy(agent: &Host, launch: &Launch, proxy: &str, files: &mut Files) -> Result<(Vec<Step>, String)> {
    let Installation { settings: Some(file), gateway: Some(find), .. } = installation(agent)? else {
        bail!("{} has many providers; leave --proxy out, or give one the proxy's address", agent.name)
    };
    let gateway = find(&settings(agent, files)?, &[]);
    if let Some(obstacle) = gateway.obstacle {
        bail!(obstacle);
    }
    let today = gateway.urls.iter().map(String::as_str).find(|url| origin(url) != proxy).unwrap_or(gateway.makers);
    let (upstream, version) = split_version(today);

    let file = folder(agent)?.join(file);
    let mut steps = vec![Step::set(&file, &gateway.keys, json!(format!("{proxy}{version}")))];
    steps.extend(gateway.companions.into_iter().map(|(keys, value)| Step::set(&file, keys, value)));
    let listen = authority(proxy).unwrap_or_default();
    let start = launch.line(&["proxy", "--listen", &listen, "--upstream", &redact(upstream)])?;
    Ok((steps, format!("{} now works only while the proxy runs: {start}", agent.name)))
}

/// The user's own setting that keeps a native installation from running.
pub(super) fn obstacle(agent: &Host, files: &mut Files) -> Result<Option<String>> {
    let setting = (installation(agent)?.switched_off)(&settings(agent, files)?);
    Ok(setting
        .map(|setting| format!("{setting} in the settings of {} switches Throughline off; change it", agent.name)))
}
