//! What the proxy and the model clients need to speak an API without knowing which it is.

use serde_json::Value;
use throughline_core::{
    Attachment, Format, Message,
    tools::{READ, SEARCH},
};

pub use crate::{
    anthropic::citations::Renumbering,
    stream::{Progress, Splicer},
};
use crate::{
    api,
    json::{
        Object,
        value::{list, replace, text},
    },
    wire,
};

/// The tools that the proxy offers and answers by itself.
pub const OUR_TOOLS: [&str; 2] = [SEARCH, READ];

/// Where clients join a reply's texts, this stands between those of two rounds.
pub(crate) const BETWEEN_ROUNDS: &str = "\n\n";

/// Where an API is served, and how a client signs in.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Endpoint {
    /// The base URL of its maker's service, as their SDK takes it.
    pub usual_base: &'static str,
    /// What that SDK puts after the base. `{model}` in it stands for the model's name.
    pub path: &'static str,
    /// The header for the key.
    pub key_header: &'static str,
    /// What stands before the key there.
    pub key_prefix: &'static str,
    /// Other headers that every request needs.
    pub headers: &'static [(&'static str, &'static str)],
}

impl Endpoint {
    pub(crate) const fn of_openai(path: &'static str) -> Self {
        let usual_base = "https://api.openai.com/v1";
        Self { usual_base, path, key_header: "authorization", key_prefix: "Bearer ", headers: &[] }
    }
}

/// What a request's address says, for an API that has this outside the body.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Route {
    /// The model.
    pub model: Option<String>,
    /// Whether it asks for a stream.
    pub is_streamed: bool,
    /// Whether that stream has another form than server-sent events, and must be relayed unread.
    pub has_unread_replies: bool,
}

/// A tool to offer.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::exhaustive_structs, reason = "callers build it, and must fill every field")]
pub struct ToolDefinition<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it is for.
    pub description: &'a str,
    /// The JSON Schema of its arguments.
    pub parameters: &'a Value,
}

/// What a call is answered with.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_structs, reason = "callers build it, and must fill every field")]
pub struct ToolAnswer {
    /// The call's id.
    pub call_id: String,
    /// The tool that was called.
    pub tool: String,
    /// The result.
    pub text: String,
    /// Whether that is an error.
    pub failed: bool,
    /// The pictures and documents that come with it.
    pub attachments: Vec<Attachment>,
}

/// One question to a model.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::exhaustive_structs, reason = "callers build it, and must fill every field")]
pub struct Question<'a> {
    /// The model, unless the server has only one.
    pub model: Option<&'a str>,
    /// The instructions.
    pub system: &'a str,
    /// The question.
    pub user: &'a str,
    /// The most tokens in the answer.
    pub max_tokens: usize,
    /// For an API whose limit has two names. Reasoning models refuse the older, and Ollama reads nothing else.
    pub uses_newer_limit: bool,
}

/// What a model wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// Its text, without reasoning.
    pub text: String,
    /// Why it stopped, in the API's word.
    pub ending: Option<String>,
    /// Whether some servers give a normal ending although the limit cut the text.
    pub ending_is_unsure: bool,
}

impl Question<'_> {
    /// `body` with the fields in which most APIs name the model and ask for a whole reply.
    pub(crate) fn with_usual_fields(&self, mut body: Value) -> Value {
        body["stream"] = false.into();
        if let Some(model) = self.model {
            body["model"] = model.into();
        }
        body
    }
}

impl Answer {
    pub(crate) fn new(text: String, ending: &Value) -> Self {
        Self { text, ending: ending.as_str().map(str::to_owned), ending_is_unsure: ending.is_null() }
    }
}

/// One API, for its clients.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::exhaustive_structs, reason = "callers build it, and must fill every field")]
pub struct WireApi(pub Format);

impl WireApi {
    /// The API whose requests go to this address.
    pub fn at(path: &str, query: &str) -> Option<(Self, Route)> {
        api::ALL.iter().find_map(|api| Some((Self(api.format()), api.route(path, query)?)))
    }

    /// Where it is served.
    pub fn endpoint(self) -> Endpoint {
        api::of(self.0).endpoint()
    }

    /// A tool, as an element of a request's `tools`.
    pub fn tool(self, tool: &ToolDefinition<'_>) -> Value {
        api::of(self.0).tool(tool)
    }

    /// Whether tools can be added to the request of this envelope, and its reply be continued with their results.
    pub fn takes_our_tools(self, envelope: &str) -> bool {
        let api = api::of(self.0);
        let Some(request) = Object::parse(envelope) else { return false };
        // A client that is over a limit already has a server without it.
        let own = api.tool_count(&request);
        let would_cross = |&limit: &usize| own <= limit && own + OUR_TOOLS.len() > limit;
        api.takes_our_tools(&request) && !api.tool_limits().iter().any(would_cross)
    }

    /// How many tools the request of this envelope has.
    pub fn tool_count(self, envelope: &str) -> usize {
        Object::parse(envelope).map_or(0, |request| api::of(self.0).tool_count(&request))
    }

    /// The envelope with more tools, each the JSON of a [`tool`](Self::tool). With `closed`, none may be called.
    pub fn with_tools(self, envelope: &str, tools: &[String], closed: bool) -> Option<String> {
        let api = api::of(self.0);
        let mut request = Object::parse(envelope)?;
        api.add_tools(&mut request, tools);
        if closed {
            api.forbid_calls(&mut request);
        }
        Some(request.json())
    }

    /// The messages that carry these answers.
    pub fn tool_answers(self, answers: &[ToolAnswer]) -> Vec<Message> {
        if answers.is_empty() {
            return Vec::new();
        }
        let mut messages = self.parse(&api::of(self.0).tool_answers(answers));
        messages.extend(wire::attachments::after(answers, self.0));
        messages
    }

    /// The body of a request that asks one question.
    pub fn question(self, question: &Question<'_>) -> Value {
        api::of(self.0).question(question)
    }

    /// `None` if the body is no reply of this API.
    pub fn answer(self, reply: &Value) -> Option<Answer> {
        api::of(self.0).answer(reply)
    }

    /// A reply, as the next request would hold it.
    pub fn history_of(self, reply: &Value) -> Vec<Message> {
        self.parse(&api::of(self.0).history_of(reply))
    }

    /// Whether the model stopped of its own accord.
    pub fn is_finished(self, reply: &Value) -> bool {
        let ending = text(api::of(self.0).ending(reply));
        let is_normal = matches!(ending, "" | "tool_use" | "end_turn" | "completed" | "tool_calls" | "stop" | "STOP");
        reply["error"].is_null() && is_normal
    }

    /// The last round's reply, with what all rounds said but for the calls of our tools.
    pub fn merge(self, rounds: &[Value]) -> Value {
        let api = api::of(self.0);
        let Some((last, earlier)) = rounds.split_last() else { return Value::Null };
        let mut whole = last.clone();
        api.merge(&mut whole, rounds);

        // Clients read the input as the size of their context, so only the output adds up.
        let keys = api.usage_keys();
        let counts = keys.counts[0];
        let mut add_to = |key: &str, added_keys: &[&str]| {
            let added = earlier.iter().flat_map(|round| added_keys.iter().map(move |added| &round[counts][added]));
            if let Some(own) = last[counts][key].as_u64() {
                let sum = added.filter_map(Value::as_u64).fold(own, u64::saturating_add);
                replace(&mut whole, &format!("/{counts}/{key}"), sum);
            }
        };
        keys.output.iter().for_each(|key| add_to(key, &[key]));
        add_to(keys.total, keys.output);
        whole
    }

    /// Takes our tools out of a reply that repeats the request's, and says whether they were there.
    pub fn hide_our_tools(self, reply: &mut Value) -> bool {
        api::of(self.0).hide_our_tools(reply)
    }

    fn parse(self, messages: &[Value]) -> Vec<Message> {
        messages.iter().filter_map(|message| wire::parse(self.0, &message.to_string()).ok()).collect()
    }
}

pub(crate) fn is_our_tool(name: &Value) -> bool {
    OUR_TOOLS.contains(&text(name))
}

/// The text of a `content` field in a reply.
pub(crate) fn text_of(content: &Value) -> String {
    let blocks = list(content).iter().filter(|block| block["type"] == "text" || block["type"] == "output_text");
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str())).collect()
}
