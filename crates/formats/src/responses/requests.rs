//! The list is `input`. It may be a string, or be left to the provider to remember.

use serde_json::{Value, json};
use throughline_core::{Entry, Message, Repair, RepairKind, Role};

use super::{
    FORMAT, Responses,
    reasoning::{needs_store, stores_nothing, without_stored},
};
use crate::{
    api::{Outgoing, Requests},
    cache,
    client::{Endpoint, Question, ToolAnswer, ToolDefinition},
    json::Object,
    wire,
};

const UNLOADABLE_REASONING: &str = "with `store: false`, reasoning that lacks its `encrypted_content` cannot be sent and \
                                    is left out; ask for it with `include`";

impl Requests for Responses {
    fn endpoint(&self) -> Endpoint {
        Endpoint::of_openai("/responses")
    }

    fn list_key(&self) -> &'static str {
        "input"
    }

    fn instructions<'a>(&self, request: &'a Object<'_>) -> Option<&'a str> {
        request.get("instructions").filter(|json| json.starts_with('"'))
    }

    fn without_list(&self, request: &Object<'_>) -> Option<Vec<Message>> {
        match request.get("input") {
            Some(text) if text.starts_with('"') => {
                Some(vec![wire::build(FORMAT, &Object::default().with_text("role", "user").with("content", text))])
            }
            None if self.is_held_by_provider(request) || request.has("prompt") => Some(Vec::new()),
            _ => None,
        }
    }

    fn opening_compaction(&self, messages: &[Message]) -> usize {
        let is_compaction = |message: &Message| message.items().len() == 1 && wire::has_opaque(message, "compaction");
        let opening = messages.iter().take_while(|message| message.role() == Role::User || message.can_lead()).count();
        messages[..opening].iter().rposition(is_compaction).map_or(0, |at| at + 1)
    }

    fn is_held_by_provider(&self, request: &Object<'_>) -> bool {
        request.has("previous_response_id") || request.has("conversation")
    }

    fn note(&self, request: &Object<'_>, messages: &[Message]) -> Option<&'static str> {
        (stores_nothing(request) && messages.iter().any(needs_store)).then_some(UNLOADABLE_REASONING)
    }

    fn finish(&self, outgoing: &mut Outgoing<'_>) {
        if outgoing.envelope.as_ref().is_some_and(stores_nothing) {
            outgoing.messages = without_stored(&outgoing.messages);
        }
        if outgoing.source.format == FORMAT {
            cache::keep_breakpoint(&outgoing.source.messages, &mut outgoing.messages);
        }
        if outgoing.has_instructions_in_field(FORMAT) && !outgoing.instructions.is_empty() {
            outgoing.instructions.remove(0);
        }
    }

    fn repairs_for(&self, request: &Object<'_>, entries: &[Entry]) -> Vec<Repair> {
        let removed = entries.iter().filter(|entry| stores_nothing(request) && needs_store(&entry.message));
        removed
            .map(|entry| Repair::new(RepairKind::Reasoning, entry.first, "removed reasoning that is not stored"))
            .collect()
    }

    fn tool(&self, ToolDefinition { name, description, parameters }: &ToolDefinition<'_>) -> Value {
        json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
    }

    fn takes_our_tools(&self, request: &Object<'_>) -> bool {
        !request.flag("background")
    }

    fn forbid_calls(&self, request: &mut Object<'_>) {
        request.set("tool_choice", r#""none""#);
    }

    fn tool_answers(&self, answers: &[ToolAnswer]) -> Vec<Value> {
        let item = |answer: &ToolAnswer| {
            let output = wire::attachments::content(answer, FORMAT);
            json!({"type": "function_call_output", "call_id": answer.call_id, "output": output})
        };
        answers.iter().map(item).collect()
    }

    fn question(&self, question: &Question<'_>) -> Value {
        let input = json!([{"role": "user", "content": question.user}]);
        let body = json!({"max_output_tokens": question.max_tokens, "store": false, "instructions": question.system, "input": input});
        question.with_usual_fields(body)
    }
}
