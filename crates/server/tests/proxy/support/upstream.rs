//! A provider that refuses invalid and oversized requests and stale signatures, and otherwise follows a script.
//!
//! The proxy answers a refusal with other requests, the client's own at last, so a fault need not reach the client. A
//! test therefore fails if a request broke a rule and the test did not ask for the [rejections](Upstream::rejections).

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use bytes::Bytes;
use serde_json::{Value, json};
use throughline_core::{Format, Message, O200k, TokenCounter};
use throughline_formats::{check, read_request};

use super::{
    list, list_key, path,
    render::{self, Part, Reply, text},
};

type Answer = Box<dyn FnOnce(&Seen, Value) -> Response + Send>;

/// What the upstream does with a request that it accepts.
pub enum Act {
    Say(Vec<Part>),
    /// Gets the whole reply that these parts make, and answers in any way.
    Alter(Vec<Part>, Answer),
}

impl Act {
    pub fn alter(parts: &[Part], answer: impl FnOnce(&Seen, Value) -> Response + Send + 'static) -> Self {
        Self::Alter(parts.to_vec(), Box::new(answer))
    }

    pub fn respond(response: impl IntoResponse) -> Self {
        let response = response.into_response();
        Self::alter(&[], |_, _| response)
    }

    pub fn error(status: u16, error: Value) -> Self {
        Self::respond(refusal(status, error))
    }
}

fn refusal(status: u16, error: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(json!({"error": error}))).into_response()
}

pub fn event_stream(chunks: impl futures::Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(chunks)).into_response()
}

pub fn stream_of(events: &[Value]) -> Response {
    event_stream(futures::stream::iter(events.iter().map(|event| Ok(render::frame(event).into())).collect::<Vec<_>>()))
}

/// A request that arrived.
pub struct Seen {
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub json: Value,
    pub format: Option<Format>,
}

impl Seen {
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn messages(&self) -> &[Value] {
        list(&self.json[list_key(self.format.unwrap())])
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = list(&self.json["tools"]).iter();
        let each = tools.flat_map(|tool| tool.get("functionDeclarations").map_or(std::slice::from_ref(tool), list));
        each.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    pub fn is_compacted(&self) -> bool {
        self.text().contains("<history-checkpoint>")
    }

    pub fn pictures(&self) -> usize {
        // `history_read` also names each one in words.
        self.text().matches("image/png").count() - self.text().matches("image/png: ").count()
    }

    fn resumes(&self) -> bool {
        let tokens =
            [&self.json["resumption"]["token"], &self.json["fallback_credit_token"], &self.json["continuationToken"]];
        tokens.iter().any(|token| !token.is_null())
    }

    /// Whether a cache of `earlier` holds for this request.
    pub fn extends(&self, earlier: &Self) -> bool {
        let read = |seen: &Self| seen.messages().iter().map(as_the_model_reads).collect::<Vec<_>>();
        self.json["tools"] == earlier.json["tools"] && read(self).starts_with(&read(earlier))
    }

    /// The whole reply, or its stream if that was asked for.
    pub fn answer(&self, whole: Value) -> Response {
        match self.format.filter(|_| self.json["stream"] == true || self.target.ends_with("alt=sse")) {
            Some(format) => stream_of(&render::events(format, &whole)),
            None => axum::Json(whole).into_response(),
        }
    }
}

fn as_the_model_reads(message: &Value) -> Value {
    let mut message = message.clone();
    if let Some(text) = message["content"].as_str() {
        message["content"] = json!([{"type": "text", "text": text}]);
    }
    for block in message.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        block.as_object_mut().unwrap().shift_remove("cache_control");
    }
    message.sort_all_objects();
    message
}

type Behaviour = Arc<dyn Fn(&Seen) -> Act + Send + Sync>;

#[derive(Default)]
struct Model {
    window: AtomicUsize,
    requests: AtomicUsize,
    trusts_signatures: AtomicBool,
    script: Mutex<VecDeque<Act>>,
    behaviour: Mutex<Option<Behaviour>>,
    seen: Mutex<Vec<Arc<Seen>>>,
    rejections: Mutex<Vec<String>>,
    /// The broken rules that the test has not asked about. An overflow is none.
    unnoticed: Mutex<Vec<String>>,
    max_pictures: Mutex<Option<usize>>,
    last_admitted: Mutex<Option<Arc<Seen>>>,
    sizes: Mutex<HashMap<blake3::Hash, usize>>,
}

pub struct Upstream {
    pub url: String,
    model: Arc<Model>,
}

impl Upstream {
    pub async fn start(window: usize) -> Self {
        let model = Arc::new(Model { window: window.into(), ..Model::default() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(serve).with_state(model.clone());
        tokio::spawn(axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap()), router).into_future());
        Self { url, model }
    }

    pub fn then(&self, act: Act) -> &Self {
        self.model.script.lock().unwrap().push_back(act);
        self
    }

    pub fn say(&self, parts: &[Part]) -> &Self {
        self.then(Act::Say(parts.to_vec()))
    }

    /// What it does once the script has run out. By default it says "Done.".
    pub fn behave(&self, behaviour: impl Fn(&Seen) -> Act + Send + Sync + 'static) {
        *self.model.behaviour.lock().unwrap() = Some(Arc::new(behaviour));
    }

    pub fn set_window(&self, window: usize) {
        self.model.window.store(window, Ordering::Relaxed);
    }

    /// In place of Anthropic's 100, and for every format.
    pub fn set_max_pictures(&self, pictures: usize) {
        *self.model.max_pictures.lock().unwrap() = Some(pictures);
    }

    /// As the providers do that only borrow Anthropic's format.
    pub fn trust_signatures(&self) {
        self.model.trusts_signatures.store(true, Ordering::Relaxed);
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Arc<Seen>> {
        std::mem::take(&mut self.model.seen.lock().unwrap())
    }

    pub fn last(&self) -> Arc<Seen> {
        self.take().pop().expect("a request arrived")
    }

    pub fn rejections(&self) -> Vec<String> {
        self.model.unnoticed.lock().unwrap().clear();
        self.model.rejections.lock().unwrap().clone()
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(
                *self.model.unnoticed.lock().unwrap(),
                [""; 0],
                "the upstream got requests that break its rules"
            );
        }
    }
}

async fn serve(State(model): State<Arc<Model>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let is_at = |format, streamed| path(format, streamed).split('?').next() == Some(head.uri.path());
    let format = Format::ALL.iter().copied().find(|&format| is_at(format, false) || is_at(format, true));
    let format = format.filter(|_| json.is_object());
    let seen = Arc::new(Seen { target: head.uri.to_string(), headers: head.headers, body, json, format });
    model.seen.lock().unwrap().push(seen.clone());
    let (input_tokens, signature) = match format.map(|format| model.admit(format, &seen)).transpose() {
        Ok(admitted) => admitted.unwrap_or_default(),
        Err(error) => {
            model.rejections.lock().unwrap().push(error["message"].to_string());
            return refusal(400, error);
        }
    };
    let scripted = model.script.lock().unwrap().pop_front();
    let behaviour = model.behaviour.lock().unwrap().clone();
    let act = scripted.or_else(|| Some(behaviour?(&seen))).unwrap_or_else(|| Act::Say(vec![text("Done.")]));
    let format = format.unwrap_or(Format::Chat);
    let number = model.requests.fetch_add(1, Ordering::Relaxed);
    let whole = |parts: &[Part]| {
        Reply { format, parts, number, input_tokens, signature: &signature, tools: &seen.json["tools"] }.whole()
    };
    match act {
        Act::Say(parts) => seen.answer(whole(&parts)),
        Act::Alter(parts, answer) => answer(&seen, whole(&parts)),
    }
}

impl Model {
    /// The request's size, and the signature of thinking that follows it.
    fn admit(&self, format: Format, seen: &Arc<Seen>) -> Result<(usize, String), Value> {
        let invalid = |message: String| {
            self.unnoticed.lock().unwrap().push(message.clone());
            json!({"type": "invalid_request_error", "message": message})
        };
        let max_pictures = self.max_pictures.lock().unwrap().or((format == Format::Anthropic).then_some(100));
        if let Some(limit) = max_pictures.filter(|&limit| seen.pictures() > limit) {
            return Err(invalid(format!("Too much media: 0 document pages + {} images > {limit}", seen.pictures())));
        }
        if format == Format::Anthropic && seen.body.len() > 32_000_000 {
            return Err(invalid("Request entity too large".into()));
        }
        let paused = self.last_admitted.lock().unwrap().clone();
        if seen.resumes() && paused.is_some_and(|paused| !seen.extends(&paused)) {
            return Err(invalid("The request differs from the paused request".into()));
        }
        let mut transcript = read_request(format, &seen.body).map_err(|error| invalid(error.to_string()))?;
        transcript.model = transcript.model.or(Some("gemini-3-scripted".into()));
        if let Some(fault) = check(&transcript).first() {
            return Err(invalid(fault.to_string()));
        }
        let size = |message: &Message| {
            let mut sizes = self.sizes.lock().unwrap();
            *sizes.entry(blake3::hash(message.raw().as_bytes())).or_insert_with(|| O200k.message(message))
        };
        let messages = transcript.preamble.instructions.iter().chain(&transcript.messages);
        let tokens = messages.map(size).sum::<usize>() + seen.json["tools"].to_string().len() / 4;
        let window = self.window.load(Ordering::Relaxed);
        if tokens > window {
            return Err(overflow(format, tokens, window));
        }
        let binds = format == Format::Anthropic && !self.trusts_signatures.load(Ordering::Relaxed);
        let signature = if binds { signature(&seen.json).map_err(invalid)? } else { "c2ln".to_owned() };
        *self.last_admitted.lock().unwrap() = Some(seen.clone());
        Ok((tokens, signature))
    }
}

pub fn overflow(format: Format, tokens: usize, window: usize) -> Value {
    let (code, message) = match format {
        Format::Anthropic => (None, format!("prompt is too long: {tokens} tokens > {window} maximum")),
        Format::Responses => {
            (Some("context_length_exceeded"), "Your input exceeds the context window of this model.".into())
        }
        Format::Gemini => {
            (None, format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."))
        }
        _ => (
            Some("context_length_exceeded"),
            format!(
                "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
            ),
        ),
    };
    json!({"type": "invalid_request_error", "code": code, "message": message})
}

/// A signature binds the instructions, the tools and all earlier messages, apart from their thinking.
fn signature(request: &Value) -> Result<String, String> {
    let mut prefix = blake3::Hasher::new();
    prefix.update(json!([request["system"], request["tools"]]).to_string().as_bytes());
    for (at, message) in list(&request["messages"]).iter().enumerate() {
        let signature = prefix.finalize().to_hex().to_string();
        let message = as_the_model_reads(message);
        for block in list(&message["content"]) {
            match block["signature"].as_str() {
                Some(given) if given == signature => {}
                Some(_) => return Err(format!("messages.{at}: Invalid `signature` in `thinking` block")),
                None => drop(prefix.update(block.to_string().as_bytes())),
            }
        }
    }
    Ok(prefix.finalize().to_hex().to_string())
}
