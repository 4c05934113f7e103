//! Codex's logs, and their 2025 form: a header, then bare items.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use throughline_core::{
    Format, Item, Origin, Role, ToolOutcome, Usage,
    raw_json::{self as json, Object},
};

use crate::{
    log::{
        CHECKPOINT_START, Form, History, Lines, Reader, SCRUBBED, Stop, Wire, provenance, reader, text_block, update,
    },
    wordings,
};

pub(super) const FORM: Form =
    Form::Lines(Lines { claims, stored_as: "Codex", reader: reader::<Codex>, session_field: None });

/// The items of the 2025 form, which share their place with records of other types.
const EARLY_ITEMS: &[&str] =
    &["message", "reasoning", "function_call", "local_shell_call", "custom_tool_call", "web_search_call"];

#[derive(Debug, Default, Serialize, Deserialize)]
struct Codex {
    /// A fork copies its parent's header after its own.
    has_header: bool,
    /// The latest calls that an event has reported on. Their results come after that.
    #[serde(default)]
    ended: Vec<(String, ToolOutcome)>,
}

/// Some of those calls never get a result of their own, such as a script's.
const MOST_ENDED: usize = 32;

fn claims(record: &Object<'_>) -> bool {
    // Most logs have records with an id and a time. The early header has nothing else, or what Codex adds.
    let has_own_shape =
        || record.fields().count() == 2 || record.fields().any(|(key, _)| matches!(key, "instructions" | "git"));
    match &*record.kind() {
        "session_meta" | "response_item" | "turn_context" => record.has("payload"),
        "" => record.has("record_type") || (is_early_header(record) && has_own_shape()),
        _ => false,
    }
}

fn is_early_header(record: &Object<'_>) -> bool {
    record.has("id") && record.has("timestamp") && !record.has("role")
}

impl Reader for Codex {
    fn format(&self) -> Format {
        Format::Responses
    }

    fn state(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn record(&mut self, record: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop> {
        let payload = || record.object("payload");
        match &*record.kind() {
            "response_item" => item(self, record, payload(), history, wire)?,
            "event_msg" => {
                let payload = payload();
                self.note_ending(&payload);
                event(&payload, history)?;
            }
            "session_meta" => self.header(&payload(), history, wire)?,
            "" if is_early_header(record) => self.header(record, history, wire)?,
            "turn_context" => {
                let context = payload();
                update(&mut history.model, context.name("model"));
                update(&mut history.folder, context.name("cwd"));
            }
            "compacted" => history.summary(payload().word("message")),
            kind if !record.has("payload") && EARLY_ITEMS.contains(&kind.trim_end_matches("_output")) => {
                item(self, record, record.clone(), history, wire)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Codex {
    fn header(&mut self, header: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        let spawner = || header.object("source").object("subagent").object("thread_spawn").name("parent_thread_id");
        history.session = header.name("id");
        history.parent = header.name("forked_from_id").or_else(spawner);
        history.folder = header.name("cwd");
        history.branch = header.object("git").name("branch");
        if let Some(text) = header.object("base_instructions").name("text").or_else(|| header.name("instructions")) {
            let system = Object::default().with_text("role", "system").with_text("content", &text);
            history.base_instructions.push(wire.parse(Format::Responses, &system.json())?);
        }
        Ok(())
    }

    fn note_ending(&mut self, event: &Object<'_>) {
        let has_failed = match &*event.kind() {
            "exec_command_end" => event.get("exit_code").map(|code| code != "0"),
            "patch_apply_end" => event.boolean("success").map(|success| !success),
            "mcp_tool_call_end" => {
                let result = event.object("result");
                if result.has("Err") { Some(true) } else { result.object("Ok").boolean("isError") }
            }
            _ => return,
        };
        if self.ended.len() == MOST_ENDED {
            self.ended.remove(0);
        }
        self.ended.push((event.word("call_id").into(), ToolOutcome::of_error_flag(has_failed)));
    }
}

fn item(
    codex: &mut Codex,
    record: &Object<'_>,
    mut item: Object<'_>,
    history: &mut History,
    wire: &dyn Wire,
) -> Result<(), Stop> {
    // Ids name replies that the provider never stored.
    let mut rest = item.take(|key| matches!(key, "id" | "timestamp") || key.starts_with("internal_"));
    rest.remove("timestamp");
    let mut provenance = provenance(record, &rest);
    match &*item.kind().into_owned() {
        "" | "ghost_snapshot" | "other" => return Ok(()),
        "compaction" | "compaction_summary" => {
            history.summary("");
            return Ok(());
        }
        "reasoning" if item.word("encrypted_content").contains(SCRUBBED) => item.remove("encrypted_content"),
        "agent_message" => {
            let content = json::list_of(&[text_block("input_text", &wire.text_of(item.get("content")))]);
            item = Object::of_kind("message").with_text("role", "user").with("content", content);
            provenance.injected = true;
        }
        "function_call_output" => {
            if let Some(content) = item.object("output").get("content").map(String::from) {
                item.set("output", content);
            }
        }
        _ => {}
    }
    for key in ["content", "encrypted_content"] {
        if !item.has(key) {
            item.remove(key);
        }
    }
    let message = wire.parse(Format::Responses, &item.json())?;
    provenance.injected |= message.role() == Role::System;
    if let Some(result) = message.results().next() {
        provenance.outcomes.extend(codex.ended.extract_if(.., |(id, _)| *id == result.call_id).last().map(|it| it.1));
    }
    match message.items() {
        [Item::Reasoning(reasoning)] if reasoning.text.is_empty() && !item.has("encrypted_content") => {}
        // Our hook's checkpoint is logged as a developer message.
        [Item::Text(text)] if message.role() == Role::System && text.text.starts_with(CHECKPOINT_START) => {}
        [Item::Text(text)] if message.role() == Role::User && wordings::opens(&text.text, |it| it.summaries) => {
            history.summary(&*text.text)
        }
        _ => history.messages.push(message.with_provenance(provenance)),
    }
    Ok(())
}

fn event(event: &Object<'_>, history: &mut History) -> Result<(), Stop> {
    match &*event.kind() {
        "task_started" => update(&mut history.window, event.number("model_context_window")),
        "token_count" => {
            let info = event.object("info");
            update(&mut history.window, info.number("model_context_window"));
            measure(&info.object("last_token_usage"), history);
        }
        "thread_rolled_back" => {
            let Some(skipped) = event.number("num_turns").and_then(|turns| turns.checked_sub(1)) else { return Ok(()) };
            let mut prompts =
                (0..history.messages.len()).rev().filter(|&at| history.messages[at].origin() == Origin::User);
            match prompts.nth(skipped) {
                None if history.resumed => return Err(Stop::NeedsAll),
                first => history.rewind(first.unwrap_or(0)),
            }
        }
        _ => {}
    }
    Ok(())
}

/// Puts a request's usage on the reply that it produced. The figures are repeated later, and the first count.
fn measure(counts: &Object<'_>, history: &mut History) {
    let count = |key| counts.number(key).unwrap_or(0);
    let reply = history.messages.iter_mut().rev().find(|message| message.role() == Role::Assistant);
    let Some(reply) = reply.filter(|reply| reply.provenance().usage.is_none() && count("input_tokens") > 0) else {
        return;
    };
    let mut usage = Usage::new(count("input_tokens"), count("output_tokens"));
    usage.cache_read = count("cached_input_tokens");
    let mut provenance = reply.provenance().clone();
    provenance.usage = Some(usage);
    *reply = reply.clone().with_provenance(provenance);
}
