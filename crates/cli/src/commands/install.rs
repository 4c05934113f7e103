use anyhow::Result;
use clap::Args;
use throughline_hosts::Host;

use crate::{
    args::Global,
    failure::usage,
    install::{self, Files, Launch, Mode},
    output, settings,
};

const USUAL_PROXY: &str = "http://127.0.0.1:8787";

#[derive(Args)]
// The agent comes first, since a bare `--proxy` would take it for its URL.
#[command(override_usage = "throughline install <AGENT> [OPTIONS]")]
#[command(after_help = "\
The installed commands use the --home, --store and --config given here. Run it again after an upgrade.

Examples:
  throughline install claude-code --dry-run
  throughline install pi
  throughline install codex --proxy")]
pub struct Install {
    /// The agent
    #[arg(value_parser = settings::agent(|host| host.installation.is_some()))]
    agent: &'static Host,
    /// Point the agent at a running `throughline proxy`, in place of hooks or a plugin
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = USUAL_PROXY)]
    proxy: Option<String>,
    /// Leave compaction to Claude Code, and only add what its summary lost
    #[arg(long, conflicts_with = "proxy")]
    hooks_only: bool,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
#[command(after_help = "The archive stays.\n\nExample:\n  throughline uninstall claude-code")]
pub struct Uninstall {
    /// The agent
    #[arg(value_parser = settings::agent(|host| host.installation.is_some()))]
    agent: &'static Host,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub fn run(self, global: &Global) -> Result<()> {
        let proxy = self.proxy.as_deref().map(install::origin);
        if proxy.is_some_and(|url| install::authority(url).is_none()) {
            return Err(usage(format!("--proxy takes the proxy's address, such as {USUAL_PROXY}")));
        }
        if self.hooks_only && self.agent.hooks.is_none() {
            return Err(usage(format!("{} has no hooks; leave --hooks-only out", self.agent.name)));
        }
        let mode = proxy.map_or(if self.hooks_only { Mode::HooksOnly } else { Mode::Native }, Mode::Proxy);
        let launch = Launch::of(global, &install::folder(self.agent)?)?;
        let (files, notes) = install::install(self.agent, &launch, mode)?;
        finish(files, self.dry_run, &format!("{} is set up already", self.agent.name))?;
        output::notes(&notes);
        Ok(())
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        finish(install::uninstall(self.agent)?, self.dry_run, &format!("nothing is installed in {}", self.agent.name))
    }
}

fn finish(files: Files, dry_run: bool, if_unchanged: &str) -> Result<()> {
    let changes = files.changes();
    if !dry_run {
        files.save()?;
    }
    changes.iter().try_for_each(output::line)?;
    match (changes.is_empty(), dry_run) {
        (true, _) => output::note(if_unchanged),
        (false, true) => output::note("dry run: nothing was changed"),
        (false, false) => output::note("done; the agent picks this up when it next starts"),
    }
    Ok(())
}
