//! The list is `contents`, instructions stand in `systemInstruction`, and the model is named in the path.

use serde_json::{Value, json};
use throughline_core::{Entry, Message, Repair, RepairKind, Role};

use super::{
    FORMAT, Gemini,
    parts::{self, Field},
    signatures,
};
use crate::{
    api::{Outgoing, Requests},
    client::{Endpoint, Question, Route, ToolAnswer, ToolDefinition},
    json::{self, Object},
    wire::{self, Layout, block},
};

const WHOLE: &str = ":generateContent";
const STREAMED: &str = ":streamGenerateContent";

const INSTRUCTIONS: Field = Field::new("systemInstruction", "system_instruction");
const CACHE: Field = Field::new("cachedContent", "cached_content");
const CONTINUATION: Field = Field::new("continuationToken", "continuation_token");
const DECLARATIONS: Field = Field::new("functionDeclarations", "function_declarations");
const TOOL_CONFIG: Field = Field::new("toolConfig", "tool_config");
const CALLING_CONFIG: Field = Field::new("functionCallingConfig", "function_calling_config");
const STREAMS_ARGUMENTS: Field = Field::new("streamFunctionCallArguments", "stream_function_call_arguments");
const GENERATION_CONFIG: Field = Field::new("generationConfig", "generation_config");
const CANDIDATE_COUNT: Field = Field::new("candidateCount", "candidate_count");

impl Requests for Gemini {
    fn endpoint(&self) -> Endpoint {
        Endpoint {
            usual_base: "https://generativelanguage.googleapis.com",
            path: "/v1beta/models/{model}:generateContent",
            key_header: "x-goog-api-key",
            key_prefix: "",
            headers: &[],
        }
    }

    fn route(&self, path: &str, query: &str) -> Option<Route> {
        // Some clients escape the colon.
        let path = path.replace("%3A", ":").replace("%3a", ":");
        let resource = path.strip_suffix(WHOLE).or_else(|| path.strip_suffix(STREAMED))?;
        let asks_for_events = query.split('&').any(|pair| matches!(pair, "alt=sse" | "$alt=sse" | "%24alt=sse"));
        Some(Route {
            model: resource.rsplit_once("/models/").map(|(_, model)| model.to_owned()),
            is_streamed: path.ends_with(STREAMED),
            has_unread_replies: path.ends_with(STREAMED) && !asks_for_events,
        })
    }

    fn list_key(&self) -> &'static str {
        "contents"
    }

    fn instructions<'a>(&self, request: &'a Object<'_>) -> Option<&'a str> {
        request.get(INSTRUCTIONS.key(request))
    }

    fn instruction_message(&self, field: &str) -> Object<'static> {
        let parts = match Object::parse(field) {
            Some(content) => content.get("parts").unwrap_or("[]").to_owned(),
            // The SDKs take a string here.
            None if field.starts_with('"') => json::list_of(&[Object::default().with("text", field)]),
            None => field.to_owned(),
        };
        Object::default().with_text("role", "system").with("parts", parts)
    }

    fn without_list(&self, request: &Object<'_>) -> Option<Vec<Message>> {
        let only = request.get("contents").filter(|json| json.starts_with('{'))?;
        Some(vec![wire::parse(FORMAT, only).ok()?])
    }

    fn is_held_by_provider(&self, request: &Object<'_>) -> bool {
        CACHE.text(request).is_some()
    }

    fn resumes(&self, request: &Object<'_>) -> bool {
        CONTINUATION.text(request).is_some()
    }

    fn finish(&self, outgoing: &mut Outgoing<'_>) {
        let source = outgoing.source;
        if signatures::are_demanded_by(source.model.as_deref()) && !source.held_by_provider {
            for at in signatures::missing_in(&outgoing.messages) {
                let message = &mut outgoing.messages[at];
                *message = signatures::with_stand_in(message).unwrap_or_else(|| message.clone());
            }
        }
        let in_field = usize::from(outgoing.has_instructions_in_field(FORMAT));
        let system: Vec<_> = outgoing.instructions.extract_if(.., |message| message.role() == Role::System).collect();
        if outgoing.is_converted {
            outgoing.envelope.get_or_insert_default();
        }
        if let Some(field) = (system.len() > in_field).then(|| instructions_field(&system)).flatten() {
            let request = outgoing.envelope.get_or_insert_default();
            request.set(INSTRUCTIONS.key(request), field);
        }
    }

    fn repairs_for(&self, request: &Object<'_>, entries: &[Entry]) -> Vec<Repair> {
        if !signatures::are_demanded_by(request.text("model").as_deref()) {
            return Vec::new();
        }
        let detail = "gave a call that lacks its thought signature Google's stand-in";
        let repair = |at: usize| Repair::new(RepairKind::Reasoning, entries[at].first, detail);
        signatures::missing_in(entries).into_iter().map(repair).collect()
    }

    fn tool(&self, ToolDefinition { name, description, parameters }: &ToolDefinition<'_>) -> Value {
        json!({DECLARATIONS.camel: [{"name": name, "description": description, "parametersJsonSchema": parameters}]})
    }

    fn takes_our_tools(&self, request: &Object<'_>) -> bool {
        let generation = GENERATION_CONFIG.object(request);
        let has_one_candidate = generation.number(CANDIDATE_COUNT.key(&generation)).is_none_or(|count| count <= 1);
        let config = TOOL_CONFIG.object(request);
        let calling = CALLING_CONFIG.object(&config);
        // Most models refuse functions beside Google's own tools.
        let tools = tools_of(request);
        let takes_functions = tools.is_empty() || tools.iter().any(|tool| DECLARATIONS.is_in(tool));
        has_one_candidate && takes_functions && !calling.flag(STREAMS_ARGUMENTS.key(&calling))
    }

    fn tool_count(&self, request: &Object<'_>) -> usize {
        tools_of(request).iter().map(|tool| declarations_of(tool).len()).sum()
    }

    fn tool_limits(&self) -> &'static [usize] {
        &[128, 512]
    }

    /// Vertex AI refuses functions that are spread over several tools, so they join the client's.
    fn add_tools(&self, request: &mut Object<'_>, added: &[String]) {
        let mut tools = tools_of(request);
        let at = tools.iter().rposition(|tool| DECLARATIONS.is_in(tool)).unwrap_or_else(|| {
            tools.push(Object::default());
            tools.len() - 1
        });
        let added: Vec<_> = added.iter().filter_map(|json| Object::parse(json)).collect();
        let all: Vec<_> = [&tools[at]].into_iter().chain(&added).flat_map(declarations_of).collect();
        let all = json::list_of(&all);
        let key = DECLARATIONS.key(&tools[at]);
        tools[at].set(key, all);
        let tools = json::list_of(&tools);
        request.set("tools", tools);
    }

    fn forbid_calls(&self, request: &mut Object<'_>) {
        let config = TOOL_CONFIG.object(request);
        let key = CALLING_CONFIG.key(&config);
        let config = config.with(key, r#"{"mode":"NONE"}"#).json();
        request.set(TOOL_CONFIG.key(request), config);
    }

    fn tool_answers(&self, answers: &[ToolAnswer]) -> Vec<Value> {
        let part = |ToolAnswer { call_id, tool, text, failed, .. }: &ToolAnswer| {
            let key = if *failed { "error" } else { "output" };
            let mut function = json!({"name": tool, "response": {key: text}});
            if call_id != tool {
                function["id"] = call_id.as_str().into();
            }
            json!({"functionResponse": function})
        };
        vec![json!({"role": "user", "parts": answers.iter().map(part).collect::<Value>()})]
    }

    fn question(&self, question: &Question<'_>) -> Value {
        json!({
            "systemInstruction": {"parts": [{"text": question.system}]},
            "contents": [{"role": "user", "parts": [{"text": question.user}]}],
            "generationConfig": {"maxOutputTokens": question.max_tokens},
        })
    }
}

/// Whether a request sets what only its cache may.
pub(super) fn repeats_what_is_cached(request: &Object<'_>) -> bool {
    let sets_any = INSTRUCTIONS.is_in(request) || TOOL_CONFIG.is_in(request) || !tools_of(request).is_empty();
    CACHE.text(request).is_some() && sets_any
}

fn tools_of<'a>(request: &'a Object<'_>) -> Vec<Object<'a>> {
    request.get("tools").and_then(parts::listed).unwrap_or_default()
}

fn declarations_of<'a>(tool: &'a Object<'_>) -> Vec<Object<'a>> {
    tool.get(DECLARATIONS.key(tool)).and_then(parts::listed).unwrap_or_default()
}

/// `None` if the messages say nothing.
fn instructions_field(system: &[Message]) -> Option<String> {
    let layouts: Vec<_> = system.iter().filter_map(Layout::of).collect();
    let said: Vec<_> = layouts.iter().flat_map(Layout::blocks).filter(|part| !block::is_blank(part)).cloned().collect();
    (!said.is_empty()).then(|| Object::default().with("parts", parts::written(said)).json())
}
