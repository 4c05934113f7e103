//! The proxy in front of the server, which it is not told the window of.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use throughline_core::{Format, lock};
use throughline_formats::{convert, read};
use throughline_server::proxy::{Options, Proxy};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::Server;
use crate::eval::trial::Trial;

pub const WINDOW: usize = 4_096;
const WINDOWS_FILLED: usize = 5;
const REPLY_TOKENS: usize = 4;
const DETAIL: &str = "heron-7731";

/// All that the server was sent.
type Tape = Arc<Mutex<Vec<u8>>>;

/// A history that overflows, in each format; then a conversation five times the window, turn by turn.
pub async fn conversation(server: &Server) -> Result<()> {
    let origin = server.origin();
    let tape = Tape::default();
    let proxy = Proxy::bind(Trial::new().engine, Options::new(tap(&origin, tape.clone()).await?)).await?;
    let url = format!("http://{}", proxy.address());
    let serving = tokio::spawn(proxy.serve(std::future::pending()));
    let outcome =
        tokio::task::spawn_blocking(move || overflow(&url, &tape).and_then(|()| converse(&url, &origin, &tape))).await;
    serving.abort();
    outcome?
}

fn converse(proxy: &str, server: &str, tape: &Tape) -> Result<()> {
    let mut history = Vec::new();
    let mut tokens = 0;
    let mut prompt = format!("I will send you the harbour's log, day by day. The key to its safe is {DETAIL}.");
    while tokens < WINDOWS_FILLED * WINDOW {
        let counted: Value = serde_json::from_str(&post(&format!("{server}/tokenize"), &json!({"content": prompt}))?)?;
        tokens += counted["tokens"].as_array().context("the server counted no tokens")?.len();
        history.push(said("user", &prompt));
        let request = json!({"model": "chat", "messages": history, "max_tokens": REPLY_TOKENS});
        let reply: Value = serde_json::from_str(&post(&format!("{proxy}/v1/chat/completions"), &request)?)?;
        history.push(said(
            "assistant",
            reply["choices"][0]["message"]["content"].as_str().context("a reply has no text")?,
        ));
        prompt = log_of(history.len() / 2);
    }
    ensure_compacted_with_detail(tape, "chat/completions")?;
    println!("proxy: {} turns and {tokens} tokens went through a window of {WINDOW}", history.len() / 2);
    Ok(())
}

fn overflow(proxy: &str, tape: &Tape) -> Result<()> {
    let endpoints = [
        (Format::Responses, "responses", "input", "max_output_tokens", "response.completed"),
        (Format::Anthropic, "messages", "messages", "max_tokens", "message_stop"),
        (Format::Chat, "chat/completions", "messages", "max_tokens", "[DONE]"),
    ];
    for (format, path, list, limit, end) in endpoints {
        let mut history = vec![said("user", &format!("This is the log for {path}. The key to its safe is {DETAIL}."))];
        history.extend((1..=5).flat_map(|day| [said("assistant", "Go on."), said("user", &log_of(day))]));
        let history = convert(&read(json!(history).to_string().as_bytes())?, Some(format))?;
        let history: Value = serde_json::from_str(&history.json)?;
        // A model of another name, so that its window must be learned from this endpoint's own error.
        let request = json!({
            "model": path, list: history.get("messages").unwrap_or(&history), limit: REPLY_TOKENS, "stream": true,
        });
        let stream = post(&format!("{proxy}/v1/{path}"), &request)?;
        ensure!(stream.contains(end), "{path}: the stream has no {end}: {stream}");
        ensure_compacted_with_detail(tape, path)?;
        println!("proxy: {path} overflowed, was compacted and streamed to its end");
    }
    Ok(())
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// About a quarter of the window.
fn log_of(day: usize) -> String {
    let cargoes = ["timber", "salt", "wool", "barley", "slate", "herring", "coal"];
    let line = |berth: usize| {
        let crates = day * 37 + berth * 11;
        let cargo = cargoes[(day + berth) % cargoes.len()];
        format!("On day {day} the ship at berth {berth} unloaded {crates} crates of {cargo} and left with the tide.\n")
    };
    (1..=38).map(line).collect()
}

fn ensure_compacted_with_detail(tape: &Tape, path: &str) -> Result<()> {
    let sent = String::from_utf8(std::mem::take(&mut *lock(tape)))?;
    let (_, last) = sent.rsplit_once(&format!("POST /v1/{path} ")).context("the server got no request")?;
    ensure!(last.contains("<history-checkpoint>"), "{path}: the last request was not compacted");
    ensure!(last.contains(DETAIL), "{path}: the last request lacks the first message's detail");
    Ok(())
}

fn post(url: &str, body: &Value) -> Result<String> {
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let mut reply = agent.post(url).content_type("application/json").send(body.to_string())?;
    let text = reply.body_mut().read_to_string()?;
    ensure!(reply.status().is_success(), "{url} answered {}: {text}", reply.status());
    Ok(text)
}

/// The origin of a relay to `origin` that records what is sent through it.
async fn tap(origin: &str, tape: Tape) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = origin.replace("http://", "");
    let own = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, server.clone(), tape.clone()));
        }
    });
    Ok(own)
}

async fn relay(mut client: TcpStream, server: String, tape: Tape) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let requests = async {
        let mut bytes = Vec::new();
        while from_client.read_buf(&mut bytes).await? > 0 {
            lock(&tape).extend(&bytes);
            to_server.write_all(&std::mem::take(&mut bytes)).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}
