//! Where an agent's requests go today, and how it is told another address for one run.

use std::{
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::Path,
};

use anyhow::Result;
use throughline_hosts::{
    Host,
    requests::{Pointer, variable},
};
use tokio::process::Command;

use super::env_files;
use crate::{
    install::{self, Files, split_version},
    output,
};

/// For any other program, each API: the variables that hold its address, and its maker's.
const USUAL: &[(&[&str], &str)] = &[
    (&["ANTHROPIC_BASE_URL"], "https://api.anthropic.com"),
    (&["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1"),
    (&["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com"),
];

/// An API that the agent may call.
pub struct Gateway {
    url: String,
    pointer: Pointer,
    /// Where a ChatGPT sign-in goes instead. Only the request shows one, since it may be kept in the system's keyring.
    pub chatgpt: Option<&'static str>,
}

impl Gateway {
    pub fn upstream(&self) -> &str {
        split_version(&self.url).0
    }

    /// The name of what holds its address.
    pub fn setting(&self) -> &str {
        match &self.pointer {
            Pointer::Variable(name) => name,
            Pointer::Arguments(name, _) => name,
        }
    }

    /// Any flags that this adds must come before the agent's own arguments.
    pub fn point_at(&self, proxy: SocketAddr, command: &mut Command) {
        let url = format!("http://{proxy}{}", split_version(&self.url).1);
        match &self.pointer {
            Pointer::Variable(name) => command.env(name, url),
            Pointer::Arguments(name, arguments) => command.args(arguments(name, &url)),
        };
    }
}

pub fn agent_of(program: &OsStr) -> Option<&'static Host> {
    let name = Path::new(program).file_stem()?;
    throughline_hosts::ALL.iter().copied().find(|host| name == host.program)
}

/// `None` for a program that takes an address only as any does.
pub fn of_agent(agent: Option<&Host>, command: &[OsString]) -> Result<Option<Gateway>> {
    let Some(agent) = agent else { return Ok(None) };
    let Some(find) = agent.installation.as_ref().and_then(|installation| installation.gateway) else { return Ok(None) };
    let found = find(&install::settings(agent, &mut Files::default())?, command);
    let Some(pointer) = found.pointer else { return Ok(None) };
    output::notes(found.obstacle.as_slice());
    if let Some(url) = found.urls.into_iter().next() {
        return Ok(Some(Gateway { url, pointer, chatgpt: None }));
    }
    if let Some(name) = found.env_file {
        env_files::refuse_if_one_sets(&[found.variable], [install::folder(agent)?.join(name)])?;
    }
    Ok(Some(Gateway { url: found.makers.to_owned(), pointer, chatgpt: found.subscription }))
}

pub fn usual(command: &[OsString]) -> Result<Vec<Gateway>> {
    let mut gateways = Vec::new();
    for &(names, makers) in USUAL {
        let in_shell = names.iter().find_map(|name| variable(name));
        if in_shell.is_none() {
            env_files::refuse_if_one_sets(names, env_files::near(command))?;
        }
        // A variable that is not set follows the others, so that a local server's requests never go to a maker.
        let shared = in_shell.unwrap_or_else(|| makers.to_owned());
        for &name in names {
            let url = variable(name).unwrap_or(shared.clone());
            gateways.push(Gateway { url, pointer: Pointer::Variable(name), chatgpt: None });
        }
    }
    Ok(gateways)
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
