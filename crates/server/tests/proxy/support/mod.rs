pub mod client;
pub mod render;
pub mod store;
pub mod stream;
pub mod upstream;

use std::sync::Arc;

use serde_json::Value;
use throughline_core::{Format, Store};
use throughline_engine::Engine;
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_server::proxy::{Options, Proxy};
use throughline_store::MemoryStore;
use tokio::{sync::oneshot, task::JoinHandle};

pub use self::{
    client::{Conversation, http},
    render::{Part, call, read, search, text},
    upstream::{Act, Upstream},
};

pub const WINDOW: usize = 8_000;

/// Every format, unstreamed and streamed.
pub fn ways() -> impl Iterator<Item = (Format, bool)> {
    let each = Format::ALL.iter().flat_map(|&format| [(format, false), (format, true)]);
    each.inspect(|way| println!("format and streaming: {way:?}"))
}

pub fn path(format: Format, streamed: bool) -> &'static str {
    match format {
        Format::Gemini if streamed => "/v1beta/models/gemini-3-scripted:streamGenerateContent?alt=sse",
        Format::Gemini => "/v1beta/models/gemini-3-scripted:generateContent",
        Format::Anthropic => "/v1/messages",
        Format::Responses => "/v1/responses",
        _ => "/v1/chat/completions",
    }
}

pub fn list_key(format: Format) -> &'static str {
    match format {
        Format::Responses => "input",
        Format::Gemini => "contents",
        _ => "messages",
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// About ten tokens a line, and unlike any other seed's.
pub fn filler(seed: usize, lines: usize) -> String {
    (0..lines).map(|line| format!("row {line} of table {seed} is in order\n")).collect()
}

/// A running proxy with an engine of its own, as a process would have.
pub struct Running {
    pub url: String,
    pub engine: Engine,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

impl Running {
    pub async fn start(upstream: &Upstream, store: Arc<dyn Store>, change: impl FnOnce(&mut Options)) -> Self {
        Self::with_engine(upstream, engine(store), change).await
    }

    pub async fn with_engine(upstream: &Upstream, engine: Engine, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::new(&upstream.url);
        options.settings.window = Some(WINDOW);
        options.store_timeout = std::time::Duration::from_secs(300);
        change(&mut options);
        let proxy = Proxy::bind(engine.clone(), options).await.unwrap();
        let url = format!("http://{}", proxy.address());
        let (stop, stopped) = oneshot::channel();
        Self { url, engine, stop, serving: tokio::spawn(proxy.serve(async { stopped.await.unwrap_or_default() })) }
    }

    pub async fn stop(self) {
        self.stop.send(()).unwrap();
        self.serving.await.unwrap();
    }

    pub fn conversation(&self, (format, streamed): (Format, bool)) -> Conversation {
        Conversation::new(&self.url, format, streamed)
    }

    /// The value of one line of the metrics, or 0 without it.
    pub async fn metric(&self, name: &str) -> f64 {
        let text = http().get(format!("{}/metrics", self.url)).send().await.unwrap().text().await.unwrap();
        let prefix = format!("throughline_{name} ");
        text.lines().find_map(|line| line.strip_prefix(&prefix)).map_or(0.0, |value| value.parse().unwrap())
    }
}

pub fn engine(store: Arc<dyn Store>) -> Engine {
    Engine::new(store, Arc::new(TantivyIndex::in_memory()), Arc::new(Formats))
}

pub fn memory() -> Arc<dyn Store> {
    Arc::new(MemoryStore::default())
}

/// An upstream with a window of [`WINDOW`], and a proxy that knows it.
pub async fn pair() -> (Upstream, Running) {
    pair_with(|_| {}).await
}

pub async fn pair_with(change: impl FnOnce(&mut Options)) -> (Upstream, Running) {
    let upstream = Upstream::start(WINDOW).await;
    let proxy = Running::start(&upstream, memory(), change).await;
    (upstream, proxy)
}

/// A conversation that was just compacted, in whose second round a tool printed `fact`.
pub async fn compacted(upstream: &Upstream, mut conversation: Conversation, fact: &str) -> Conversation {
    conversation.say("Audit every table.");
    conversation.invent_work(0..1);
    conversation.invent_round("call_fact", &format!("{}{fact}\n{}", filler(900, 12), filler(901, 12)));
    conversation.invent_work(1..40);
    conversation.send().await;
    assert!(upstream.last().is_compacted());
    conversation
}
