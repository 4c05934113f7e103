//! The connection to the model's API.

use std::{error::Error as _, net::SocketAddr, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderName, Method, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use reqwest::{Client, Url, redirect};
use throughline_core::{Error, Result};

use super::{Options, guard::is_loopback, refusal::Refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Below the five seconds after which many local servers close an idle connection, so that none closes under a request.
const LOOPBACK_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const HOP_BY_HOP: &[&str] = &[
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "trailer",
    "transfer-encoding", "upgrade",
];

pub(super) struct Upstream {
    url: Url,
    chatgpt: Option<Url>,
    client: Client,
}

/// A client's request, as it goes on.
#[derive(Clone)]
pub(super) struct Outgoing {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// The status and headers of the upstream's reply.
pub(super) struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

impl Upstream {
    pub fn new(options: &Options) -> Result<Self> {
        let wrong =
            |problem| Error::usage(format!("the upstream {problem}; give an origin such as https://api.openai.com"));
        let url = origin(&options.upstream).map_err(wrong)?;
        let chatgpt = options.chatgpt_upstream.as_deref().map(origin).transpose().map_err(wrong)?;
        // An error means that the program has a provider already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange; a program can install another provider first"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let builder = {
            let builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
            match url.host_str().is_some_and(is_loopback) {
                true => builder.no_proxy().pool_idle_timeout(LOOPBACK_IDLE_TIMEOUT),
                false => builder,
            }
        };
        let client = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build();
        let client = client.map_err(|cause| {
            Error::usage("cannot set up HTTPS; install CA certificates or set SSL_CERT_FILE").because(cause)
        })?;
        Ok(Self { url, chatgpt, client })
    }

    pub fn is_at(&self, address: SocketAddr) -> bool {
        let ip = address.ip();
        let is_same = |host: &str| {
            host.trim_matches(['[', ']']) == ip.to_string()
                || (is_loopback(host) && (ip.is_unspecified() || host == "localhost"))
        };
        self.url.port_or_known_default() == Some(address.port()) && self.url.host_str().is_some_and(is_same)
    }

    pub async fn send(
        &self,
        Outgoing { method, target, headers, body }: Outgoing,
    ) -> Result<reqwest::Response, Refusal> {
        let is_for_us = |name: &HeaderName| {
            name.as_str().starts_with("x-throughline-")
                || [header::HOST, header::CONTENT_LENGTH, header::EXPECT].contains(name)
        };
        let (base, target) = match &self.chatgpt {
            Some(chatgpt) if has_chatgpt_sign_in(&headers) => (chatgpt, without_version(&target)),
            _ => (&self.url, target.as_str()),
        };
        let url = format!("{}{target}", base.as_str().trim_end_matches('/'));
        let request = self.client.request(method, url).headers(end_to_end(&headers, is_for_us));
        let has_body = !body.is_empty() || headers.contains_key(header::CONTENT_LENGTH);
        if has_body { request.header(header::CONTENT_LENGTH, body.len()).body(body) } else { request }
            .send()
            .await
            .map_err(unreachable)
    }
}

/// A sign-in names its account, and its token is a JWT. An API key is not.
fn has_chatgpt_sign_in(headers: &HeaderMap) -> bool {
    let is_jwt = headers.get(header::AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"Bearer eyJ"));
    is_jwt || headers.contains_key("chatgpt-account-id")
}

fn without_version(target: &str) -> &str {
    target.strip_prefix("/v1").filter(|rest| rest.starts_with('/')).unwrap_or(target)
}

fn origin(url: &str) -> Result<Url, &'static str> {
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.ok_or("is no http or https URL")? {
        url if !url.username().is_empty() || url.password().is_some() => Err("cannot hold a key, which clients send"),
        url if url.query().is_some() || url.fragment().is_some() => Err("cannot have a query"),
        url if url.path().trim_end_matches('/').ends_with("/v1") => Err("ends in /v1, which requests bring themselves"),
        url if url.path().trim_end_matches('/').ends_with("/v1beta") => {
            Err("ends in /v1beta, which requests bring themselves")
        }
        url => Ok(url),
    }
}

/// Without the URL, whose query may hold a key.
pub(super) fn unreachable(error: reqwest::Error) -> Refusal {
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error);
    Refusal::new(StatusCode::BAD_GATEWAY, format!("the upstream did not answer: {cause}"))
}

fn end_to_end(headers: &HeaderMap, drop: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let hops: Vec<&str> =
        listed.flat_map(|names| names.split(',')).map(str::trim).chain(HOP_BY_HOP.iter().copied()).collect();
    let stays = |name: &HeaderName| !drop(name) && !hops.iter().any(|hop| hop.eq_ignore_ascii_case(name.as_str()));
    headers.iter().filter(|(name, _)| stays(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

impl Head {
    /// For a body that may change its length.
    pub fn of(reply: &reqwest::Response) -> Self {
        Self { status: reply.status(), headers: end_to_end(reply.headers(), |name| name == header::CONTENT_LENGTH) }
    }

    pub fn with(self, body: impl Into<Body>) -> Response {
        let mut response = Response::new(body.into());
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}

/// The upstream's reply as it arrives.
pub(super) fn unread(reply: reqwest::Response) -> Response {
    let head = Head { status: reply.status(), headers: end_to_end(reply.headers(), |_| false) };
    head.with(Body::from_stream(reply.bytes_stream()))
}
