use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use throughline_engine::Tenant;

use crate::{
    commands::{
        archive, compact, convert, copy, eval, forget, handoff, hook, ingest, install, mcp, pin, plugin, proxy,
        recover, report, rpc, run, savings, stats, status,
    },
    config,
};

const EXAMPLES: &str = "\
Examples:
  throughline run -- claude
  throughline install
  throughline compact history.json --session demo --budget 8000 > context.json
  throughline search --session demo 'why did the migration fail'
  throughline read --session demo 42

Results go to stdout and notes to stderr. Exit codes: 0 done, 1 failed, 2 usage, 3 cannot fit.";

/// The commands that people type.
const GROUPS: &[(&str, &[&str])] = &[
    ("Set up", &["run", "install", "uninstall", "doctor"]),
    ("See what it did", &["status", "stats", "report", "sessions"]),
    ("Use the archive", &["search", "read", "pin", "handoff", "export", "ingest", "forget"]),
    ("Compact and measure", &["compact", "proxy", "savings", "eval"]),
];

/// The first help. clap can only list commands under one heading.
fn help_template() -> String {
    let all = Command::augment_subcommands(clap::Command::new(""));
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        template += &format!("\n{title}:\n");
        for command in names.iter().filter_map(|name| all.find_subcommand(name)) {
            template += &format!("  {:<11}{}\n", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    let is_other = |name: &&str| !GROUPS.iter().any(|(_, names)| names.contains(name));
    let others: Vec<_> = all.get_subcommands().map(clap::Command::get_name).filter(is_other).collect();
    template + &format!("\nAlso: {}\n\nOptions:\n{{options}}{{after-help}}", others.join(", "))
}

/// Lets an LLM agent work for ever in a finite context
#[derive(Parser)]
#[command(name = "throughline", version, after_help = EXAMPLES, help_template = help_template())]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Where the archive and its index live [default: the platform's data folder]
    #[arg(long, global = true, env = "THROUGHLINE_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// The archive: postgres://..., sqlite:PATH or memory:, or @FILE that holds one [default: SQLite in the home]
    #[arg(
        long,
        global = true,
        env = "THROUGHLINE_STORE",
        hide_env_values = true,
        hide_default_value = true,
        value_name = "URL",
        value_parser = store_url
    )]
    pub store: Option<String>,
    /// The namespace of session ids [default: the log's host, else "default"]
    #[arg(long, global = true, env = "THROUGHLINE_HOST", value_name = "NAME")]
    pub host: Option<String>,
    /// Whose archive: a caller of the proxy's tokens, or of the RPC [default: the local user's]
    #[arg(long, global = true, value_name = "NAME", value_parser = caller)]
    pub caller: Option<String>,
    /// The archive of one of that caller's end users, as x-throughline-user names them
    #[arg(long, global = true, value_name = "NAME", value_parser = end_user)]
    pub end_user: Option<String>,
    /// A TOML file of settings [default: config.toml in the home, else in the platform's configuration folder]
    #[arg(long, global = true, env = "THROUGHLINE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Ask the agent's own model for a hand-over note before each compaction, at one model call each [default: on
    /// inside agents, off for proxy and rpc]
    #[arg(long, global = true, env = "THROUGHLINE_NOTES", value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    pub notes: Option<bool>,
}

/// A URL in a file keeps its password out of settings and process lists.
pub fn store_url(given: &str) -> anyhow::Result<String> {
    let url = match given.strip_prefix('@') {
        Some(file) => throughline_formats::decode(&std::fs::read(file)?)?.trim().to_owned(),
        None => given.to_owned(),
    };
    Ok(config::store_beside(Path::new(""), &url))
}

/// A script's unset variable must not stand for the local user.
fn caller(name: &str) -> Result<String, &'static str> {
    let is_name = !name.trim().is_empty() && Tenant::from_name(name).end_user.is_none();
    if is_name { Ok(name.to_owned()) } else { Err("give a name of one line, or leave the flag out") }
}

fn end_user(name: &str) -> throughline::Result<String> {
    Tenant::default().with_end_user(name).map(|_| name.to_owned())
}

#[derive(Subcommand)]
pub enum Command {
    /// Try it in an agent for one run, and change no settings
    Run(run::Run),
    /// Simulate what compaction would have saved on your agents' logs; store nothing
    Savings(savings::Savings),
    /// Score compactors, ours and any other, on your own logs; store nothing
    Eval(eval::Eval),
    /// Archive a history, then print its compacted context
    Compact(compact::Compact),
    /// Show a session's last compaction, or whether a file's history needs one
    Status(status::Status),
    /// Show compactions, searches, tokens and money, by day and project
    Stats(stats::Stats),
    /// Print a checkpoint of a session, to start a fresh one from
    Handoff(handoff::Handoff),
    /// Archive files or folders of logs
    Ingest(ingest::Ingest),
    /// Search the archive, and print what the model would get
    Search(recover::Search),
    /// Print one original, a page at a time
    Read(recover::Read),
    /// Run a recovery tool, with the same JSON as MCP and RPC
    Tool(recover::Tool),
    /// Print a session's whole original history
    Export(archive::Export),
    /// Open a page that shows what a session's compactions saved and kept
    Report(report::Report),
    /// List the archived sessions
    Sessions(archive::Sessions),
    /// Print a history in another format; store nothing
    Convert(convert::Convert),
    /// List what a provider would refuse in a history; store nothing
    Check(convert::Check),
    /// Keep facts and standing rules in every checkpoint
    #[command(subcommand)]
    Pin(pin::Pin),
    /// Erase a session, all older than an age, or all of a caller
    Forget(forget::Forget),
    /// Copy the whole archive to another store
    Copy(copy::Copy),
    /// Reclaim space, verify digests and rebuild the index; needs exclusive access
    #[command(after_help = "Example:\n  throughline forget --older-than 90d && throughline maintain")]
    Maintain,
    /// Compact any agent's requests on their way to its model
    Proxy(proxy::Proxy),
    /// Set Throughline up in your agents
    Install(install::Install),
    /// Take Throughline out of an agent, and restore what it replaced
    Uninstall(install::Uninstall),
    /// Check the store, the index and each installation
    #[command(after_help = "It exits with 1 if a check fails.\n\nExample:\n  throughline doctor")]
    Doctor,
    /// Serve the recovery tools to an MCP client on stdio
    Mcp(mcp::Mcp),
    /// Serve the whole engine as JSON lines on stdio
    Rpc(rpc::Rpc),
    /// Answer an agent's hook, read from stdin
    Hook(hook::Hook),
    /// Answer an agent's plugin, read from stdin
    Plugin(plugin::Plugin),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  throughline completions bash > ~/.local/share/bash-completion/completions/throughline"
    )]
    Completions { shell: clap_complete::Shell },
}

#[cfg(test)]
mod tests {
    use clap::{Arg, CommandFactory};

    use super::*;

    fn described(argument: &Arg) -> String {
        let name = argument.get_long().map_or_else(|| format!("<{}>", argument.get_id()), |long| format!("--{long}"));
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let listed =
            (argument.get_action().takes_values() && !values.is_empty() && !argument.is_hide_possible_values_set())
                .then(|| values.join("|"));
        let variable = argument.get_env().map(|name| format!("${}", name.display()));
        let required = argument.is_required_set().then(|| "required".to_owned());
        [Some(name), listed, variable, required].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn surface(path: &str, command: &clap::Command) -> String {
        let path = format!("{path}{}", command.get_name());
        let own: String = command.get_arguments().map(|argument| format!("  {}\n", described(argument))).collect();
        let below: String = command.get_subcommands().map(|below| surface(&format!("{path} "), below)).collect();
        format!("{path}\n{own}{below}")
    }

    #[test]
    fn every_command_has_an_example() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("Example"), "{}", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }

    /// Scripts depend on every line. Add a new one to the file; one that was released must stay.
    #[test]
    fn commands_flags_and_variables_are_those_on_record() {
        let found = surface("", &Cli::command());
        assert!(found.lines().eq(include_str!("../tests/surface.txt").lines()), "they are now:\n{found}");
    }
}
