//! Accepts connections. Axum's own server would wait for ever for the rest of a request's head.

use std::time::Duration;

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

/// Serves until `stop` is ready, and then until the requests in flight have ended.
pub(super) async fn serve(
    mut listener: TcpListener,
    router: Router,
    read_timeout: Duration,
    stop: impl Future<Output = ()> + Clone + Send + 'static,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            // This one retries an accept that fails.
            (stream, _) = Listener::accept(&mut listener) => {
                connections.spawn(serve_one(stream, router.clone(), read_timeout, stop.clone()));
            }
            Some(_) = connections.join_next() => {}
            () = stop.clone() => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn serve_one(stream: TcpStream, router: Router, read_timeout: Duration, stop: impl Future<Output = ()>) {
    stream.set_nodelay(true).ok();
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(read_timeout);
    let mut connection =
        std::pin::pin!(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    // A connection's failure is its client's to notice.
    tokio::select! {
        _ = connection.as_mut() => return,
        () = stop => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}
