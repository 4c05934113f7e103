use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use throughline_core::{Origin, Reference};
use throughline_engine::{Address, Carries, Reach, References, ToolAccess};

use crate::{
    args::Global,
    chosen,
    failure::{exit_code, usage},
    output, settings, tenants,
};

#[derive(Args)]
#[command(after_help = "\
Any text is a valid query. Finding nothing is no error.

Examples:
  throughline search --session demo 'why did the migration fail'
  throughline search --all --json src/billing/invoice.rs
  throughline search --session demo --pattern --tool bash 'val_loss [0-9.]+'
  throughline search --session demo -- --no-verify")]
pub struct Search {
    /// Words, a question, a path, an id or an error message
    #[arg(required = true)]
    query: Vec<String>,
    /// Search this session, named by the start of its id, and those that it goes on from [default: this folder's latest]
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    session: Option<String>,
    /// Search every session, which is the default in a folder that has none
    #[arg(long)]
    all: bool,
    /// Take the query as a regular expression, and show every line that it matches
    #[arg(long)]
    pattern: bool,
    /// How many of a pattern's matches to skip
    #[arg(long, value_name = "N", default_value_t = 0, requires = "pattern")]
    offset: usize,
    /// Only this tool's calls and results
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only these words
    #[arg(long, value_parser = settings::one_of(Origin::ALL, Origin::name))]
    role: Option<Origin>,
    /// Only these messages, such as 10-40
    #[arg(long, value_name = "REFS")]
    range: Option<References>,
    /// The most tokens in the answer [default: 2000, or 4000 for a pattern]
    #[arg(long, value_name = "N", value_parser = settings::tokens)]
    max_tokens: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
#[command(after_help = "Example:\n  throughline read --session demo 42 --offset 300")]
pub struct Read {
    /// The message's number, as a checkpoint or a search shows it
    #[arg(value_name = "REF")]
    reference: Reference,
    /// The session, or the start of its id [default: this folder's latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// How many lines to skip
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

#[derive(Args)]
#[command(after_help = r#"Examples:
  throughline tool history_search --session demo --args '{"query": "staging port"}'
  throughline tool history_read --session demo --args '{"reference": 42}'
  throughline tool history_pin --session demo --args '{"text": "Never push to main."}'"#)]
pub struct Tool {
    /// history_search, history_read or history_pin
    name: String,
    /// Its arguments
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// The session [default: the calling agent's, else the only one of this folder]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Add the pictures and documents that are read, in base64
    #[arg(long)]
    attachments: bool,
    #[command(flatten)]
    access: AccessArgs,
}

/// What the recovery tools may do in a coding agent.
#[derive(Args)]
pub struct AccessArgs {
    /// How far the model's arguments can reach [default: project]
    #[arg(long, env = "THROUGHLINE_REACH", value_parser = settings::one_of(Reach::ALL, Reach::name))]
    reach: Option<Reach>,
}

impl AccessArgs {
    pub fn access(&self) -> ToolAccess {
        ToolAccess::within(self.reach.unwrap_or(Reach::Project))
    }
}

impl Search {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let of_text = if self.pattern { throughline_engine::Search::pattern } else { throughline_engine::Search::new };
        let mut search = of_text(self.query.join(" "));
        search.offset = self.offset;
        search.tool = self.tool;
        search.origin = self.role;
        search.range = self.range;
        search.max_tokens = self.max_tokens.unwrap_or(search.max_tokens);
        let session = match &self.session {
            Some(given) => Some(chosen::session(&engine, global, Some(given)).await?),
            None if self.all => None,
            None => chosen::latest(&engine, global).await?,
        };
        search.reach = if session.is_some() { Reach::Session } else { Reach::Archive };
        let found = engine.search(&session.unwrap_or_else(|| global.address(None)), &search).await?;
        if search.reach == Reach::Archive {
            tenants::note_unsearched(&engine, global).await?;
        } else if self.session.is_none() {
            output::note("--all searches every session");
        }
        if self.json {
            return output::json(&found);
        }
        if found.text.is_empty() {
            output::note(format_args!("no match within {} tokens", search.max_tokens));
        }
        output::text(&found.text)?;
        if let Some(next) = found.next_offset {
            output::note(format_args!("{} lines match; go on with --offset {next}", found.matches));
        }
        Ok(())
    }
}

impl Read {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let address = chosen::session(&engine, global, self.session.as_deref()).await?;
        let page = engine.read(&address, self.reference, self.offset).await?;
        if page.rewound {
            output::note(format_args!("message #{} is off the current branch", self.reference));
        }
        output::text(&page.text)?;
        match page.next_offset {
            Some(next) => {
                let session = shlex::try_quote(address.id.as_deref().unwrap_or_default())?;
                let command = format!("throughline read --session {session} {} --offset {next}", self.reference);
                output::note(format_args!(
                    "lines {} to {next} of {}; go on with: {command}",
                    page.offset + 1,
                    page.lines
                ));
            }
            None if !page.text.ends_with('\n') => output::text("\n")?,
            None => {}
        }
        Ok(())
    }
}

impl Tool {
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let arguments = serde_json::from_str(&self.args)
            .map_err(|cause| usage(format!("--args is not JSON ({cause}); give an object, in single quotes")))?;
        let engine = global.engine().await?;
        let address: Address =
            crate::caller::with_callers_session(&engine, global.address(self.session.as_deref())).await;
        let mut access = self.access.access();
        access.carries = if self.attachments { Carries::Files } else { Carries::Text };
        let reply = engine.tool_with(access, &address, &self.name, &arguments).await;
        let code = reply.failure.map_or(ExitCode::SUCCESS, exit_code);
        output::json(&reply.into_json())?;
        Ok(code)
    }
}
