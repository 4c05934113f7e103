mod child;
mod env_files;
mod gateways;
mod plugin;

use std::{ffi::OsString, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use throughline_core::text::counted;
use throughline_server::proxy::{Options, Proxy, Totals};
use tokio::{process::Command, sync::watch, task::JoinSet};

use crate::{args::Global, caller, output, settings::SettingsArgs, summarizer::SummarizerArgs};

/// Once the agent has ended, nobody waits for a reply.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(after_help = "\
It changes no settings, and exits with the agent's code. Claude Code and pi get our plugin for this run. Any other
agent's requests pass through a private proxy, and go on to where they went before.

Examples:
  throughline run -- claude
  throughline run --compact-at 160k -- codex
  OPENAI_BASE_URL=http://127.0.0.1:8080/v1 throughline run --window 32k -- python agent.py")]
pub struct Run {
    /// The agent's program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    command: Vec<OsString>,
    /// Use the proxy, also for an agent that can load our plugin
    #[arg(long)]
    proxy: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    summarizer: SummarizerArgs,
}

impl Run {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let (program, arguments) = self.command.split_first().context("name the agent to run")?;
        let agent = gateways::agent_of(program);
        let one_run = agent.and_then(|agent| Some((agent, agent.installation.as_ref()?.one_run?)));
        if let Some((agent, one_run)) = one_run
            && !self.proxy
        {
            if self.summarizer.is_chosen() {
                output::note("note: the plugin calls no summarizer; add --proxy to use yours");
            }
            let mut command = Command::new(program);
            let _files = plugin::load(agent, one_run, global, &mut command)?;
            command.args(arguments);
            return child::run(command).await;
        }

        let own = gateways::of_agent(agent, &self.command)?;
        let proxied = agent.filter(|_| own.is_some());
        let gateways = match own {
            Some(own) => vec![own],
            None => gateways::usual(&self.command)?,
        };
        let mut settings = self.settings.when_needed();
        // Any other program may have no summary of its own whose cost a note would replace.
        settings.notes = global.notes.unwrap_or(agent.is_some());
        let engine = self.summarizer.equip(global.engine().await?, &mut settings, |_| {})?;

        let mut command = Command::new(program);
        let mut totals = Vec::new();
        let mut serving = JoinSet::new();
        let (stop, stopped) = watch::channel(());
        for gateway in &gateways {
            let mut options = Options::new(gateway.upstream());
            let own = global.address(None);
            options.host = own.host;
            options.project = own.project;
            options.settings = settings.clone();
            options.single_user = true;
            options.grace = GRACE;
            options.chatgpt_upstream = gateway.chatgpt.map(str::to_owned);
            let proxy = Proxy::bind(engine.clone(), options).await.with_context(|| gateway.setting().to_owned())?;
            gateway.point_at(proxy.address(), &mut command);
            totals.push(proxy.totals());
            let mut stopped = stopped.clone();
            serving.spawn(proxy.serve(async move { stopped.changed().await.unwrap_or_default() }));
        }
        command.args(arguments);
        match proxied {
            Some(agent) => command.env(caller::PROXIED_VARIABLE, agent.name),
            // It can be any agent behind a launcher such as npx.
            None => command
                .envs(throughline_hosts::ALL.iter().filter_map(|host| (host.requests.as_ref()?.needed_variable)())),
        };
        gateways::bypass_http_proxy(&mut command);

        let code = child::run(command).await?;
        drop(stop);
        serving.join_all().await;
        // With these, a shell says that the program did not start.
        if ![126, 127].map(ExitCode::from).contains(&code) {
            output::note(format_args!("throughline: {}", summary(&totals)));
            if totals.iter().any(|totals| totals.compactions() > 0) {
                let flag = if self.proxy { " --proxy" } else { "" };
                output::note(format_args!(
                    "throughline: resume this session under `throughline run{flag} --` too; without that, {} sends its \
                     whole history",
                    program.display()
                ));
            }
        }
        Ok(code)
    }
}

fn summary(totals: &[Totals]) -> String {
    let sum = |count: fn(&Totals) -> u64| totals.iter().map(count).sum::<u64>();
    let requests = sum(Totals::requests);
    if requests == 0 {
        return "no request came through; does the agent take its address from elsewhere?".into();
    }
    let counts = format!("{}, {}", counted(requests, "request"), counted(sum(Totals::compactions), "compaction"));
    match sum(Totals::notes) {
        0 => counts,
        notes => format!("{counts}, and {} for hand-over notes (--notes off)", counted(notes, "model call")),
    }
}
