//! An agent that knows nothing of the proxy.

use std::ops::Range;

use reqwest::{Client, RequestBuilder, Response};
use serde_json::{Value, json};
use throughline_core::{Codec, Format, Message};
use throughline_formats::Formats;

use super::{Running, filler, list, list_key, path, stream};

/// A proxy must have started, since that chooses the TLS provider.
pub fn http() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

#[derive(Clone)]
pub struct Conversation {
    url: String,
    pub format: Format,
    pub history: Vec<Value>,
    /// The request's other fields.
    pub fields: Value,
    headers: Vec<(&'static str, String)>,
    http: Client,
}

/// A reply as the client understood it.
pub struct Heard {
    pub raw: String,
    pub whole: Value,
    pub text: String,
    /// The id and the name of each.
    pub calls: Vec<(String, String)>,
}

pub fn tool(format: Format, name: &str) -> Value {
    let schema = json!({"type": "object"});
    match format {
        Format::Anthropic => json!({"name": name, "input_schema": schema}),
        Format::Responses => json!({"type": "function", "name": name, "parameters": schema}),
        Format::Gemini => json!({"functionDeclarations": [{"name": name, "parameters": schema}]}),
        _ => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
    }
}

impl Conversation {
    pub fn new(url: &str, format: Format, streamed: bool) -> Self {
        let fields = json!({"model": "scripted", "stream": streamed, "tools": [tool(format, "bash")]});
        Self { url: url.into(), format, history: Vec::new(), fields, headers: Vec::new(), http: http() }
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.retain(|(name, _)| *name != header);
        self.headers.push((header, value.into()));
        self
    }

    pub fn through(self, proxy: &Running) -> Self {
        Self { url: proxy.url.clone(), ..self }
    }

    pub fn named(self, session: &str) -> Self {
        self.with("x-throughline-session", session)
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.history.push(match self.format {
            Format::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
            _ => json!({"role": "user", "content": text}),
        });
        self
    }

    pub fn answer(&mut self, calls: &[(String, String)], output: &str) -> &mut Self {
        let results = calls.iter().map(|(id, name)| match self.format {
            Format::Gemini => json!({"functionResponse": {"name": name, "response": {"output": output}}}),
            Format::Anthropic => json!({"type": "tool_result", "tool_use_id": id, "content": output}),
            Format::Responses => json!({"type": "function_call_output", "call_id": id, "output": output}),
            _ => json!({"role": "tool", "tool_call_id": id, "content": output}),
        });
        let results: Vec<Value> = results.collect();
        match self.format {
            Format::Anthropic => self.history.push(json!({"role": "user", "content": results})),
            Format::Gemini => self.history.push(json!({"role": "user", "parts": results})),
            _ => self.history.extend(results),
        }
        self
    }

    /// A round that took place before the proxy was there.
    pub fn invent_round(&mut self, id: &str, output: &str) {
        let input = json!({"command": format!("run {id}")});
        self.history.push(match self.format {
            Format::Anthropic => json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "bash", "input": input}]}),
            Format::Responses => json!({"type": "function_call", "call_id": id, "name": "bash", "arguments": input.to_string()}),
            Format::Gemini => json!({"role": "model", "parts": [{"functionCall": {"name": "bash", "args": input}, "thoughtSignature": "c2ln"}]}),
            _ => json!({"role": "assistant", "content": null, "tool_calls": [
                {"id": id, "type": "function", "function": {"name": "bash", "arguments": input.to_string()}},
            ]}),
        });
        self.answer(&[(id.into(), "bash".into())], output);
    }

    /// Rounds of about 250 tokens each.
    pub fn invent_work(&mut self, rounds: Range<usize>) -> &mut Self {
        rounds.for_each(|at| self.invent_round(&format!("call_old{at}"), &filler(at, 22)));
        self
    }

    /// Spaced as no rewriting would leave it.
    pub fn body(&self) -> String {
        let mut body = self.fields.clone();
        body[list_key(self.format)] = self.history.clone().into();
        if self.format == Format::Gemini {
            // The path says these.
            body.as_object_mut().unwrap().retain(|key, _| key != "model" && key != "stream");
        }
        format!("{body:#}")
    }

    pub fn request(&self) -> RequestBuilder {
        let path = path(self.format, self.fields["stream"] == true);
        let request = self.http.post(format!("{}{path}", self.url)).body(self.body());
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn post(&self) -> Response {
        self.request().send().await.unwrap()
    }

    /// Sends the history, and adds the reply to it.
    pub async fn send(&mut self) -> Heard {
        let response = self.post().await;
        let status = response.status();
        let raw = response.text().await.unwrap();
        assert_eq!(status, 200, "{raw}");
        let streamed = self.fields["stream"] == true;
        let whole = if streamed { stream::assemble(self.format, &raw) } else { serde_json::from_str(&raw).unwrap() };
        let reply = match self.format {
            Format::Anthropic => vec![json!({"role": "assistant", "content": whole["content"]})],
            Format::Responses => list(&whole["output"]).to_vec(),
            Format::Gemini => vec![whole["candidates"][0]["content"].clone()],
            _ => vec![whole["choices"][0]["message"].clone()],
        };
        let messages: Vec<Message> =
            reply.iter().map(|json| Formats.parse(self.format, &json.to_string()).unwrap()).collect();
        let words: Vec<&str> =
            messages.iter().flat_map(Message::texts).flat_map(|(text, _)| text.split_whitespace()).collect();
        let calls = messages.iter().flat_map(Message::calls).map(|call| (call.id.clone(), call.name.clone())).collect();
        self.history.extend(reply);
        Heard { raw, whole, text: words.join(" "), calls }
    }
}
