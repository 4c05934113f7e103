//! A question that is added to an agent's request, and whose answer the agent never gets.

use serde_json::Value;
use throughline_core::{Edit, Format, Item, Role, Transcript};

use crate::{
    json::{
        self, Object,
        value::{list, says_something, text},
    },
    request::list_key,
    wire,
};

/// The types of the tools that only a client can run, without their dates. Any other may be the provider's.
const CLIENTS_TOOLS: &[&str] = &[
    "function", "custom", "bash", "text_editor", "computer", "computer_use_preview", "memory", "local_shell",
    "apply_patch",
];
/// Fields by which a provider or a gateway runs tools that the request does not list, or keeps the reply for later.
const EFFECTS: &[&str] = &[
    "mcpservers", "container", "conversation", "thread", "background", "prompt", "cachedcontent", "plugins",
    "searchparameters", "enablesearch", "datasources",
];
/// Parts of the names of models that search or run code by themselves.
const ACTING_MODELS: &[&str] = &[":online", "search", "sonar", "compound"];
const REPLY_LIMITS: &[&str] = &["maxtokens", "maxcompletiontokens", "maxoutputtokens"];

/// See [`Codec::room_for_aside`](throughline_core::Codec::room_for_aside).
pub(crate) fn room(source: &Transcript) -> Option<usize> {
    let request: Value = serde_json::from_str(source.envelope.as_deref().unwrap_or("{}")).ok()?;
    let model = source.model.as_deref().unwrap_or_default();
    let could_act = !has_only_clients_tools(source)
        || EFFECTS.iter().any(|name| is_set(field(&request, name)))
        || !field(&request, "websearchoptions").is_null()
        || ACTING_MODELS.iter().any(|part| model.contains(part));
    if could_act || !allows_plain_words(&request) {
        return None;
    }
    let places = [&request, field(&request, "generationconfig")];
    let limits = places.iter().flat_map(|place| REPLY_LIMITS.iter().filter_map(|name| field(place, name).as_u64()));
    Some(limits.min().and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX))
}

/// A field whose name is given in lower case and without underscores, since Gemini takes two spellings of each.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| key.replace('_', "").eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

fn is_set(value: &Value) -> bool {
    says_something(value) && *value != false
}

fn has_only_clients_tools(source: &Transcript) -> bool {
    let parsed = |json: &str| serde_json::from_str::<Value>(json).ok();
    let mut lists: Vec<Option<Value>> = source.preamble.tools.iter().map(|tools| parsed(tools)).collect();
    // Responses can declare tools within its list too.
    for message in source.preamble.instructions.iter().chain(&source.messages) {
        if matches!(message.items(), [Item::Opaque(item)] if ["additional_tools", "tool_search_output"].contains(&&*item.kind))
        {
            lists.push(parsed(message.raw()).map(|mut item| item["tools"].take()));
        }
    }
    lists.iter().all(|tools| tools.as_ref().is_some_and(|tools| list(tools).iter().all(is_clients_tool)))
}

fn is_clients_tool(tool: &Value) -> bool {
    match text(&tool["type"]).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_') {
        "namespace" => list(&tool["tools"]).iter().all(is_clients_tool),
        "tool_search" => tool["execution"] == "client",
        "shell" => tool["environment"]["type"] == "local",
        // Anthropic's own need no type. Gemini's have none, and each of their fields is one kind.
        "" if tool["name"].is_string() => true,
        "" => tool.as_object().is_some_and(|kinds| kinds.len() == 1) && field(tool, "functiondeclarations").is_array(),
        kind => CLIENTS_TOOLS.contains(&kind),
    }
}

/// Whether the reply is one free text, and need be neither a call nor JSON.
fn allows_plain_words(request: &Value) -> bool {
    let generation = field(request, "generationconfig");
    let word = |value: &Value| value.as_str().or(value["type"].as_str()).unwrap_or_default().to_ascii_lowercase();
    let choices =
        [field(request, "toolchoice"), field(field(field(request, "toolconfig"), "functioncallingconfig"), "mode")];
    let forms = [
        field(request, "responseformat"),
        field(request, "outputformat"),
        &request["text"]["format"],
        &request["output_config"]["format"],
        field(generation, "responsemimetype"),
    ];
    choices.iter().all(|choice| ["", "auto", "none", "validated"].contains(&&*word(choice)))
        && forms.iter().all(|form| ["", "text", "text/plain"].contains(&&*word(form)))
        && [&request["n"], field(generation, "candidatecount")].iter().all(|count| count.as_u64() <= Some(1))
}

/// A request or a bare list with a question at its end, and all else byte for byte, so that it is read from the cache.
/// `None` if it holds no list of messages.
pub fn with_question(format: Format, request: &str, question: &str) -> Option<String> {
    let fields = Object::parse(request);
    let old_list = match &fields {
        Some(fields) => fields.source(list_key(format))?,
        None => request.trim(),
    };
    let last = *json::elements(old_list).ok()?.last()?;
    let start = json::offset(request, last);
    let message = wire::parse(format, last).ok()?;
    // Anthropic takes no system turn between two user messages.
    let end = if format == Format::Anthropic && message.role() == Role::System {
        wire::edit::edit(&message, &[Edit::Append(question.to_owned())])?.raw().to_owned()
    } else {
        format!("{last},{}", wire::user_text(format, question).raw())
    };
    Some([&request[..start], &end, &request[start + last.len()..]].concat())
}
