//! Whose sessions a command reaches.

use anyhow::Result;
use throughline_core::{Session, SessionKey};
use throughline_engine::{Address, Engine, Tenant};

use crate::{args::Global, failure::usage, output};

/// The archive's tenants, divided by the flags.
pub struct Reach {
    pub within: Vec<Tenant>,
    /// Those that a command without any such flag leaves alone, which its user may not expect.
    overlooked: Vec<Tenant>,
}

impl Reach {
    pub async fn of(engine: &Engine, global: &Global, all_callers: bool) -> Result<Self> {
        let named = global.tenant();
        let is_named = named != Tenant::default();
        if is_named && all_callers {
            return Err(usage("give --all-callers, or --caller and --end-user, but not both"));
        }
        let mut tenants = engine.tenants().await?;
        if all_callers {
            return Ok(Self { within: tenants, overlooked: Vec::new() });
        }
        if is_named {
            tenants.retain(|tenant| named.includes(tenant));
            return Ok(Self { within: tenants, overlooked: Vec::new() });
        }
        tenants.retain(|tenant| *tenant != named);
        Ok(Self { within: vec![named], overlooked: tenants })
    }

    /// Says how many sessions of other callers were left alone; only those with the address's id, where it has one.
    pub async fn note_others(&self, engine: &Engine, address: &Address, flags: &str) -> Result<()> {
        let mut others = sessions(engine, &self.overlooked, address).await?;
        others.retain(|session| address.id.as_ref().is_none_or(|id| *id == session.key.id));
        match others.len() {
            0 => {}
            1 => output::note(format_args!("left 1 session of another caller alone; reach it with {flags}")),
            count => {
                output::note(format_args!("left {count} sessions of other callers alone; reach them with {flags}"))
            }
        }
        Ok(())
    }
}

/// A search covers one tenant. This says whom else its user may have meant.
pub async fn note_unsearched(engine: &Engine, global: &Global) -> Result<()> {
    let everywhere = global.address(None);
    let mut reach = Reach::of(engine, global, false).await?;
    reach.note_others(engine, &everywhere, "--caller NAME").await?;
    reach.within.retain(|tenant| *tenant != global.tenant());
    if !sessions(engine, &reach.within, &everywhere).await?.is_empty() {
        output::note("the caller's end users have archives of their own; search one with --end-user NAME");
    }
    Ok(())
}

/// These tenants' sessions, the last changed first.
pub async fn sessions(engine: &Engine, tenants: &[Tenant], address: &Address) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    for tenant in tenants {
        sessions.extend(engine.sessions(&tenant.at(address)).await?);
    }
    if tenants.len() > 1 {
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated));
    }
    Ok(sessions)
}

/// A session's id, with its host and its tenant in brackets.
pub fn described(key: &SessionKey) -> String {
    let tenant = if key.caller.is_empty() { String::new() } else { format!(", {}", Tenant::from_name(&key.caller)) };
    output::one_line(&format!("{} ({}{tenant})", key.id, key.host))
}
