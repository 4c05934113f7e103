//! Which requests are compacted, which pass on, and which are ours.

use std::{sync::Arc, time::Instant};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use throughline_core::{Format, Transcript};
use throughline_engine::{Address, Matching, Tenant};
use throughline_formats::client::{Route, WireApi};
use tracing::Instrument;

use super::{
    Shared, body, guard, metrics, naming,
    passing::Passing,
    refusal::Refusal,
    relay, stamp,
    turn::Turn,
    upstream::{self, Outgoing},
};

enum Destination {
    Own(Response),
    Upstream(Tenant),
}

pub(super) async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, content) = request.into_parts();
    match destination(&shared, &head) {
        Ok(Destination::Own(response)) => response,
        Ok(Destination::Upstream(tenant)) => {
            let address = naming::address(&head.headers, &tenant.name(), shared.options.host.as_deref());
            forward(shared, address, head, content).instrument(super::span(&tenant)).await
        }
        Err(refusal) => {
            body::discard(content);
            refuse(&shared, refusal)
        }
    }
}

fn refuse(shared: &Shared, refusal: Refusal) -> Response {
    shared.metrics.request("refused");
    refusal.into_response()
}

async fn forward(shared: Arc<Shared>, address: Address, head: Parts, content: Body) -> Response {
    let body = match body::read(content, shared.options.read_timeout).await {
        Ok(body) => body,
        Err(refusal) => return refuse(&shared, refusal),
    };
    let path = head.uri.path().trim_end_matches('/');
    let is_post = head.method == Method::POST;
    let passing = Passing::of_path(path).filter(|_| is_post);
    let endpoint = WireApi::at(path, head.uri.query().unwrap_or_default()).filter(|_| is_post && passing.is_none());
    if let Some(passing) = passing {
        shared.warn_of(passing, &address, None);
    }
    let target = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    let outgoing = Outgoing { method: head.method, target, headers: head.headers, body };
    match endpoint {
        Some((WireApi(format), route)) => converse(shared, format, route, address, outgoing).await,
        None => pass_on(&shared, outgoing).await,
    }
    .into_response()
}

fn destination(shared: &Shared, Parts { uri, headers, .. }: &Parts) -> Result<Destination, Refusal> {
    let tokens = shared.access.required();
    guard::refuse_web_pages(headers, tokens.as_deref())?;
    if uri.path() == "/healthz" {
        return Ok(Destination::Own("ok\n".into_response()));
    }
    let tenant = guard::tenant(headers, tokens.as_deref())?;
    if uri.path() == "/metrics" {
        return Ok(Destination::Own(
            ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], shared.metrics.text()).into_response(),
        ));
    }
    if !uri.path().starts_with('/') {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "the request names no path"));
    }
    if headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, "WebSockets are not relayed; use HTTP"));
    }
    Ok(Destination::Upstream(tenant))
}

async fn pass_on(shared: &Shared, outgoing: Outgoing) -> Result<Response, Refusal> {
    shared.metrics.request("passed");
    let mut response = upstream::unread(shared.upstream.send(outgoing).await?);
    response.headers_mut().extend(stamp::of_passed());
    Ok(response)
}

async fn converse(
    shared: Arc<Shared>,
    format: Format,
    route: Route,
    mut address: Address,
    outgoing: Outgoing,
) -> Result<Response, Refusal> {
    let arrived = Instant::now();
    let turn = match history(shared.clone(), format, &outgoing).await? {
        Err(cause) => {
            shared.warn_of(Passing::Unreadable, &address, Some(&cause));
            None
        }
        Ok(request) if request.held_by_provider => {
            shared.warn_of(Passing::of_held(&request), &address, None);
            None
        }
        Ok(request) if request.messages.is_empty() => None,
        Ok(request) => {
            address.project = naming::project(&request).or_else(|| shared.options.project.clone());
            address.matching = shared.options.single_user.then_some(Matching::Loose);
            Turn::begin(&shared, request, route, address, &outgoing).await?
        }
    };
    shared.metrics.added_latency.observe(arrived.elapsed().as_secs_f64());
    match turn {
        Some(turn) => relay::run(turn).await,
        None => pass_on(&shared, outgoing).await,
    }
}

/// The request's history, or why it cannot be read.
async fn history(
    shared: Arc<Shared>,
    format: Format,
    outgoing: &Outgoing,
) -> Result<Result<Transcript, String>, Refusal> {
    let encoding = body::encoding(&outgoing.headers);
    let body = outgoing.body.clone();
    let read = move || {
        Ok(match body::decode(encoding.as_deref(), &body)? {
            Some(plain) => shared.reader.read(format, &plain).map_err(|error| error.to_string()),
            None => Err("its encoding is neither sound zstd nor gzip".to_owned()),
        })
    };
    tokio::task::spawn_blocking(read).await.unwrap_or_else(|_| Ok(Err("its reader failed".to_owned())))
}
