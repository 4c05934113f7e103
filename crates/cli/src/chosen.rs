//! The session that a person means.

use anyhow::{Context, Result};
use throughline_core::{ErrorKind, Session};
use throughline_engine::{Address, Engine};

use crate::{args::Global, failure::usage, output};

const CHOICES_SHOWN: usize = 5;

/// The session with this id or the only one whose id starts so. Without any, this folder's latest.
pub async fn session(engine: &Engine, global: &Global, given: Option<&str>) -> Result<Address> {
    let Some(given) = given else {
        return latest(engine, global).await?.context("no session of this folder is archived; name one with --session");
    };
    let address = global.address(Some(given));
    let missing = match engine.session(&address).await {
        Err(error) if error.kind() == ErrorKind::NoSession && !given.is_empty() => error,
        found => return Ok(found.map(|_| address)?),
    };
    let mut sessions = engine.sessions(&address).await?;
    sessions.retain(|session| session.key.id.starts_with(given));
    // A subagent's id can be its parent's and more.
    sessions.sort_by_key(|session| session.key.id.len());
    match sessions.as_slice() {
        [] => Err(missing.into()),
        [first, rest @ ..] if rest.iter().all(|other| other.key.id.starts_with(&format!("{}/", first.key.id))) => {
            Ok(Address::from(&first.key))
        }
        several => {
            let ids: Vec<_> = several.iter().take(CHOICES_SHOWN).map(|it| output::one_line(&it.key.id)).collect();
            Err(usage(format!("{} sessions start with {given:?}; give more of one: {}", several.len(), ids.join(", "))))
        }
    }
}

/// The session that last worked in the current folder or below it, else in the nearest one above. A note names it.
pub async fn latest(engine: &Engine, global: &Global) -> Result<Option<Address>> {
    let here = std::env::current_dir()?;
    let mut sessions = engine.sessions(&global.address(None)).await?;
    // Hooks archive a subagent after its parent, and a session that was only opened has nothing to show.
    sessions.retain(|session| session.newest.0 > 0 && !is_subagents(session));
    let folder = |session: &Session| session.project.as_deref().map(std::path::PathBuf::from);
    let within = sessions.iter().find(|session| folder(session).is_some_and(|folder| folder.starts_with(&here)));
    let above = || here.ancestors().find_map(|above| sessions.iter().find(|it| folder(it).as_deref() == Some(above)));
    let Some(session) = within.or_else(above) else { return Ok(None) };
    output::note(format_args!("session {}, the latest of this folder", crate::tenants::described(&session.key)));
    Ok(Some(Address::from(&session.key)))
}

fn is_subagents(session: &Session) -> bool {
    let id = &session.key.id;
    let is_named_so = id.starts_with("agent-") || id.contains('/');
    is_named_so && throughline_hosts::named(&session.key.host).is_some()
}
