//! The proxy process in front of an upstream that answers at once.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    time::{Instant, SystemTime},
};

use anyhow::{Context, Result};
use axum::{Json, Router, body::Bytes, extract::DefaultBodyLimit, http::Uri};
use serde_json::json;
use throughline_core::{Format, Message};

use super::{
    histories::{Source, as_list},
    product::{Builds, Product},
    table::{AGENT_WAITS, Table, in_turns, milliseconds_since},
};
use crate::eval::subject::adapted;

const CLIENTS: usize = 16;
const TURNS: usize = 40;

pub(super) struct Proxy {
    process: Child,
    pub(super) url: String,
}

impl Proxy {
    pub(super) fn start(product: &Product, home: &str, upstream: &str, flags: &[&str]) -> Result<Self> {
        let mut command =
            product.command(home, &["proxy", "--upstream", upstream, "--listen", "127.0.0.1:0", "--log", "off"]);
        let mut proxy = Self { process: command.args(flags).stderr(Stdio::piped()).spawn()?, url: String::new() };
        let mut line = String::new();
        BufReader::new(proxy.process.stderr.as_mut().context("stderr is piped")?).read_line(&mut line)?;
        proxy.url =
            line.trim().strip_prefix("listening on ").with_context(|| format!("the proxy said: {line}"))?.into();
        Ok(proxy)
    }

    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// A client that adds one tool round to its history for each request.
pub(super) struct Conversation {
    agent: ureq::Agent,
    format: Format,
    session: String,
    messages: String,
    rounds: usize,
}

impl Conversation {
    pub(super) fn new(history: &str, name: &str) -> Result<Self> {
        // A PostgreSQL database may have seen an earlier run.
        let session = format!("{name}-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros());
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        Ok(Self { agent, format: Format::Chat, session, messages: history.trim_end_matches(']').to_owned(), rounds: 0 })
    }

    fn in_format(history: &[Message], format: Format) -> Result<Self> {
        Ok(Self { format, ..Self::new(&as_list(&adapted(history, format)), format.name())? })
    }

    pub(super) fn next_body(&mut self) -> String {
        self.rounds += 1;
        let id = format!("bench_{}", self.rounds);
        let round = self.rounds;
        let arguments = json!({"command": format!("make step{round}")});
        let output: String = (0..40).map(|line| format!("compiled unit {line} of step {round}\n")).collect();
        if self.format == Format::Gemini {
            let call = json!({"functionCall": {"name": "bash", "args": arguments}, "thoughtSignature": "c2ln"});
            let result = json!({"functionResponse": {"name": "bash", "response": {"output": output}}});
            let [call, result] =
                [("model", call), ("user", result)].map(|(role, part)| json!({"role": role, "parts": [part]}));
            self.messages += &format!(",{call},{result}");
            return format!(r#"{{"contents":{}]}}"#, self.messages);
        }
        let function = json!({"name": "bash", "arguments": arguments.to_string()});
        let call = json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]});
        self.messages += &format!(",{call},{}", json!({"role": "tool", "tool_call_id": id, "content": output}));
        format!(r#"{{"model":"bench","messages":{}]}}"#, self.messages)
    }

    pub(super) fn post(&self, origin: &str, body: &str) -> Result<f64> {
        let path = match self.format {
            Format::Gemini => "/v1beta/models/gemini-3-bench:generateContent",
            _ => "/v1/chat/completions",
        };
        let start = Instant::now();
        let request = self.agent.post(format!("{origin}{path}")).header("x-throughline-session", &self.session);
        request.content_type("application/json").send(body)?.body_mut().read_to_vec()?;
        Ok(milliseconds_since(start))
    }
}

/// Starts an upstream that answers at once, and gives its URL.
pub(super) async fn instant_upstream() -> Result<String> {
    let answer = async |address: Uri, _: Bytes| {
        if address.path().ends_with(":generateContent") {
            let candidate = json!({"finishReason": "STOP", "content": {"role": "model", "parts": [{"text": "Done."}]}});
            let usage = json!({"promptTokenCount": 900, "candidatesTokenCount": 2});
            return Json(json!({"candidates": [candidate], "usageMetadata": usage}));
        }
        let choice = json!({"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}});
        Json(
            json!({"object": "chat.completion", "choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 2}}),
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let upstream = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener, Router::new().fallback(answer).layer(DefaultBodyLimit::disable())).into_future(),
    );
    Ok(upstream)
}

pub async fn measure(builds: &Builds, source: &Source, postgres: Option<&str>, table: &mut Table) -> Result<()> {
    let upstream = instant_upstream().await?;
    tokio::task::block_in_place(|| {
        for (state, window) in [("passed on whole", "1m"), ("after a compaction", "200k")] {
            let home = format!("proxy-{window}");
            let proxies = builds.each(|product| Proxy::start(product, &home, &upstream, &["--window", window]))?;
            for (format, api) in [(Format::Chat, ""), (Format::Gemini, " for Gemini")] {
                let added = latencies(&proxies, &upstream, Conversation::in_format(&source.take(200_000), format)?)?;
                table.beside_release(&format!("The proxy adds{api}, 200K tokens {state}"), "ms", added, AGENT_WAITS);
            }
        }
        for (name, store) in [("SQLite", Some("sqlite:throughput.db")), ("PostgreSQL", postgres)] {
            let measured = match store {
                Some(store) => {
                    let proxy = Proxy::start(&builds.current, name, &upstream, &["--store", store])?;
                    format!("{:.0} requests a second", throughput(&proxy, &as_list(&source.take(20_000)))?)
                }
                None => "not measured without --postgres".to_owned(),
            };
            table.figure(&format!("The proxy on {name}, {CLIENTS} conversations of 20K to 35K tokens"), &measured);
        }
        Ok(())
    })
}

/// The time through each proxy, less the time straight to the upstream.
fn latencies([current, released]: &[Proxy; 2], upstream: &str, mut client: Conversation) -> Result<[f64; 2]> {
    let [current, released, direct] = in_turns(61, |run| {
        let body = client.next_body();
        let mut times = [0.0; 3];
        // A proxy may still be at work after its answer, so each goes first in turn.
        for at in if run % 2 == 0 { [0, 1, 2] } else { [1, 0, 2] } {
            times[at] = client.post([&current.url, &released.url, upstream][at], &body)?;
        }
        Ok(times)
    })?;
    Ok([current - direct, released - direct])
}

fn throughput(proxy: &Proxy, history: &str) -> Result<f64> {
    let talk = |number: usize| {
        let mut client = Conversation::new(history, &format!("client-{number}"))?;
        for _ in 0..TURNS {
            let body = client.next_body();
            client.post(&proxy.url, &body)?;
        }
        anyhow::Ok(())
    };
    let start = Instant::now();
    std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || talk(number))).collect();
        clients.into_iter().try_for_each(|client| client.join().ok().context("a client panicked")?)
    })?;
    Ok((CLIENTS * TURNS) as f64 / start.elapsed().as_secs_f64())
}
