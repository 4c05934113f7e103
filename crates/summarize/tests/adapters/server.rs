use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};
use throughline_core::{Result, Spent, Summarizer, SummaryRequest};
use throughline_summarize::{Adapter, Client, Config, ModelSummarizer};

pub const HTTP: [Adapter; 3] = [Adapter::OpenAi, Adapter::Responses, Adapter::Anthropic];
pub const KEY: &str = "a-key-for-this-test";
pub const SUMMARY: &str = "## Goal\n- The parser was repaired and tested.";

#[derive(Clone)]
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Seen {
    /// The user-role message.
    pub fn message(&self) -> &str {
        let list = self.body.get("messages").unwrap_or(&self.body["input"]);
        list.as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }

    /// A reply in the format that was asked for.
    pub fn reply(&self, text: &str, finished: bool) -> Answer {
        let ending = |normal, cut| if finished { normal } else { cut };
        let usage = json!({"input_tokens": 70, "output_tokens": 9});
        let body = match self.path.as_str() {
            "/v1/messages" => {
                let content = json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]);
                json!({"content": content, "stop_reason": ending("end_turn", "max_tokens"), "usage": usage})
            }
            "/v1/responses" => {
                let message = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
                let output = json!([{"type": "reasoning", "summary": []}, message]);
                json!({"output": output, "status": ending("completed", "incomplete"), "error": null, "usage": usage})
            }
            _ => {
                let choice = json!({"message": {"content": text}, "finish_reason": ending("stop", "length")});
                json!({"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 9}})
            }
        };
        Answer::new(200, body)
    }

    pub fn summary(&self) -> Answer {
        self.reply(SUMMARY, true)
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    pub delay: Duration,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: HeaderMap::new(), body: body.to_string(), delay: Duration::ZERO }
    }

    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::new(status, json!({"error": {"type": kind, "message": message}}))
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.insert(header, value.parse().unwrap());
        self
    }

    pub fn at_once(self) -> Self {
        self.with("retry-after", "0")
    }
}

pub struct Server {
    pub origin: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// The script gets each request and how many came before it.
    pub async fn start(script: impl Fn(&Seen, usize) -> Answer + Send + Sync + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let script = Arc::new(script);
        let log = seen.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let request = Seen { path: uri.path().into(), headers, body: serde_json::from_slice(&body).unwrap() };
            let answer = {
                let mut log = log.lock().unwrap();
                log.push(request.clone());
                script(&request, log.len() - 1)
            };
            tokio::time::sleep(answer.delay).await;
            (StatusCode::from_u16(answer.status).unwrap(), answer.headers, answer.body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { origin, seen }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn config(&self, adapter: Adapter) -> Config {
        let mut config = Config::new(adapter);
        config.url = Some(format!("{}{}", self.origin, if adapter == Adapter::Anthropic { "" } else { "/v1" }));
        config.model = Some("small".into());
        config.key = Some(KEY.into());
        config
    }

    pub fn summarizer(&self, adapter: Adapter) -> ModelSummarizer {
        summarizer(self.config(adapter))
    }

    pub async fn failure(&self, adapter: Adapter) -> String {
        format!("{:#}", summarize(&self.summarizer(adapter), &rounds(3)).await.0.unwrap_err())
    }
}

pub fn summarizer(config: Config) -> ModelSummarizer {
    ModelSummarizer::new(Client::new(config).unwrap())
}

/// About 100 tokens each.
pub fn rounds(count: usize) -> Vec<String> {
    (0..count).map(|at| format!("[#{at} tool] marker{at}x{}", " the table is in order".repeat(19))).collect()
}

pub async fn summarize(summarizer: &ModelSummarizer, rounds: &[String]) -> (Result<String>, Spent) {
    let request = SummaryRequest::new(rounds.to_vec(), 400);
    (summarizer.summarize(&request).await.map(|summary| summary.text), request.meter.spent())
}
