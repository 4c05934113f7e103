use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use throughline_core::SessionKey;
use throughline_engine::{Address, Engine, Tenant};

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
        let address = global.address(self.what.session.as_deref());
        let engine = global.existing_engine().await?;
        let reach = Reach::of(&engine, global, self.all_callers).await?;
        if self.what.all {
            return forget_all(&engine, &reach.within, global).await;
        }
        reach.note_others(&engine, &address, "--caller NAME or --all-callers").await?;
        match self.what.older_than {
            Some(age) => forget_older(&engine, &reach.within, &address, age).await,
            None if self.all_callers => forget_namesakes(&engine, &reach.within, &address).await,
            None => list(&[engine.forget(&address).await?]),
        }
    }
}

async fn forget_all(engine: &Engine, tenants: &[Tenant], global: &Global) -> Result<()> {
    let named = global.tenant();
    if named == Tenant::default() {
        return Err(usage("--all needs --caller NAME or --end-user NAME; for your own sessions, give --older-than 0s"));
    }
    if global.address(None).host.is_some() {
        return Err(usage("--all takes the sessions of every host; leave out --host, or give --older-than 0s"));
    }
    for tenant in tenants {
        list(&engine.forget_tenant(tenant).await?)?;
    }
    // The release did not note the names of callers that have only pins.
    engine.forget_tenant(&named).await?;
    let named = output::one_line(&named.to_string());
    // An erasure under a misspelt name must not pass for done.
    if tenants.is_empty() {
        bail!("the archive has no {named}; `throughline sessions --all-callers` shows the names");
    }
    output::note(format_args!("{named} has no session or pin left"));
    Ok(())
}

async fn forget_older(engine: &Engine, tenants: &[Tenant], address: &Address, age: Duration) -> Result<()> {
    let mut count = 0;
    for tenant in tenants {
        let forgotten = engine.forget_older(&tenant.at(address), age).await?;
        list(&forgotten)?;
        count += forgotten.len();
    }
    if count == 0 {
        output::note("no session is that old");
    }
    Ok(())
}

/// Forgets the session of this id wherever there is one.
async fn forget_namesakes(engine: &Engine, tenants: &[Tenant], address: &Address) -> Result<()> {
    let mut sessions = tenants::sessions(engine, tenants, address).await?;
    sessions.retain(|session| Some(&session.key.id) == address.id.as_ref());
    if sessions.is_empty() {
        engine.session(address).await?;
    }
    for session in sessions {
        list(&[engine.forget(&Tenant::from_name(&session.key.caller).at(address)).await?])?;
    }
    Ok(())
}

fn list(forgotten: &[SessionKey]) -> Result<()> {
    for key in forgotten {
        output::line(format_args!("forgot {}", tenants::described(key)))?;
    }
    Ok(())
}
