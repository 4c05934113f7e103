mod note;
mod notice;
mod slash;

use std::{
    io::{self, Read},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::Usage;
use throughline_engine::{Address, Carries, HostContext, HostDecision, Settings, ToolSpec};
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
    /// The id of the newest message or call, which the log may not have yet.
    newest: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    Archive,
    Compact {
        context: HostContext,
        focus: Option<String>,
        /// The milliseconds that the user has waited for a note.
        #[serde(default)]
        waited: u64,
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
    /// Whether to compact before the host would, or else to ask for a note.
    Due {
        context: HostContext,
        asking: Option<note::Asking>,
    },
    /// The question for a note, since the user has asked for a compaction.
    Question {
        context: HostContext,
        asking: note::Asking,
        focus: Option<String>,
    },
    /// The model's answer to a question, or none.
    Note {
        id: String,
        text: Option<String>,
        usage: Option<Usage>,
    },
    /// What a new session's model should see.
    Start,
    /// What the user typed after `/throughline`.
    Command {
        line: String,
    },
}

impl Plugin {
    pub async fn run(self, global: &Global) -> Result<()> {
        let started = Instant::now();
        let mut input = Vec::new();
        io::stdin().take(MAX_LOG_BYTES).read_to_end(&mut input)?;
        let request = parse(&input)?;
        let mut access = self.access.access();
        let host = self.agent.name;
        // The proxy then archives and compacts. The tools stay ours, since a resumed session goes on listing them.
        let is_proxied = caller::is_proxied(host);
        let settings = self.settings_for(&request, global);
        match &request.action {
            Action::Tools => return output::json(&ToolSpec::allowed_by(access)),
            // This is asked after every step.
            Action::Due { context, .. } if is_proxied || !context.may_be_due(&settings) => {
                return output::json(&json!({}));
            }
            Action::Question { .. } if is_proxied || !settings.notes => return output::json(&json!({})),
            Action::Due { .. } if request.log.is_none() && request.export.is_none() => {
                return output::json(&json!({"wants_history": true}));
            }
            _ => {}
        }

        let mut address = global.address(request.session.as_deref());
        address.host.get_or_insert_with(|| host.to_owned());
        address.project = request.folder.clone().or(address.project);
        let archiver = Archiver::open(global).await?;
        let engine = &archiver.engine;
        caller::note_contact(global, host);
        let is_lookup = matches!(request.action, Action::Tool { .. } | Action::Command { .. });
        if is_proxied {
            ensure!(is_lookup, "`throughline run --proxy` compacts this session's requests already");
            if let Some(subagent) = &request.agent {
                address.id = address.id.map(|id| format!("{id}/{subagent}"));
            }
        } else {
            match archive(&archiver, self.agent, address.clone(), &request).await {
                Ok(archived) => address = archived,
                // A lookup can answer from what is archived, but a compaction would drop the rest.
                Err(error) if is_lookup => output::note(format_args!("{error:#}")),
                Err(error) => return Err(error),
            }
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
            Action::Command { line } => json!(slash::answer(engine, &address, &line).await?),
            Action::Start => json!({"text": engine.opening_pins(&address, &settings).await?}),
            Action::Due { context, asking } => {
                match (engine.decide_for_host(&address, &context, &settings).await?, asking) {
                    (HostDecision::Compact(reason), _) => json!({"reason": reason}),
                    (HostDecision::AskForNote, Some(asking)) => {
                        json!({"question": asking.question(engine, &address, &context, &settings).await?})
                    }
                    _ => json!({}),
                }
            }
            Action::Question { context, asking, .. } => {
                json!({"question": asking.question(engine, &address, &context, &settings).await?})
            }
            Action::Note { id, text, usage } => {
                json!({"kept": engine.observe_note(&address, &id, text.as_deref(), usage).await?})
            }
            Action::Compact { context, waited, .. } => {
                let compaction = engine.compact_for_host(&address, &context, &settings).await?;
                notice::with(&compaction, context.tokens, started.elapsed() + Duration::from_millis(waited))
            }
        };
        output::json(&answer)
    }

    fn settings_for(&self, request: &Request, global: &Global) -> Settings {
        // A subagent cannot be made to compact early.
        let has_trigger = matches!(request.action, Action::Due { .. }) && request.agent.is_none();
        let mut settings = if has_trigger { self.settings.when_needed() } else { self.settings.now() };
        settings.notes = global.notes_in_agents() && !matches!(request.action, Action::Due { asking: None, .. });
        if let Action::Compact { focus, .. } | Action::Question { focus, .. } = &request.action {
            settings.focus = focus.clone().filter(|focus| !focus.trim().is_empty()).or(settings.focus);
        }
        settings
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
    if let Some(newest) = &request.newest {
        logs::wait_for_record(&log.path, newest).await;
    }
    // A host writes its log with the first reply.
    if matches!(request.action, Action::Command { .. }) && !log.path.exists() {
        return Ok(address);
    }
    let ingested = archiver.ingest_for_agent(&address, &log).await?;
    Ok(ingested.map_or(address, |ingested| Address::from(&ingested.session)))
}
