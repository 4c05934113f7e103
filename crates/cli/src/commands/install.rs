use anyhow::{Result, ensure};
use clap::Args;
use throughline_hosts::Host;

use crate::{
    args::Global,
    config,
    failure::usage,
    install::{self, Files, Launch, Mode},
    output, settings,
};

const USUAL_PROXY: &str = "http://127.0.0.1:8787";

#[derive(Args)]
// The agent comes first, since a bare `--proxy` would take it for its URL.
#[command(override_usage = "throughline install [AGENT] [OPTIONS]")]
#[command(after_help = "\
The installed commands use the --home, --store, --config and --notes given here. Run it again after an upgrade.

Examples:
  throughline install
  throughline install claude --dry-run
  throughline install codex --proxy")]
pub struct Install {
    /// The agent [default: each one that is on this machine]
    #[arg(value_parser = settings::agent(|host| host.installation.is_some()))]
    agent: Option<&'static Host>,
    /// Point the agent at a running `throughline proxy`, in place of hooks or a plugin
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = USUAL_PROXY, requires = "agent")]
    proxy: Option<String>,
    /// Leave compaction to Claude Code, and only add what its summary lost
    #[arg(long, conflicts_with = "proxy", requires = "agent")]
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
        if let Some(agent) = self.agent.filter(|agent| self.hooks_only && agent.hooks.is_none()) {
            return Err(usage(format!("{} has no hooks; leave --hooks-only out", agent.name)));
        }
        let mode = proxy.map_or(if self.hooks_only { Mode::HooksOnly } else { Mode::Native }, Mode::Proxy);
        let agents: Vec<&Host> = match self.agent {
            Some(agent) => vec![agent],
            None => throughline_hosts::ALL.iter().copied().filter(|agent| is_here(agent)).collect(),
        };
        ensure!(!agents.is_empty(), "found no agent on this machine; name one, as in `throughline install claude`");
        for agent in &agents {
            if self.agent.is_none() {
                output::note(format_args!("found {}", agent.name));
            }
            let launch = Launch::of(global, &install::folder(agent)?)?;
            let (files, notes) = install::install(agent, &launch, mode)?;
            finish(files, self.dry_run, &format!("{} is set up already", agent.name))?;
            output::notes(&notes);
        }
        if mode == Mode::Native {
            tell_of_costs(&agents, global)?;
        }
        Ok(())
    }
}

fn tell_of_costs(agents: &[&Host], global: &Global) -> Result<()> {
    let installations = || agents.iter().filter_map(|agent| agent.installation.as_ref());
    if global.notes_in_agents() && installations().any(|it| it.asks_for_notes) {
        output::note(
            "Each compaction costs one model call, for a hand-over note in the background. To do without, install with \
             --notes off",
        );
    }
    if installations().any(|it| it.compacts_early) {
        output::note(format_args!(
            "By default it compacts at 80% of the window. To spend less, put compact-at = \"160k\" in {}",
            config::file_to_edit(global)?.display()
        ));
    }
    Ok(())
}

/// Whether it takes an installation, and has a folder or is on the path.
fn is_here(agent: &Host) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_on_path = std::env::split_paths(&path).any(|folder| folder.join(agent.program).is_file());
    agent.installation.is_some() && (is_on_path || (agent.folder)().is_some_and(|folder| folder.is_dir()))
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
