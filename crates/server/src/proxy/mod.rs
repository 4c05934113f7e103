//! An HTTP proxy in front of a model's API. The client keeps sending its whole history, and the upstream gets the
//! compacted one.

mod access;
mod body;
mod guard;
mod lookup;
mod metrics;
mod naming;
mod offer;
mod plan;
mod refusal;
mod relay;
mod reply;
mod routes;
mod splice;
mod turn;
mod upstream;
mod value;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::serve::ListenerExt;
use futures::FutureExt;
use throughline_core::{Error, ErrorKind, Result};
use throughline_engine::{Engine, Settings};
use tokio::net::TcpListener;

pub use access::AccessTokens;

/// The largest request or reply that is held in memory, also once it is decompressed: 64 MiB.
pub const MAX_BODY_BYTES: usize = 64 << 20;

/// How a [`Proxy`] behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The API's origin, such as `https://api.anthropic.com`. A request's path is appended.
    pub upstream: String,
    /// Where to listen. Without `tokens` it must be a loopback address. By default any free port there.
    pub listen: SocketAddr,
    /// How to compact.
    pub settings: Settings,
    /// The namespace of all sessions. By default it depends on how a request names its session.
    pub host: Option<String>,
    /// Who may call. Without any, every request is the local user's.
    pub tokens: AccessTokens,
    /// Whether the model is offered `history_search` and `history_read` from the first compaction on.
    pub recovery_tools: bool,
    /// How long one call of the store may take before the store counts as failed.
    pub store_timeout: Duration,
    /// How long a stop waits for the requests in flight.
    pub grace: Duration,
}

impl Options {
    /// The defaults, in front of this upstream.
    pub fn new(upstream: impl Into<String>) -> Self {
        Self {
            upstream: upstream.into(),
            listen: SocketAddr::from(([127, 0, 0, 1], 0)),
            settings: Settings::default(),
            host: None,
            tokens: AccessTokens::default(),
            recovery_tools: true,
            store_timeout: Duration::from_secs(10),
            grace: Duration::from_secs(30),
        }
    }
}

/// What all requests share.
struct Shared {
    engine: Engine,
    options: Options,
    upstream: upstream::Upstream,
    metrics: metrics::Metrics,
    toolless: offer::Toolless,
    reader: throughline_formats::RequestReader,
}

/// A proxy that has its port.
pub struct Proxy {
    listener: TcpListener,
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Checks the options and takes the port.
    pub async fn bind(engine: Engine, options: Options) -> Result<Self> {
        let listen = options.listen;
        if options.tokens.is_empty() && !listen.ip().to_canonical().is_loopback() {
            let message = format!("other machines can reach {listen}; configure access tokens, or listen on 127.0.0.1");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let upstream = upstream::Upstream::new(&options.upstream)?;
        let taken =
            |cause| Error::new(ErrorKind::Io, format!("cannot listen on {listen}; choose another port")).because(cause);
        let listener = TcpListener::bind(listen).await.map_err(taken)?;
        let address = listener.local_addr().map_err(taken)?;
        if upstream.is_at(address) {
            return Err(Error::new(ErrorKind::Usage, "the upstream is the proxy's own address; give the model's"));
        }
        let engine = engine.with_store_timeout(options.store_timeout);
        let (metrics, toolless, reader) = Default::default();
        let shared = Shared { engine, options, upstream, metrics, toolless, reader };
        Ok(Self { listener, address, shared: Arc::new(shared) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is ready, then takes no more connections and lets the requests in flight end.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) {
        let Self { listener, shared, .. } = self;
        let stop = stop.shared();
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let router = axum::Router::new().fallback(routes::handle).with_state(shared.clone());
        let drained = async {
            // The server itself never fails: it retries a failed accept.
            axum::serve(listener, router).with_graceful_shutdown(stop.clone()).await.ok();
            if let Err(error) = shared.engine.settle().await {
                tracing::warn!("the index will catch up at the next search: {error:#}");
            }
        };
        tokio::select! {
            () = drained => {}
            () = stop.clone().then(|()| tokio::time::sleep(shared.options.grace)) => {
                tracing::warn!("stopping with requests in flight");
            }
        }
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Proxy").field("address", &self.address).finish_non_exhaustive()
    }
}
