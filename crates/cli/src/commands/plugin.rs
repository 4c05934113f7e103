use std::{
    io::{self, Read},
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_engine::{Address, Carries, HostContext, ToolSpec};
use throughline_formats::MAX_LOG_BYTES;
use throughline_hosts::Host;

use super::recover::AccessArgs;
use crate::{
    args::Global,
    caller,
    failure::usage,
    logs::{self, Archiver, Log},
    output,
    settings::{self, SettingsArgs},
};

#[derive(Args)]
#[command(after_help = r#"`throughline install` sets this up. It reads one request as JSON, and prints one answer.

Example:
  echo '{"action":"archive","session":"demo","log":"log.jsonl"}' | throughline plugin pi"#)]
pub struct Plugin {
    /// Whose plugin asks
    #[arg(value_parser = settings::agent(|host| host.installation.is_some()))]
    agent: &'static Host,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    access: AccessArgs,
}

/// Plugins that a release installed send this, so it only gains fields with defaults.
#[derive(Deserialize)]
struct Request {
    #[serde(flatten)]
    action: Action,
    session: Option<String>,
    folder: Option<String>,
    /// The session's log, which is archived first.
    log: Option<PathBuf>,
    /// The subagent whose log is meant, among those of that session.
    agent: Option<String>,
    /// The session itself, from a host that keeps no log.
    export: Option<Value>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    Archive,
    Compact {
        context: HostContext,
        focus: Option<String>,
    },
    Tool {
        name: String,
        arguments: Value,
        /// Whether the plugin passes on pictures and documents.
        #[serde(default)]
        attachments: bool,
    },
    Recall {
        prompt: String,
    },
    Tools,
}

impl Plugin {
    pub async fn run(self, global: &Global) -> Result<()> {
        let started = Instant::now();
        let mut input = Vec::new();
        io::stdin().take(MAX_LOG_BYTES).read_to_end(&mut input)?;
        let request = parse(&input)?;
        let mut access = self.access.access();
        if matches!(request.action, Action::Tools) {
            return output::json(&ToolSpec::allowed_by(access));
        }

        let host = self.agent.name;
        let mut address = global.address(request.session.as_deref());
        address.host.get_or_insert_with(|| host.to_owned());
        address.project = request.folder.clone().or(address.project);
        let archiver = Archiver::open(global).await?;
        let engine = &archiver.engine;
        caller::note_contact(global, host);
        ensure!(!caller::is_proxied(host), "`throughline run` compacts this session's requests already");
        match archive(&archiver, self.agent, address.clone(), &request).await {
            Ok(archived) => address = archived,
            // A tool can answer from what is archived, but a compaction would drop the rest.
            Err(error) if matches!(request.action, Action::Tool { .. }) => output::note(format_args!("{error:#}")),
            Err(error) => return Err(error),
        }

        let answer = match request.action {
            Action::Archive | Action::Tools => json!({}),
            Action::Tool { name, arguments, attachments } => {
                access.carries = if attachments { Carries::Files } else { Carries::Text };
                engine.tool_with(access, &address, &name, &arguments).await.into_json()
            }
            Action::Recall { .. } if self.settings.recall == Some(false) => json!({}),
            Action::Recall { prompt } => {
                // Whichever compacted last, we or the host, decides what is out of view.
                let text = match engine.session(&address).await?.compaction {
                    Some(_) => engine.recall(&address, &prompt).await?,
                    None => engine.recall_after_host(&address, &prompt).await?,
                };
                json!({"text": text})
            }
            Action::Compact { context, focus } => {
                let mut settings = self.settings.now();
                settings.focus = focus.filter(|focus| !focus.trim().is_empty()).or(settings.focus);
                let compaction = engine.compact_for_host(&address, &context, &settings).await?;
                let notice = format!(
                    "Throughline compacted the history to {} tokens in {} ms, with no model call. All of it stays searchable.",
                    compaction.tokens,
                    started.elapsed().as_millis()
                );
                json!({"checkpoint": compaction.checkpoint, "kept": compaction.kept, "notice": notice})
            }
        };
        output::json(&answer)
    }
}

fn parse(input: &[u8]) -> Result<Request> {
    let text = throughline_formats::decode(input)?;
    serde_json::from_str(&text).map_err(|cause| {
        // The parser's own message may quote the conversation.
        usage(format!("column {}: this is no request of a plugin; run `throughline install` again", cause.column()))
    })
}

/// Gives the address of the session that the history went into.
async fn archive(archiver: &Archiver, host: &Host, mut address: Address, request: &Request) -> Result<Address> {
    if let Some(export) = &request.export {
        let transcript = throughline_formats::read(export.to_string().as_bytes())?;
        archiver.ingest_transcript(&address, transcript).await?;
    }
    let Some(path) = request.log.as_deref() else { return Ok(address) };
    let log = match &request.agent {
        Some(agent) => {
            address.id = None;
            logs::subagent_log(host, path, agent).context("the subagent has no log")?
        }
        None => Log::named(path),
    };
    if let Action::Compact { context, .. } = &request.action
        && let Some(newest) = context.messages.last().and_then(|message| message.id.as_deref())
    {
        logs::wait_for_record(&log.path, newest).await;
    }
    let ingested = archiver.ingest_for_agent(&address, &log).await?;
    Ok(ingested.map_or(address, |ingested| Address::from(&ingested.session)))
}
