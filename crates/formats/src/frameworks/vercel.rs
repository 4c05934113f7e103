//! The Vercel AI SDK's messages, from version 4 on: those for a model, which have `content`, and those for a user
//! interface, which have `parts` and hold a whole turn with its results.

use std::mem::take;

use throughline_core::{Error, ErrorKind, Message, Result, ToolOutcome};

use super::draft::{self, Draft};
use crate::{
    json::{self, Object},
    wire::block,
};

/// Fields that the Chat messages say again.
const READ: &[&str] = &["role", "content", "parts", "toolInvocations", "experimental_attachments"];

pub(super) fn claims(message: &Object<'_>) -> bool {
    if !message.has("role") {
        return false;
    }
    let is_for_interface = |part: &Object<'_>| match &*part.kind() {
        "text" => part.has("text"),
        kind => kind == "step-start" || part.has("toolCallId") || part.has("toolInvocation") || part.has("mediaType"),
    };
    let is_for_model = |part: &Object<'_>| match &*part.kind() {
        "tool-call" | "tool-result" => part.has("toolCallId"),
        "image" => part.has("image"),
        "file" => part.has("mediaType") || part.has("mimeType"),
        "reasoning" => part.has("text"),
        _ => false,
    };
    message.has("toolInvocations")
        || message.has("experimental_attachments")
        || message.objects("parts").iter().any(is_for_interface)
        || message.objects("content").iter().any(is_for_model)
}

/// A provider's own calls and results.
pub(super) fn rules_out(message: &Object<'_>) -> bool {
    let is_providers = |block: &Object<'_>| matches!(&*block.kind(), "tool_use" | "tool_result");
    ["tool_calls", "tool_call_id", "call_id"].iter().any(|key| message.has(key))
        || message.objects("content").iter().any(is_providers)
}

pub(super) fn read(message: &Object<'_>) -> Result<Vec<Message>> {
    let role = message.word("role");
    let mut turn = Turn { role: &role, step: Draft::default(), results: Vec::new(), written: Vec::new() };
    // Version 4 repeats the text of `parts` in `content`.
    let has_parts = message.get("parts").is_some_and(|parts| json::compact(parts) != "[]");
    match message.get(if has_parts { "parts" } else { "content" }) {
        Some(text) if text.starts_with('"') => turn.step.text(&json::text(text).unwrap_or_default()),
        Some(list) => {
            let not_parts = || Error::new(ErrorKind::Input, "its content must be a string or a list of objects");
            json::objects(list).ok_or_else(not_parts)?.iter().for_each(|part| turn.add(part));
        }
        None => {}
    }
    if !has_parts {
        message.objects("toolInvocations").iter().for_each(|invocation| turn.add_invocation(invocation));
    }
    message.objects("experimental_attachments").iter().for_each(|file| add_content(&mut turn.step, file));
    turn.end_step();

    let mut rest = message.clone();
    rest.take(|key| READ.contains(&key));
    turn.written.iter().map(|(fields, outcome)| draft::message(fields, &take(&mut rest), *outcome)).collect()
}

/// What one saved message becomes: for each step, what was said, and then the results of its calls.
struct Turn<'a> {
    role: &'a str,
    step: Draft,
    results: Vec<(Object<'static>, ToolOutcome)>,
    written: Vec<(Object<'static>, ToolOutcome)>,
}

impl Turn<'_> {
    fn add(&mut self, part: &Object<'_>) {
        let id = part.word("toolCallId");
        match &*part.kind() {
            "step-start" => self.end_step(),
            "tool-call" => self.step.call(&id, &part.word("toolName"), part.get("input").or(part.get("args"))),
            "tool-result" => self.results.push((model_result(part).in_answer_to(&id), outcome(part))),
            "tool-invocation" => self.add_invocation(&part.object("toolInvocation")),
            // The application settles these before a model sees the list. A denial comes back as a result.
            "tool-approval-request" | "tool-approval-response" => {}
            kind if part.has("toolCallId") => {
                let name = part.name("toolName").unwrap_or_else(|| kind.strip_prefix("tool-").unwrap_or(kind).into());
                self.step.call(&id, &name, part.get("input").or(part.get("rawInput")));
                self.results.extend(interface_result(part).map(|result| (result.in_answer_to(&id), outcome(part))));
            }
            kind => {
                // Words after a result are a new step, also where nothing marks one.
                if !self.results.is_empty() && matches!(kind, "text" | "reasoning") {
                    self.end_step();
                }
                add_content(&mut self.step, part);
            }
        }
    }

    /// Version 4's call with its result.
    fn add_invocation(&mut self, invocation: &Object<'_>) {
        let id = invocation.word("toolCallId");
        self.step.call(&id, &invocation.word("toolName"), invocation.get("args"));
        if invocation.has("result") || invocation.word("state") == "result" {
            self.results.push((of_value(invocation.get("result")).in_answer_to(&id), outcome(invocation)));
        }
    }

    fn end_step(&mut self) {
        let step = take(&mut self.step);
        if !step.is_empty() {
            self.written.push((step.in_role(self.role), ToolOutcome::Unknown));
        }
        self.written.append(&mut self.results);
    }
}

/// Adds a part that is no call or result.
fn add_content(draft: &mut Draft, part: &Object<'_>) {
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| part.name(key));
    let kind = part.kind();
    match &*kind {
        "text" if part.has("text") => draft.text(&part.word("text")),
        "reasoning" | "redacted-reasoning" => draft.reasoning(&first_of(&["text", "reasoning"]).unwrap_or_default()),
        "" | "image" | "image-data" | "image-url" | "file" | "file-data" | "file-url" | "media" => {
            let media_type = first_of(&["mediaType", "mimeType", "contentType"]).unwrap_or_else(|| kind.to_string());
            let source = first_of(&["image", "data", "url"]).unwrap_or_default();
            // Chat has a `file` block of another shape.
            let whole = part.clone().with_text("type", "attachment");
            draft.file(&media_type, &source, first_of(&["filename", "name"]), &whole);
        }
        _ => draft.block(part),
    }
}

/// A model's result tells by the type of its output, an interface's by its state, and version 4's by a flag.
fn outcome(result: &Object<'_>) -> ToolOutcome {
    let output = result.object("output");
    let status = if result.kind() == "tool-result" { output.kind() } else { result.word("state") };
    match &*status {
        "error-text" | "error-json" | "execution-denied" | "output-error" | "output-denied" => ToolOutcome::Failed,
        "text" | "json" | "content" | "output-available" if !result.flag("preliminary") => ToolOutcome::Worked,
        _ => ToolOutcome::of_error_flag(result.boolean("isError")),
    }
}

fn model_result(part: &Object<'_>) -> Draft {
    let output = part.object("output");
    match &*output.kind() {
        "content" => {
            let mut draft = Draft::default();
            output.objects("value").iter().for_each(|part| add_content(&mut draft, part));
            draft
        }
        "execution-denied" => denial(&output),
        "text" | "json" | "error-text" | "error-json" => of_value(output.get("value")),
        _ => of_value(part.get("output").or(part.get("result"))),
    }
}

/// `None` while the tool has not answered.
fn interface_result(part: &Object<'_>) -> Option<Draft> {
    match &*part.word("state") {
        "output-denied" => Some(denial(&part.object("approval"))),
        "output-available" | "output-error" => Some(of_value(part.get("errorText").or(part.get("output")))),
        _ => part.get("output").map(|output| of_value(Some(output))),
    }
}

fn denial(decision: &Object<'_>) -> Draft {
    let mut draft = Draft::default();
    draft.text(format!("The call was denied. {}", decision.word("reason")).trim_end());
    draft
}

/// A result that is a string, or any other JSON.
fn of_value(json: Option<&str>) -> Draft {
    let mut draft = Draft::default();
    draft.text(&block::arguments(json));
    draft
}
