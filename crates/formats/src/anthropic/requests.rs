//! Instructions stand in the field `system`.

use serde_json::{Value, json};
use throughline_core::{Item, Message, Role};

use super::{Anthropic, FORMAT};
use crate::{
    api::{Outgoing, Requests},
    cache,
    client::{Endpoint, Question, ToolAnswer, ToolDefinition},
    json::{self, Object},
    request::has_no_tools,
    wire::{Layout, attachments, block},
};

impl Requests for Anthropic {
    fn endpoint(&self) -> Endpoint {
        Endpoint {
            usual_base: "https://api.anthropic.com",
            path: "/v1/messages",
            key_header: "x-api-key",
            key_prefix: "",
            headers: &[("anthropic-version", "2023-06-01")],
        }
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn instructions<'a>(&self, request: &'a Object<'_>) -> Option<&'a str> {
        request.get("system")
    }

    fn opening_compaction(&self, messages: &[Message]) -> usize {
        let [first, next, ..] = messages else { return 0 };
        let is_compaction = matches!(first.items(), [Item::Opaque(block), ..] if block.kind == "compaction");
        usize::from(is_compaction && has_no_tools(first) && next.role() == Role::User)
    }

    fn is_held_by_provider(&self, request: &Object<'_>) -> bool {
        request.object("thread").kind() == "continue"
    }

    fn resumes(&self, request: &Object<'_>) -> bool {
        request.object("resumption").has("token") || request.has("fallback_credit_token")
    }

    fn finish(&self, outgoing: &mut Outgoing<'_>) {
        cache::keep_markers(outgoing, FORMAT);
        let in_field = usize::from(outgoing.has_instructions_in_field(FORMAT));
        let system: Vec<_> = outgoing.instructions.extract_if(.., |message| message.role() == Role::System).collect();
        if outgoing.is_converted || system.len() > in_field {
            outgoing.envelope.get_or_insert_default().set("system", system_field(&system));
        }
    }

    fn tool(&self, ToolDefinition { name, description, parameters }: &ToolDefinition<'_>) -> Value {
        json!({"name": name, "description": description, "input_schema": parameters})
    }

    fn takes_our_tools(&self, request: &Object<'_>) -> bool {
        !request.has("thread")
    }

    fn tool_limits(&self) -> &'static [usize] {
        &[]
    }

    fn forbid_calls(&self, request: &mut Object<'_>) {
        request.set("tool_choice", r#"{"type":"none"}"#);
    }

    fn tool_answers(&self, answers: &[ToolAnswer]) -> Vec<Value> {
        let block = |answer: &ToolAnswer| {
            let content = attachments::content(answer, FORMAT);
            json!({"type": "tool_result", "tool_use_id": answer.call_id, "content": content, "is_error": answer.failed})
        };
        vec![json!({"role": "user", "content": answers.iter().map(block).collect::<Value>()})]
    }

    fn question(&self, question: &Question<'_>) -> Value {
        let messages = json!([{"role": "user", "content": question.user}]);
        let body = json!({"max_tokens": question.max_tokens, "system": question.system, "messages": messages});
        question.with_usual_fields(body)
    }
}

fn system_field(system: &[Message]) -> String {
    let layouts: Vec<_> = system.iter().filter_map(Layout::of).collect();

    let blocks: Vec<_> =
        layouts.iter().flat_map(Layout::blocks).filter(|block| !block::is_blank(block)).cloned().collect();
    match &layouts[..] {
        _ if blocks.is_empty() => json::quote(""),
        [only] if only.parts.len() == blocks.len() => only.fields.get("content").unwrap_or("\"\"").into(),
        _ => json::list_of(&blocks),
    }
}
