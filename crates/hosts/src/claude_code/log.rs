//! Claude Code's logs. Each record is one message, so a reply that is still being written never changes an earlier one.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use throughline_core::{Format, Message, Origin, Result, raw_json::Object};

use super::queue::Queue;
use crate::log::{CHECKPOINT_START, Form, Hashes, History, Lines, Reader, Stop, Wire, provenance, reader, update};

pub(super) const FORM: Form =
    Form::Lines(Lines { claims, stored_as: "Claude", reader: reader::<Claude>, session_field: Some("sessionId") });

/// Fields that are read elsewhere, repeat on every record, or repeat an output.
const ROUTINE: &[&str] = &[
    "type", "message", "uuid", "parentUuid", "timestamp", "sessionId", "cwd", "gitBranch", "version", "userType",
    "isSidechain", "isMeta", "slug", "entrypoint", "toolUseResult", "requestId", "promptId", "sourceToolAssistantUUID",
    "content", "operation", "attachment",
];

#[derive(Debug, Default, Serialize, Deserialize)]
struct Claude {
    seen: Hashes,
    /// The parents of the prompts on the current branch and on abandoned ones.
    prompted: Hashes,
    /// For the prompts of this part: the parent, and how many messages come before.
    #[serde(skip)]
    prompts: Vec<(String, usize)>,
    /// The abandoned branch that each record of an inline sidechain is in, once that has a message.
    #[serde(skip)]
    sidechains: HashMap<String, Option<usize>>,
    queue: Queue,
    /// Whether this is a subagent's own file, once a message has shown it.
    is_subagent: Option<bool>,
    /// Whether no message has come since the last compaction began.
    #[serde(default)]
    awaits_summary: bool,
}

fn claims(record: &Object<'_>) -> bool {
    match &*record.kind() {
        "user" | "assistant" if record.get("message").is_some_and(|json| json.starts_with('{')) => true,
        "summary" | "file-history-snapshot" | "queue-operation" | "permission-mode" => true,
        _ => record.has("sessionId") && record.has("uuid"),
    }
}

impl Reader for Claude {
    fn format(&self) -> Format {
        Format::Anthropic
    }

    fn state(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn record(&mut self, record: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop> {
        let kind = record.kind();
        let is_message = matches!(&*kind, "user" | "assistant") && record.has("message");
        if is_message && self.is_subagent.is_none() {
            let agent = record.name("agentId").filter(|_| record.flag("isSidechain"));
            self.is_subagent = Some(agent.is_some());
            history.session = agent.map(|agent| format!("agent-{agent}"));
        }
        let is_read = is_message || matches!(&*kind, "queue-operation" | "system" | "attachment");
        if is_read && self.is_repeat(record, is_message) {
            return Ok(());
        }
        if record.flag("isSidechain") && self.is_subagent != Some(true) {
            return self.sidechain(record, is_message, history, wire);
        }
        if is_message || history.session.is_none() {
            self.session(record, history)?;
            update(&mut history.folder, record.name("cwd"));
            update(&mut history.branch, record.name("gitBranch"));
        }
        let queued = match &*kind {
            _ if is_message => return self.message(record, history, wire),
            "queue-operation" => self.queue.operate(record, wire)?,
            "attachment" if holds_instructions(record) => {
                history.messages.extend(instructions(record, wire)?);
                None
            }
            "attachment" => {
                let attachment = record.object("attachment");
                let prompt = attachment.get("prompt").filter(|_| attachment.kind() == "queued_command");
                prompt.filter(|prompt| self.queue.is_news(prompt, wire)).map(String::from)
            }
            "system" if record.word("subtype") == "compact_boundary" => {
                history.summary("");
                self.awaits_summary = true;
                None
            }
            _ => None,
        };
        if let Some(content) = queued {
            history.messages.push(message(record, "user", &Object::default().with("content", content), wire)?);
        }
        Ok(())
    }
}

impl Claude {
    fn is_repeat(&mut self, record: &Object<'_>, is_message: bool) -> bool {
        let is_attached = || record.object("attachment").has("prompt") || holds_instructions(record);
        match record.name("uuid") {
            Some(uuid) if is_message || record.has("compactMetadata") || is_attached() => {
                // What a compaction keeps is logged again, under a new id.
                let is_copy = record.name("copyOf").is_some_and(|original| self.seen.contains(&original));
                !self.seen.insert(&uuid) || is_copy
            }
            _ => false,
        }
    }

    /// A resumed session's file can start with its parent's records, so the last id is its own.
    fn session(&self, record: &Object<'_>, history: &mut History) -> Result<(), Stop> {
        let Some(id) = record.name("sessionId") else { return Ok(()) };
        if self.is_subagent == Some(true) {
            history.parent = Some(id.clone());
        } else if history.session.as_ref() != Some(&id) {
            if history.resumed && history.session.is_some() {
                return Err(Stop::NeedsAll);
            }
            history.parent = history.session.replace(id.clone());
        }
        // A fork gives its own id to what it copies, but a reply still names the session that asked for it.
        if self.is_subagent != Some(true) {
            update(&mut history.parent, record.name("requestSessionId").filter(|asker| *asker != id));
        }
        Ok(())
    }

    fn message(&mut self, record: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop> {
        let body = record.object("message");
        let text = || wire.text_of(body.get("content"));
        // Our plugin's checkpoint is logged as a plain message of the user's.
        let is_checkpoint = std::mem::take(&mut self.awaits_summary) && text().starts_with(CHECKPOINT_START);
        if is_checkpoint || record.flag("isCompactSummary") {
            history.summary(text());
            return Ok(());
        }
        let message = message(record, &record.kind(), &body, wire)?;
        update(&mut history.model, body.name("model").filter(|model| model != SYNTHETIC));
        if record.kind() == "user" && message.results().next().is_none() {
            self.queue.saw_prompt(body.get("content").unwrap_or_default(), wire);
            if message.origin() == Origin::User && record.fields().any(|(key, _)| key == "parentUuid") {
                self.prompt(format!("{} {}", record.word("sessionId"), record.word("parentUuid")), history)?;
            }
        }
        history.messages.push(message);
        Ok(())
    }

    /// A prompt with the same parent as an earlier one takes its place.
    fn prompt(&mut self, parent: String, history: &mut History) -> Result<(), Stop> {
        if !self.prompted.insert(&parent) {
            match self.prompts.iter().rposition(|(known, _)| *known == parent) {
                Some(at) => {
                    history.rewind(self.prompts[at].1);
                    self.prompts.truncate(at);
                    self.sidechains.clear();
                }
                None if history.resumed => return Err(Stop::NeedsAll),
                None => {}
            }
        }
        self.prompts.push((parent, history.messages.len()));
        Ok(())
    }

    fn sidechain(
        &mut self,
        record: &Object<'_>,
        is_message: bool,
        history: &mut History,
        wire: &dyn Wire,
    ) -> Result<(), Stop> {
        let mut branch = match self.sidechains.get(&*record.word("parentUuid")) {
            Some(branch) => *branch,
            None if history.resumed && record.has("parentUuid") => return Err(Stop::NeedsAll),
            None => None,
        };
        if is_message {
            let message = message(record, &record.kind(), &record.object("message"), wire)?;
            let branch = *branch.get_or_insert_with(|| history.branch_off(Vec::new()));
            history.abandoned[branch].messages.push(message);
        }
        self.sidechains.extend(record.name("uuid").map(|uuid| (uuid, branch)));
        Ok(())
    }
}

fn holds_instructions(record: &Object<'_>) -> bool {
    matches!(&*record.object("attachment").kind(), "instructions" | "nested_memory")
}

/// The project's instructions in an attachment, as the host sent them.
fn instructions(record: &Object<'_>, wire: &dyn Wire) -> Result<Option<Message>> {
    let mut texts: Vec<String> = record.objects("rendered").iter().filter_map(|part| part.name("content")).collect();
    if texts.is_empty() {
        // Older versions log only the files.
        let attachment = record.object("attachment");
        let files = [attachment.objects("files"), vec![attachment.object("content")]].concat();
        let rendered = |file: &Object<'_>| {
            let path = file.name("path")?;
            let text = file.name("content")?;
            Some(format!("<system-reminder>\nContents of {path} (instructions):\n\n{text}\n</system-reminder>"))
        };
        texts = files.iter().filter_map(rendered).collect();
    }
    if texts.is_empty() {
        return Ok(None);
    }
    let mut fields = record.clone().with("isMeta", "true");
    fields.take(|key| key.starts_with("rendered"));
    let message = message(&fields, "user", &Object::default().with_text("content", &texts.join("\n")), wire)?;
    // A request has these words inside a prompt, so no history may fork for having or lacking them.
    Ok(Some(message.without_identity()))
}

/// The model of replies that the host wrote itself.
const SYNTHETIC: &str = "<synthetic>";

fn message(record: &Object<'_>, role: &str, body: &Object<'_>, wire: &dyn Wire) -> Result<Message> {
    let fields = Object::default().with_text("role", role).with("content", body.get("content").unwrap_or("[]"));
    let mut provenance = provenance(record, &record.clone().take(|key| !ROUTINE.contains(&key)));
    let synthetic = body.word("model") == SYNTHETIC;
    // A copy whose original is in a parent's log must be known there by its content.
    provenance.host_id = record.name("uuid").filter(|_| !record.has("copyOf"));
    provenance.injected = synthetic || record.flag("isMeta");
    provenance.usage = body.get("usage").filter(|_| !synthetic).and_then(|usage| wire.usage(Format::Anthropic, usage));
    Ok(wire.message(Format::Anthropic, fields)?.with_provenance(provenance))
}
