//! Instructions are the first messages of the list.

use serde_json::{Value, json};
use throughline_core::{Message, Role};

use super::{Chat, FORMAT};
use crate::{
    adapt,
    api::{Outgoing, Requests},
    cache,
    client::{Endpoint, Question, ToolAnswer, ToolDefinition},
    json::Object,
};

impl Requests for Chat {
    fn endpoint(&self) -> Endpoint {
        Endpoint::of_openai("/chat/completions")
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn instructions<'a>(&self, _: &'a Object<'_>) -> Option<&'a str> {
        None
    }

    fn finish(&self, outgoing: &mut Outgoing<'_>) {
        cache::keep_markers(outgoing, FORMAT);
        if outgoing.source.format == FORMAT {
            cache::keep_breakpoint(&outgoing.source.messages, &mut outgoing.messages);
        }
        if outgoing.is_converted {
            outgoing.messages.iter_mut().for_each(suit_local_templates);
        }
    }

    fn tool(&self, ToolDefinition { name, description, parameters }: &ToolDefinition<'_>) -> Value {
        json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
    }

    fn takes_our_tools(&self, request: &Object<'_>) -> bool {
        request.get("n").is_none_or(|choices| choices == "1") && !request.has("functions")
    }

    fn forbid_calls(&self, request: &mut Object<'_>) {
        request.set("tool_choice", r#""none""#);
    }

    fn tool_answers(&self, answers: &[ToolAnswer]) -> Vec<Value> {
        answers
            .iter()
            .map(|answer| json!({"role": "tool", "tool_call_id": answer.call_id, "content": answer.text}))
            .collect()
    }

    fn question(&self, question: &Question<'_>) -> Value {
        let limit = if question.uses_newer_limit { "max_completion_tokens" } else { "max_tokens" };
        let messages =
            json!([{"role": "system", "content": question.system}, {"role": "user", "content": question.user}]);
        question.with_usual_fields(json!({limit: question.max_tokens, "messages": messages}))
    }
}

/// Nothing tells which server a converted list is for, and local templates refuse a late system message.
fn suit_local_templates(message: &mut Message) {
    if message.role() == Role::System && Object::parse(message.raw()).is_some_and(|it| it.word("role") == "system") {
        let demoted = adapt::as_users(message);
        *message = adapt::with_hosts_words_marked(&demoted).unwrap_or(demoted);
    }
}
