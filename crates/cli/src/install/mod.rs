//! Sets agents up, and takes that back.

mod agents;
mod check;
mod document;
mod files;
mod launch;
mod receipt;
mod step;
mod url;

use std::path::Path;

use anyhow::Result;
use throughline_hosts::Host;

pub use self::{
    agents::{folder, settings},
    check::check,
    files::Files,
    launch::Launch,
    url::{authority, origin, split_version},
};
use self::{receipt::Receipt, step::Done};

/// How an agent reaches us.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode<'a> {
    /// By all that it offers: a plugin, hooks, an MCP server.
    Native,
    /// The same, but it goes on compacting by itself.
    HooksOnly,
    /// Through the proxy at this address.
    Proxy(&'a str),
}

/// The files as they are to be, and what else the user must know. An earlier installation gives way to this one.
pub fn install(agent: &Host, launch: &Launch, mode: Mode<'_>) -> Result<(Files, Vec<String>)> {
    let mut files = Files::default();
    let mut untouched = Files::default();
    let earlier = Receipt::read(agent, &mut files)?;
    earlier.iter().try_for_each(|earlier| earlier.undo(&mut files))?;
    let (steps, notes) = agents::steps(agent, launch, mode, &mut files)?;
    let mut stands = |earlier: &Receipt| {
        earlier.steps.iter().map(|done| &done.step).eq(&steps)
            && steps.iter().all(|step| step::holds(step, &mut untouched).unwrap_or(false))
    };
    let steps = match earlier.filter(&mut stands) {
        // Doing it again would move our entries behind those that the user added since.
        Some(earlier) => {
            files = untouched;
            earlier.steps
        }
        None => steps.into_iter().map(|step| Done::apply(step, &mut files)).collect::<Result<_>>()?,
    };
    let receipt = Receipt::new(launch, mode, steps);
    files.write(&Receipt::path(agent)?, Some(serde_json::to_string_pretty(&receipt)? + "\n"))?;
    Ok((files, notes))
}

/// The files as they are to be without us. What the user changed since stays.
pub fn uninstall(agent: &Host) -> Result<Files> {
    let mut files = Files::default();
    if let Some(receipt) = Receipt::read(agent, &mut files)? {
        receipt.undo(&mut files)?;
        files.write(&Receipt::path(agent)?, None)?;
    }
    Ok(files)
}

/// Takes an installation's steps in a folder of our own.
pub fn write_into(agent: &Host, launch: &Launch, folder: &Path) -> Result<()> {
    let mut files = Files::default();
    for step in agents::natively(agent, launch, folder, Mode::Native)? {
        Done::apply(step, &mut files)?;
    }
    files.save()
}
