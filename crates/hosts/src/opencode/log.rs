//! A session of opencode, as `opencode export` prints it. It is written in Anthropic's format, whatever its provider.

use serde_json::{Map, Value, json};
use throughline_core::{
    Format, Message, Provenance, Result, ToolOutcome, Transcript, Usage,
    raw_json::{self as json, Object},
};

use crate::log::{Form, History, Refusal, Wire, leftovers, text_block, update};

pub(super) const FORM: Form = Form::Document { claims, read };
/// The result that we give a call that has none.
pub(super) const INTERRUPTED: &str = "[interrupted]";
const FORMAT: Format = Format::Anthropic;
/// Parts that only opencode's own screen and undo use.
const BOOKKEEPING: &[&str] = &["step-start", "step-finish", "snapshot", "patch", "retry", "agent", "compaction"];

fn claims(document: &Object<'_>) -> bool {
    let session = document.object("info");
    document.has("messages") && session.word("id").starts_with("ses") && session.has("directory")
}

pub(super) fn read<'a>(document: &'a Object<'a>, wire: &dyn Wire) -> Result<Transcript, Refusal<'a>> {
    let session = document.object("info");
    let mut history = History::default();
    history.session = session.name("id");
    history.folder = session.name("directory");
    // A fork names no parent, but it has a copy of what our plugin noted in that one.
    let noted = session.object("metadata").object("throughline").name("session");
    history.parent = session.name("parentID").or(noted.filter(|id| Some(id) != history.session.as_ref()));

    let list = document.get("messages").unwrap_or_default();
    let records = json::elements(list).map_err(|_| Refusal(list, "the messages must be a list".into()))?;
    for (at, raw) in records.iter().enumerate() {
        let record = Object::parse(raw).filter(|record| record.object("info").has("role") && record.has("parts"));
        let record =
            record.ok_or_else(|| Refusal(raw, "a message of opencode needs `info.role` and `parts`".into()))?;
        let info = record.object("info");
        let is_being_written = info.word("role") == "assistant" && !info.object("time").has("completed");
        if is_being_written && at + 1 == records.len() {
            break;
        }
        add(&info, &record.objects("parts"), &mut history, wire).map_err(|cause| Refusal(raw, cause.to_string()))?;
    }
    Ok(history.finish(FORMAT))
}

fn add(info: &Object<'_>, parts: &[Object<'_>], history: &mut History, wire: &dyn Wire) -> Result<()> {
    let is_reply = info.word("role") == "assistant";
    if is_reply && info.flag("summary") {
        let texts: Vec<String> =
            parts.iter().filter(|part| part.kind() == "text").filter_map(|part| part.name("text")).collect();
        history.summary(texts.join("\n"));
        return Ok(());
    }
    let is_content = |part: &&Object<'_>| !BOOKKEEPING.contains(&&*part.kind()) && !part.flag("ignored");
    let parts: Vec<&Object<'_>> = parts.iter().filter(is_content).collect();

    // A fork gives new ids to the messages that it copies, and keeps their times.
    let milliseconds = info.object("time").get("created").and_then(|time| time.parse::<u64>().ok());
    let id = milliseconds.map(|time| format!("{}-{time}", info.word("role")));
    let mut own = Provenance::default();
    own.time = milliseconds.map(|time| time / 1000);
    let mut follower = own.clone();
    follower.host_id = id.as_ref().map(|id| format!("{id}/2"));
    own.host_id = id;

    if is_reply {
        update(&mut history.model, info.name("modelID"));
        let (reasoning, said): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.kind() == "reasoning");
        let reasoning = json::list(reasoning.iter().filter_map(|part| part.get("text")));
        own.extra = leftovers(&info.clone().take(|key| key == "error").with("reasoning", reasoning));
        own.usage = usage(&info.object("tokens"));
        follower.extra = files_of_cut_results(&said);
        let calls = said.iter().filter(|part| part.kind() == "tool");
        follower.outcomes = calls.clone().map(|part| outcome(&part.object("state"))).collect();
        let results = calls.map(|part| result(part));
        history.messages.extend(message("assistant", said.iter().filter_map(|part| wire_block(part)), own, wire)?);
        history.messages.extend(message("user", results, follower, wire)?);
    } else {
        follower.injected = true;
        let (added, typed): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.flag("synthetic"));
        history.messages.extend(message("user", typed.iter().filter_map(|part| wire_block(part)), own, wire)?);
        history.messages.extend(message("user", added.iter().filter_map(|part| wire_block(part)), follower, wire)?);
    }
    Ok(())
}

fn message(
    role: &str,
    blocks: impl Iterator<Item = Object<'static>>,
    about: Provenance,
    wire: &dyn Wire,
) -> Result<Option<Message>> {
    let blocks: Vec<_> = blocks.collect();
    if blocks.is_empty() {
        return Ok(None);
    }
    let fields = Object::default().with_text("role", role).with("content", json::list_of(&blocks));
    Ok(Some(wire.parse(FORMAT, &fields.json())?.with_provenance(about)))
}

fn wire_block(part: &Object<'_>) -> Option<Object<'static>> {
    match &*part.kind() {
        "text" => part.name("text").map(|text| text_block("text", &text)),
        "subtask" => part.name("prompt").map(|text| text_block("text", &text)),
        "file" => Some(file(part)),
        "tool" => {
            let input = part.object("state").get("input").unwrap_or("{}").to_owned();
            let call = Object::of_kind("tool_use").with_text("id", &part.word("callID"));
            Some(call.with_text("name", &part.word("tool")).with("input", input))
        }
        _ => Some(part.clone().into_owned()),
    }
}

/// A picture or a PDF with its bytes. The text of any other file follows in a part of its own.
fn file(part: &Object<'_>) -> Object<'static> {
    let media_type = part.word("mime");
    let url = part.word("url");
    let kind = match &*media_type {
        "application/pdf" => Some("document"),
        other => other.starts_with("image/").then_some("image"),
    };
    match kind.zip(url.split_once(";base64,")) {
        Some((kind, (_, data))) => {
            let source = Object::of_kind("base64").with_text("media_type", &media_type).with_text("data", data);
            Object::of_kind(kind).with("source", source.json())
        }
        None => {
            text_block("text", &format!("[attached: {}]", part.name("filename").unwrap_or_else(|| url.into_owned())))
        }
    }
}

/// A command is `completed` whatever its exit code, and has a null for one if it was killed.
fn outcome(state: &Object<'_>) -> ToolOutcome {
    let metadata = state.object("metadata");
    let has_bad_exit = metadata.fields().any(|(key, code)| key == "exit" && code != "0");
    ToolOutcome::of_error_flag(Some(state.word("status") != "completed" || has_bad_exit))
}

fn result(part: &Object<'_>) -> Object<'static> {
    let state = part.object("state");
    let text = state.text("output").or(state.text("error")).unwrap_or(INTERRUPTED.into());
    let files: Vec<_> = state.objects("attachments").iter().map(file).collect();
    let content = if files.is_empty() {
        json::quote(&text)
    } else {
        json::list_of(&[vec![text_block("text", &text)], files].concat())
    };
    let result = Object::of_kind("tool_result").with_text("tool_use_id", &part.word("callID"));
    let result = result.with("content", content);
    if state.word("status") == "completed" { result } else { result.with("is_error", "true") }
}

/// Where opencode saved the whole of each result that it cut, for a caller that can read files.
fn files_of_cut_results(parts: &[&Object<'_>]) -> Option<String> {
    let file_of = |part: &&Object<'_>| {
        let path = part.object("state").object("metadata").name("outputPath")?;
        Some((part.name("callID")?, Value::from(path)))
    };
    let paths: Map<String, Value> = parts.iter().filter_map(file_of).collect();
    (!paths.is_empty()).then(|| json!({"outputPaths": paths}).to_string())
}

fn usage(counts: &Object<'_>) -> Option<Usage> {
    let cache = counts.object("cache");
    let [read, write] = ["read", "write"].map(|key| cache.number(key).unwrap_or(0));
    let input = counts.number("input").unwrap_or(0).saturating_add(read).saturating_add(write);
    let mut usage = Usage::new(input, counts.number("output").unwrap_or(0));
    usage.cache_read = read;
    usage.cache_write = write;
    (input > 0).then_some(usage)
}
