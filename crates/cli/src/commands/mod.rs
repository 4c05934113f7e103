//! One module for each group of commands.

pub mod archive;
pub mod compact;
pub mod convert;
pub mod copy;
pub mod doctor;
pub mod eval;
pub mod forget;
pub mod handoff;
pub mod hook;
pub mod ingest;
pub mod install;
pub mod maintain;
pub mod mcp;
pub mod pin;
pub mod plugin;
pub mod proxy;
pub mod recover;
pub mod report;
pub mod rpc;
pub mod run;
pub mod savings;
pub mod stats;
pub mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use throughline_engine::Tenant;

use crate::{
    args::{Cli, Command},
    caller,
    failure::usage,
    output,
};

pub fn run(cli: Cli) -> Result<ExitCode> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // More than the engine takes, so that compactions hold up neither the store nor the reading of requests.
    let blocking_threads = 6 * cores + 24;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(blocking_threads).enable_all().build()?;
    let outcome = runtime.block_on(dispatch(cli));
    // A read of stdin that is still waiting must not hold the process.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(Cli { command, global }: Cli) -> Result<ExitCode> {
    let has_no_one_tenant = matches!(
        command,
        Command::Proxy(_) | Command::Run(_) | Command::Install(_) | Command::Copy(_) | Command::Doctor
    );
    if has_no_one_tenant && global.tenant() != Tenant::default() {
        return Err(usage("this command does not work in one caller's archive; leave out --caller and --end-user"));
    }
    match command {
        Command::Check(check) => return check.run(),
        Command::Ingest(ingest) => return ingest.run(&global).await,
        Command::Tool(tool) => return tool.run(&global).await,
        Command::Run(run) => return run.run(&global).await,
        Command::Doctor => return doctor::run(&global).await,
        Command::Savings(savings) => savings.run(&global).await,
        Command::Eval(eval) => eval.run().await,
        Command::Compact(compact) => compact.run(&global).await,
        Command::Status(status) => status.run(&global).await,
        Command::Stats(stats) => stats.run(&global).await,
        Command::Handoff(handoff) => handoff.run(&global).await,
        Command::Search(search) => search.run(&global).await,
        Command::Read(read) => read.run(&global).await,
        Command::Report(report) => report.run(&global).await,
        Command::Export(export) => export.run(&global).await,
        Command::Sessions(sessions) => sessions.run(&global).await,
        Command::Convert(convert) => convert.run(),
        Command::Pin(pin) => pin.run(&global).await,
        Command::Forget(forget) => forget.run(&global).await,
        Command::Copy(copy) => copy.run(&global).await,
        Command::Maintain => maintain::run(&global).await,
        Command::Proxy(proxy) => proxy.run(&global).await,
        Command::Install(install) => install.run(&global),
        Command::Uninstall(uninstall) => uninstall.run(),
        Command::Mcp(mcp) => mcp.run(&global).await,
        Command::Rpc(rpc) => {
            caller::note_rpc_contact(&global);
            rpc.run(&global).await
        }
        Command::Hook(hook) => hook.run(&global).await,
        Command::Plugin(plugin) => plugin.run(&global).await,
        Command::Completions { shell } => completions(shell),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "throughline", &mut script);
    Ok(output::text(&String::from_utf8(script)?)?)
}
