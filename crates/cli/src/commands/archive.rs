use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Args;
use throughline_core::{Format, Session};
use throughline_engine::Tenant;

use crate::{
    args::Global,
    chosen, output, overview, settings,
    tenants::{self, Reach},
};

const HEADING: [&str; 9] =
    ["CALLER", "END USER", "SESSION", "HOST", "MESSAGES", "CHANGED", "PARENT", "PROJECT", "FIRST REQUEST"];
const TENANT_COLUMNS: usize = 2;
type Row = [String; HEADING.len()];

#[derive(Args)]
#[command(after_help = "Example:\n  throughline export --session demo --to openai-chat > history.json")]
pub struct Export {
    /// The session, or the start of its id [default: this folder's latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The format [default: that of its last message]
    #[arg(long, value_name = "FORMAT", value_parser = settings::format())]
    to: Option<Format>,
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  throughline sessions --host claude-code --json\n  throughline sessions --all-callers"
)]
pub struct Sessions {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Those of all callers and their end users
    #[arg(long)]
    all_callers: bool,
}

impl Export {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let exported =
            engine.export(&chosen::session(&engine, global, self.session.as_deref()).await?, self.to).await?;
        output::line(&exported.json)?;
        output::repairs(&exported.repairs);
        Ok(())
    }
}

impl Sessions {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let address = global.address(None);
        let reach = Reach::of(&engine, global, self.all_callers).await?;
        let sessions = tenants::sessions(&engine, &reach.within, &address).await?;
        let names_tenants = self.all_callers || global.tenant() != Tenant::default();
        if self.json {
            let listing = if names_tenants { listing_with_tenant } else { Session::listing };
            output::json(&sessions.iter().map(listing).collect::<Vec<_>>())?;
        } else if sessions.is_empty() {
            match global.tenant() {
                local if local == Tenant::default() => {
                    output::note("no sessions yet; `throughline compact` and `throughline ingest` add them")
                }
                named => output::note(format_args!("{named} has no sessions; --all-callers lists everyone's")),
            }
        } else {
            let mut rows = vec![HEADING.map(str::to_owned)];
            for session in &sessions {
                // A damaged session must still be listed, so that it can be forgotten.
                let request = engine.first_request(session).await.ok().flatten();
                rows.push(as_row(session, &request.map_or("-".to_owned(), |text| overview::glimpse(&text))));
            }
            print_table(&rows, names_tenants)?;
        }
        reach.note_others(&engine, &address, "--caller NAME or --all-callers").await
    }
}

fn listing_with_tenant(session: &Session) -> serde_json::Value {
    let tenant = Tenant::from_name(&session.key.caller);
    let mut listing = session.listing();
    listing["caller"] = Some(tenant.caller).filter(|caller| !caller.is_empty()).into();
    listing["end_user"] = tenant.end_user.into();
    listing
}

fn print_table(rows: &[Row], names_tenants: bool) -> Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let first = if names_tenants { 0 } else { TENANT_COLUMNS };
    let widths: Vec<usize> = (first..HEADING.len()).map(width).collect();
    for row in rows {
        let cells: String = row[first..].iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        output::line(cells.trim_end())?;
    }
    Ok(())
}

fn timestamp(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

fn as_row(session: &Session, request: &str) -> Row {
    let tenant = Tenant::from_name(&session.key.caller);
    let caller = if tenant.caller.is_empty() { "-" } else { &tenant.caller };
    let end_user = tenant.end_user.as_deref().unwrap_or("-");
    let messages = session.messages.to_string();
    let updated = timestamp(session.updated);
    let parent = session.parent.as_ref().map_or("-", |parent| &parent.key.id);
    let project = session.project.as_deref().unwrap_or("-");
    [caller, end_user, &session.key.id, &session.key.host, &messages, &updated, parent, project, request]
        .map(output::one_line)
}
