//! pi's logs. Its messages have a shape of their own, and are written in the format of the session's first provider.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use throughline_core::{
    Format, ToolOutcome, Usage,
    raw_json::{self as json, Object},
};

use crate::log::{Form, Hashes, History, Lines, Reader, Stop, Wire, provenance, reader, update};

pub(super) const FORM: Form = Form::Lines(Lines { claims, stored_as: "Pi", reader: reader::<Pi>, session_field: None });

const ANTHROPIC: Format = Format::Anthropic;
const LEFTOVERS: &[&str] = &["stopReason", "errorMessage", "exitCode", "cancelled", "truncated", "customType"];

#[derive(Debug, Default, Serialize, Deserialize)]
struct Pi {
    format: Option<Format>,
    /// Later logs form a tree: these are the newest entry, and all of them.
    leaf: Option<String>,
    seen: Hashes,
    /// How many messages of this part lead up to and include each entry on the current branch.
    #[serde(skip)]
    path: Vec<(String, usize)>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

fn claims(record: &Object<'_>) -> bool {
    match &*record.kind() {
        "session" => record.has("id"),
        "message" => record.get("message").is_some_and(|json| json.starts_with('{')),
        _ => false,
    }
}

impl Reader for Pi {
    fn format(&self) -> Format {
        self.format.unwrap_or(ANTHROPIC)
    }

    fn state(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn record(&mut self, record: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop> {
        let kind = record.kind();
        let id = record.name("id").filter(|_| kind != "session");
        if id.as_ref().is_some_and(|id| !self.seen.insert(id)) {
            return Ok(());
        }
        if let Some(parent) = record.name("parentId").filter(|parent| Some(parent) != self.leaf.as_ref()) {
            self.branch_from(&parent, history)?;
        }
        match &*kind {
            "session" if history.session.is_none() => {
                history.session = record.name("id");
                history.folder = record.name("cwd");
                history.parent =
                    record.name("branchedFrom").or_else(|| record.name("parentSession")).map(|path| session_in(&path));
                self.provider(record, history);
            }
            "model_change" => self.provider(record, history),
            "compaction" | "branch_summary" => history.summary(record.word("summary")),
            "message" => self.message(record, &record.object("message"), history, wire)?,
            "custom_message" => self.message(record, record, history, wire)?,
            _ => {}
        }
        if let Some(id) = id {
            self.places.insert(id.clone(), self.path.len());
            self.path.push((id.clone(), history.messages.len()));
            self.leaf = Some(id);
        }
        Ok(())
    }
}

impl Pi {
    fn branch_from(&mut self, parent: &str, history: &mut History) -> Result<(), Stop> {
        match self.places.get(parent).copied().filter(|&at| self.path.get(at).is_some_and(|(id, _)| id == parent)) {
            Some(at) => {
                history.rewind(self.path[at].1);
                self.path.truncate(at + 1);
            }
            None if history.resumed && self.seen.contains(parent) => return Err(Stop::NeedsAll),
            None => {}
        }
        Ok(())
    }

    fn provider(&mut self, record: &Object<'_>, history: &mut History) {
        update(&mut history.model, record.name("modelId"));
        self.format = self.format.or(record.text("provider").map(|provider| match &*provider {
            "anthropic" | "amazon-bedrock" => ANTHROPIC,
            "openai" | "openai-codex" | "azure-openai-responses" => Format::Responses,
            _ => Format::Chat,
        }));
    }

    fn message(
        &mut self,
        record: &Object<'_>,
        body: &Object<'_>,
        history: &mut History,
        wire: &dyn Wire,
    ) -> Result<(), Stop> {
        let format = *self.format.get_or_insert(ANTHROPIC);
        let signs = format == ANTHROPIC && body.text("api").is_none_or(|api| api == "anthropic-messages");
        let mut parts = body.objects("content");
        let unsendable =
            |part: &mut Object<'_>| part.kind() == "thinking" && !(signs && part.name("thinkingSignature").is_some());
        let reasoning: Vec<_> =
            parts.extract_if(.., unsendable).filter_map(|part| part.get("thinking").map(String::from)).collect();
        let rest = body.clone().take(|key| LEFTOVERS.contains(&key)).with("reasoning", json::list(reasoning));
        let mut provenance = provenance(record, &rest);
        provenance.host_id = record.name("id");
        let content = || match body.get("content") {
            Some(text) if text.starts_with('"') => text.to_owned(),
            _ => json::list(parts.iter().map(|part| wire_block(part).json())),
        };
        let said = |role: &str| Object::default().with_text("role", role).with("content", content());
        let fields = match &*body.word("role") {
            "user" => said("user"),
            "assistant" => {
                update(&mut history.model, body.name("model"));
                provenance.usage = usage(&body.object("usage"));
                said("assistant")
            }
            "toolResult" => {
                provenance.outcomes.push(ToolOutcome::of_error_flag(body.boolean("isError")));
                result(body, content())
            }
            "bashExecution" => {
                provenance.injected = true;
                let command = body.word("command");
                let output = body.word("output");
                let text = format!("<user_shell_command>\n$ {command}\n{output}\n</user_shell_command>");
                Object::default().with_text("role", "user").with_text("content", &text)
            }
            _ => {
                provenance.injected = true;
                said("user")
            }
        };
        let message = wire.parse(ANTHROPIC, &fields.json())?;
        // A reply that was aborted before its first word is not part of the conversation.
        if message.items().is_empty() {
            return Ok(());
        }
        let messages = if format == ANTHROPIC { vec![message] } else { wire.translate(&message, format) };
        for message in messages {
            history.messages.push(message.with_provenance(provenance.clone()));
            provenance.host_id = None;
        }
        Ok(())
    }
}

fn result(body: &Object<'_>, content: String) -> Object<'static> {
    // Anthropic refuses an error that says nothing.
    let is_error = body.flag("isError") && !matches!(&*content, "\"\"" | "[]");
    let mut block =
        Object::of_kind("tool_result").with_text("tool_use_id", &body.word("toolCallId")).with("content", content);
    if is_error {
        block.set("is_error", "true");
    }
    Object::default().with_text("role", "user").with("content", json::list_of(&[block]))
}

/// The id in the name of a session's file, `<time>_<id>.jsonl`.
fn session_in(path: &str) -> String {
    path.rsplit(['/', '\\', '_']).next().unwrap_or(path).trim_end_matches(".jsonl").into()
}

fn usage(counts: &Object<'_>) -> Option<Usage> {
    let [input, output, read, write] =
        ["input", "output", "cacheRead", "cacheWrite"].map(|key| counts.number(key).unwrap_or(0));
    let mut usage = Usage::new(input.saturating_add(read).saturating_add(write), output);
    usage.cache_read = read;
    usage.cache_write = write;
    usage.cache_write_hour = counts.number("cacheWrite1h").unwrap_or(0);
    (usage.input > 0).then_some(usage)
}

/// A block in Anthropic's spelling.
fn wire_block(part: &Object<'_>) -> Object<'static> {
    let field = |key| part.get(key).unwrap_or("\"\"").to_owned();
    match &*part.kind() {
        "text" => Object::of_kind("text").with("text", field("text")),
        "image" => {
            let source = Object::of_kind("base64").with("media_type", field("mimeType")).with("data", field("data"));
            Object::of_kind("image").with("source", source.json())
        }
        "toolCall" => {
            let call = Object::of_kind("tool_use").with("id", field("id")).with("name", field("name"));
            call.with("input", part.get("arguments").unwrap_or("{}").to_owned())
        }
        "thinking" if part.flag("redacted") => {
            Object::of_kind("redacted_thinking").with("data", field("thinkingSignature"))
        }
        "thinking" => Object::of_kind("thinking")
            .with("thinking", field("thinking"))
            .with("signature", field("thinkingSignature")),
        _ => part.clone().into_owned(),
    }
}
