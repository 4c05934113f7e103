use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use throughline_core::{ErrorKind, Session};
use throughline_engine::{Address, Engine, Erase, Tenant};

use crate::{
    args::Global,
    failure::usage,
    output, settings,
    tenants::{self, Reach},
};

#[derive(Args)]
#[command(after_help = "\
It cannot be undone. Proxies can keep running.

Examples:
  throughline forget --session demo
  throughline forget --older-than 90d --all-callers
  throughline forget --caller shop --end-user 4711 --all")]
pub struct Forget {
    #[command(flatten)]
    what: What,
    /// In the archives of all callers and their end users
    #[arg(long, conflicts_with = "all")]
    all_callers: bool,
    /// Let the session's log be archived again, as after damage or a mistake
    #[arg(long, conflicts_with_all = ["older_than", "all", "all_callers"])]
    allow_ingest: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct What {
    /// This session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Every session that has not changed for this long, such as 12h, 90d or 6months
    #[arg(long, value_name = "AGE", value_parser = settings::age)]
    older_than: Option<Duration>,
    /// Every session and pin of --caller and its end users, or of one --end-user
    #[arg(long)]
    all: bool,
}

impl Forget {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.existing_engine().await?;
        let erased = self.erase(&engine, global).await;
        // Also after a failure: an earlier run may have been killed before this step.
        let spinner = output::spinner("overwriting; a program that reads the archive can hold this up");
        engine.finish_erasing().await?;
        drop(spinner);
        erased
    }

    async fn erase(&self, engine: &Engine, global: &Global) -> Result<()> {
        let address = global.address(self.what.session.as_deref());
        let reach = Reach::of(engine, global, self.all_callers).await?;
        if self.what.all {
            return erase_tenants(engine, reach.within, global).await;
        }
        reach.note_others(engine, &address, "--caller NAME or --all-callers").await?;
        let erased = match self.what.older_than {
            Some(age) => erase_each(engine, &reach.within, &address, Erase::OlderThan(age)).await?,
            None if self.allow_ingest => return start_anew(engine, &address).await,
            None if self.all_callers => erase_namesakes(engine, &reach.within, &address).await?,
            None => erase_each(engine, &[global.tenant()], &address, Erase::Session).await?,
        };
        if erased.is_empty() {
            output::note("no session is that old");
        }
        note_remaining_pins(engine, &erased).await
    }
}

async fn erase_tenants(engine: &Engine, mut tenants: Vec<Tenant>, global: &Global) -> Result<()> {
    let named = global.tenant();
    if named == Tenant::default() {
        return Err(usage("--all needs --caller NAME or --end-user NAME; for your own sessions, give --older-than 0s"));
    }
    let address = global.address(None);
    if address.host.is_some() {
        return Err(usage("--all takes the sessions of every host; leave out --host, or give --older-than 0s"));
    }
    let is_known = !tenants.is_empty();
    // A tenant without sessions or pins is not listed, but can have records.
    tenants.push(named.clone());
    erase_each(engine, &tenants, &address, Erase::Tenant).await?;
    let named = output::one_line(&named.to_string());
    // An erasure under a misspelt name must not pass for done.
    if !is_known {
        bail!("the archive has no {named}; `throughline sessions --all-callers` shows the names");
    }
    output::note(format_args!("{named} has no session or pin left"));
    Ok(())
}

/// Erases the session of this id wherever there is one.
async fn erase_namesakes(engine: &Engine, tenants: &[Tenant], address: &Address) -> Result<Vec<Session>> {
    let mut sessions = tenants::sessions(engine, tenants, address).await?;
    sessions.retain(|session| Some(&session.key.id) == address.id.as_ref());
    if sessions.is_empty() {
        engine.session(address).await?;
    }
    let owners: Vec<_> = sessions.iter().map(|session| Tenant::from_name(&session.key.caller)).collect();
    erase_each(engine, &owners, address, Erase::Session).await
}

async fn start_anew(engine: &Engine, address: &Address) -> Result<()> {
    match engine.erase(address, Erase::Session).await {
        Err(error) if error.kind() == ErrorKind::NoSession => {}
        erased => list(&erased?)?,
    }
    engine.allow_ingest(address).await?;
    output::note("its log can be archived again");
    Ok(())
}

async fn erase_each(engine: &Engine, tenants: &[Tenant], address: &Address, what: Erase) -> Result<Vec<Session>> {
    let mut all = Vec::new();
    for tenant in tenants {
        let erased = engine.erase(&tenant.at(address), what).await?;
        list(&erased)?;
        all.extend(erased);
    }
    Ok(all)
}

fn list(erased: &[Session]) -> Result<()> {
    for session in erased {
        output::line(format_args!("forgot {}", tenants::described(&session.key)))?;
    }
    Ok(())
}

/// A project's and a user's pins outlast a session, though it may have made them.
async fn note_remaining_pins(engine: &Engine, erased: &[Session]) -> Result<()> {
    let mut remaining = BTreeMap::new();
    for session in erased {
        let mut place = Address::default();
        place.caller.clone_from(&session.key.caller);
        place.project.clone_from(&session.project);
        remaining.extend(engine.pins(&place).await?.into_iter().map(|pin| (pin.id, pin)));
    }
    for (id, pin) in &remaining {
        let text = output::one_line(&pin.text);
        output::note(format_args!("pin {id} remains ({}, by the {}): {text}", pin.scope.name(), pin.author.name()));
    }
    if !remaining.is_empty() {
        output::note("`throughline pin remove ID` erases a pin");
    }
    Ok(())
}
