//! What an installation did and what it replaced, kept in the agent's own folder.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use throughline_hosts::Host;

use super::{Files, Launch, Mode, step::Done};

const RECEIPT: &str = "throughline-install.json";

const RECEIPT_LAYOUT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    layout: u32,
    pub version: String,
    pub launch: Vec<String>,
    pub proxy: Option<String>,
    #[serde(default)]
    pub hooks_only: bool,
    pub steps: Vec<Done>,
}

impl Receipt {
    pub fn new(launch: &Launch, mode: Mode<'_>, steps: Vec<Done>) -> Self {
        Self {
            layout: RECEIPT_LAYOUT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            launch: launch.command(&[]).into_iter().map(str::to_owned).collect(),
            proxy: if let Mode::Proxy(proxy) = mode { Some(proxy.to_owned()) } else { None },
            hooks_only: mode == Mode::HooksOnly,
            steps,
        }
    }

    pub fn path(agent: &Host) -> Result<PathBuf> {
        Ok(super::folder(agent)?.join(RECEIPT))
    }

    pub fn read(agent: &Host, files: &mut Files) -> Result<Option<Self>> {
        let path = Self::path(agent)?;
        let Some(text) = files.read(&path)? else { return Ok(None) };
        let receipt = serde_json::from_str(&text).ok().filter(|receipt: &Self| receipt.layout == RECEIPT_LAYOUT);
        let remedy = "is damaged or from a newer version; update throughline, or delete the file and install again";
        receipt.map(Some).with_context(|| format!("{} {remedy}", path.display()))
    }

    pub fn undo(&self, files: &mut Files) -> Result<()> {
        self.steps.iter().rev().try_for_each(|done| done.undo(files))
    }
}
