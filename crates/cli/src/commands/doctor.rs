use std::{collections::HashSet, process::ExitCode};

use anyhow::{Result, anyhow, bail};
use throughline_core::{Session, text::counted};
use throughline_engine::{Address, Engine, Search, Tenant};

use crate::{app, args::Global, install, logs::Troubles, output, tenants};

/// The indexes of this many of the latest sessions are brought up to date and searched.
const SESSIONS_PROBED: usize = 5;
/// This many notes on damaged logs are shown, the newest.
const NOTES_SHOWN: usize = 10;

/// One line for each check. It fails if any of them does.
pub async fn run(global: &Global) -> Result<ExitCode> {
    let home = app::home(global)?;
    output::line(format_args!("throughline {}, home {}", env!("CARGO_PKG_VERSION"), home.display()))?;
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
        Ok((engine, sessions)) => {
            tell("store", soundness(&engine).await.map(|()| Some(census(&sessions))))?;
            tell("index", index(&engine, &sessions).await.map(Some))?;
        }
        Err(problem) => tell("store", Err(problem))?,
    }
    for &agent in throughline_hosts::ALL.iter().filter(|host| host.installation.is_some()) {
        tell(agent.name, install::check(agent))?;
    }
    let mut notes = Vec::new();
    for trouble in Troubles::in_home(&home).all() {
        let subject = format!("log {}", output::one_line(&trouble.log));
        if let Some(failure) = trouble.failure {
            tell(&subject, Err(anyhow!("{failure}; it is not archived until that is mended")))?;
        }
        notes.extend(trouble.damage.iter().map(|damage| format!("{subject}: {damage}")));
    }
    // Nothing can bring a torn line back, so it is no problem to solve.
    for note in notes.iter().take(NOTES_SHOWN) {
        output::line(format_args!("note     {note}"))?;
    }
    if notes.len() > NOTES_SHOWN {
        output::line(format_args!("note     and {} more on damaged logs", notes.len() - NOTES_SHOWN))?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Opened as for writing, so that a disk which takes nothing more is a problem.
async fn store(global: &Global) -> Result<(Engine, Vec<Session>)> {
    let engine = global.existing_engine().await?;
    let sessions = tenants::sessions(&engine, &engine.tenants().await?, &global.address(None)).await?;
    Ok((engine, sessions))
}

async fn soundness(engine: &Engine) -> Result<()> {
    let _spinner = output::spinner("verifying the archive");
    let damaged = engine.verify().await?.damaged;
    if let Some((session, reference)) = damaged.first() {
        bail!(
            "{} messages are damaged, the first #{reference} of {}; restore a backup, or forget their sessions",
            damaged.len(),
            tenants::described(session)
        );
    }
    Ok(())
}

fn census(sessions: &[Session]) -> String {
    let messages: u64 = sessions.iter().map(|session| session.messages).sum();
    let all = format!("{}, {}", counted(sessions.len(), "session"), counted(messages, "message"));
    let others: Vec<_> = sessions.iter().filter(|session| !session.key.caller.is_empty()).collect();
    let callers: HashSet<_> = others.iter().map(|session| Tenant::from_name(&session.key.caller).caller).collect();
    match others.len() {
        0 => all,
        count => format!("{all}; sessions of other callers: {count}, callers: {}", callers.len()),
    }
}

async fn index(engine: &Engine, sessions: &[Session]) -> Result<String> {
    engine.drop_forgotten_indexes().await?;
    let probed = &sessions[..sessions.len().min(SESSIONS_PROBED)];
    for session in probed {
        let address = Address::from(&session.key);
        engine.index(&address).await?;
        engine.search(&address, &Search::new("error")).await?;
    }
    Ok(match probed.len() {
        0 => "nothing to index yet".to_owned(),
        count => format!("up to date and searchable for the latest {}", counted(count, "session")),
    })
}
