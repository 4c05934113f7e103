//! An HTTP proxy in front of a model's API. The client keeps sending its whole history, and the upstream gets the
//! compacted one.

mod access;
mod body;
mod client;
mod connections;
mod guard;
mod lookup;
mod metrics;
mod naming;
mod note;
mod offer;
mod options;
mod passing;
mod plan;
mod refusal;
mod relay;
mod retention;
mod routes;
mod seen;
mod stamp;
mod turn;
mod upstream;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

pub use access::{Access, AccessTokens};
use futures::FutureExt;
pub use metrics::Totals;
pub use options::Options;
use throughline_core::{Error, ErrorKind, Result, lock};
use throughline_engine::{Engine, Tenant};
use tokio::{net::TcpListener, task::JoinSet};

/// The largest request, also once it is decompressed: 512 MiB. A browser agent sends all its screenshots each time, and
/// this holds 780 of 500 KB.
pub const MAX_BODY_BYTES: usize = 512 << 20;

/// What all requests share.
struct Shared {
    engine: Engine,
    options: Options,
    access: Access,
    upstream: upstream::Upstream,
    metrics: metrics::Metrics,
    /// The callers' models, each with a remedy that it has needed and will need again.
    needed: seen::Seen,
    /// The sessions, each with a reason why its requests pass on that was logged.
    warned: seen::Seen,
    /// The hand-over notes that are being written.
    notes: Mutex<JoinSet<()>>,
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
            return Err(Error::usage(message));
        }
        let upstream = upstream::Upstream::new(&options)?;
        let taken =
            |cause| Error::new(ErrorKind::Io, format!("cannot listen on {listen}; choose another port")).because(cause);
        let listener = TcpListener::bind(listen).await.map_err(taken)?;
        let address = listener.local_addr().map_err(taken)?;
        if upstream.is_at(address) {
            return Err(Error::usage("the upstream is the proxy's own address; give the model's"));
        }
        let engine = engine.with_store_timeout(options.store_timeout);
        let for_reader = options.cache_memory / 4;
        let reader = throughline_formats::RequestReader::within(for_reader);
        engine.set_cache_memory(options.cache_memory - for_reader);
        let (metrics, needed, warned, notes) = Default::default();
        let access = Access::new(&options.tokens);
        let shared = Shared { engine, options, access, upstream, metrics, needed, warned, notes, reader };
        Ok(Self { listener, address, shared: Arc::new(shared) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its running totals, which can still be read once it has stopped.
    pub fn totals(&self) -> Totals {
        self.shared.metrics.totals.clone()
    }

    /// A handle that replaces its access tokens while it serves.
    pub fn access(&self) -> Access {
        self.shared.access.clone()
    }

    /// Serves until `stop` is ready, then takes no more connections and lets the requests in flight end.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send + 'static) {
        let Self { listener, shared, .. } = self;
        let stop = stop.shared();
        let router = axum::Router::new().fallback(routes::handle).with_state(shared.clone());
        let drained = connections::serve(listener, router, shared.options.read_timeout, stop.clone());
        tokio::select! {
            () = drained => {}
            never = shared.keep_expiring() => match never {},
            never = shared.engine.keep_dropping_forgotten_indexes() => match never {},
            () = stop.clone().then(|()| tokio::time::sleep(shared.options.grace)) => {
                tracing::warn!("stopping with requests in flight");
            }
        }
        lock(&shared.notes).abort_all();
    }
}

/// Names the tenant in each line that is logged within it, at any level. The local user needs no name.
fn span(tenant: &Tenant) -> tracing::Span {
    if *tenant == Tenant::default() {
        return tracing::Span::none();
    }
    tracing::error_span!("tenant", caller = tenant.caller, end_user = tenant.end_user)
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Proxy").field("address", &self.address).finish_non_exhaustive()
    }
}
