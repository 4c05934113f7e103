//! Sets agents up, and takes that back. A receipt in the agent's own folder says what was done and what it replaced.

mod agents;
mod check;
mod document;
mod files;
mod launch;
mod step;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use self::step::Done;
pub use self::{
    agents::Agent,
    check::{authority, check, origin},
    files::Files,
    launch::Launch,
};

const RECEIPT: &str = "throughline-install.json";
const RECEIPT_LAYOUT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Receipt {
    layout: u32,
    version: String,
    launch: Vec<String>,
    proxy: Option<String>,
    steps: Vec<Done>,
}

impl Receipt {
    fn path(agent: Agent) -> Result<PathBuf> {
        Ok(agent.folder()?.join(RECEIPT))
    }

    fn read(agent: Agent, files: &mut Files) -> Result<Option<Self>> {
        let path = Self::path(agent)?;
        let Some(text) = files.read(&path)? else { return Ok(None) };
        let receipt = serde_json::from_str(&text).ok().filter(|receipt: &Self| receipt.layout == RECEIPT_LAYOUT);
        let remedy = "is damaged or from a newer version; update throughline, or delete the file and install again";
        receipt.map(Some).with_context(|| format!("{} {remedy}", path.display()))
    }

    fn undo(&self, files: &mut Files) -> Result<()> {
        self.steps.iter().rev().try_for_each(|done| done.undo(files))
    }
}

/// The files as they are to be, and what else the user must know. An earlier installation gives way to this one.
pub fn install(agent: Agent, launch: &Launch, proxy: Option<&str>) -> Result<(Files, Vec<String>)> {
    let (mut files, mut untouched) = (Files::default(), Files::default());
    let earlier = Receipt::read(agent, &mut files)?;
    earlier.iter().try_for_each(|earlier| earlier.undo(&mut files))?;
    let (steps, notes) = agent.steps(launch, proxy, &mut files)?;
    let mut stands = |earlier: &Receipt| {
        earlier.steps.iter().map(|done| &done.step).eq(&steps)
            && steps.iter().all(|step| step.holds(&mut untouched).unwrap_or(false))
    };
    let steps = match earlier.filter(&mut stands) {
        // Doing it again would move our entries behind those that the user added since.
        Some(earlier) => {
            files = untouched;
            earlier.steps
        }
        None => steps.into_iter().map(|step| step.apply(&mut files)).collect::<Result<_>>()?,
    };
    let receipt = Receipt {
        layout: RECEIPT_LAYOUT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        launch: launch.command(&[]).into_iter().map(str::to_owned).collect(),
        proxy: proxy.map(str::to_owned),
        steps,
    };
    files.write(&Receipt::path(agent)?, Some(serde_json::to_string_pretty(&receipt)? + "\n"))?;
    Ok((files, notes))
}

/// The files as they are to be without us. What the user changed since stays.
pub fn uninstall(agent: Agent) -> Result<Files> {
    let mut files = Files::default();
    if let Some(receipt) = Receipt::read(agent, &mut files)? {
        receipt.undo(&mut files)?;
        files.write(&Receipt::path(agent)?, None)?;
    }
    Ok(files)
}
