use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use throughline_engine::{Address, Engine, Search};

use crate::{
    app,
    args::Global,
    install::{self, Agent},
    output,
};

/// The indexes of this many of the latest sessions are brought up to date and searched.
const SESSIONS_PROBED: usize = 5;

/// One line for each check. It fails if any of them does.
pub async fn run(global: &Global) -> Result<ExitCode> {
    output::line(format_args!("throughline {}, home {}", env!("CARGO_PKG_VERSION"), app::home(global)?.display()))?;
    let mut healthy = true;
    let mut tell = |subject: &str, finding: Result<Option<String>>| {
        healthy &= finding.is_ok();
        output::line(match finding {
            Ok(Some(state)) => format!("ok       {subject}: {state}"),
            Ok(None) => format!("-        {subject}: not installed"),
            Err(problem) => format!("problem  {subject}: {problem:#}"),
        })
    };
    match store(global).await {
        Ok((engine, sessions, messages)) => {
            tell("store", Ok(Some(format!("{} sessions, {messages} messages", sessions.len()))))?;
            tell("index", index(&engine, &sessions).await.map(Some))?;
        }
        Err(problem) => tell("store", Err(problem))?,
    }
    for &agent in Agent::value_variants() {
        tell(agent.name(), install::check(agent))?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn store(global: &Global) -> Result<(Engine, Vec<Address>, u64)> {
    let engine = global.engine_for_reading().await?;
    let sessions = engine.sessions(&global.address(None)).await?;
    let addresses = sessions.iter().map(|session| Address::from(&session.key)).collect();
    Ok((engine, addresses, sessions.iter().map(|session| session.messages).sum()))
}

async fn index(engine: &Engine, sessions: &[Address]) -> Result<String> {
    let probed = &sessions[..sessions.len().min(SESSIONS_PROBED)];
    for address in probed {
        engine.index(address).await?;
        engine.search(address, &Search::new("error")).await?;
    }
    Ok(match probed.len() {
        0 => "nothing to index yet".to_owned(),
        count => format!("up to date and searchable for the latest {count} sessions"),
    })
}
