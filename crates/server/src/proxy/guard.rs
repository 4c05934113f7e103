//! Who is let in.

use std::net::IpAddr;

use axum::http::{HeaderMap, StatusCode, header, uri::Authority};
use throughline_engine::Tenant;

use super::{AccessTokens, refusal::Refusal};

const TOKEN_HEADER: &str = "x-throughline-token";
const END_USER_HEADER: &str = "x-throughline-user";

/// Whether a URL's host can only mean this machine.
pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// A page can post to loopback, or point its own name there. Where a token is needed, any name will do.
pub(super) fn refuse_web_pages(headers: &HeaderMap, tokens: Option<&AccessTokens>) -> Result<(), Refusal> {
    if headers.contains_key(header::ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "requests from web pages are refused"));
    }
    let is_local = |host: &[u8]| Authority::try_from(host).is_ok_and(|host| is_loopback(host.host()));
    if tokens.is_none() && !headers.get_all(header::HOST).iter().all(|host| is_local(host.as_bytes())) {
        let message = "the Host header names another machine; use 127.0.0.1 or localhost, or configure access tokens";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(())
}

/// Whose request it is.
pub(super) fn tenant(headers: &HeaderMap, tokens: Option<&AccessTokens>) -> Result<Tenant, Refusal> {
    let caller = tokens.map_or(Ok(Tenant::default()), |tokens| caller(headers, tokens))?;
    // A backend that fails to name its user must not put them into the archive that all its users share.
    let wrong = |problem: &str| Refusal::new(StatusCode::BAD_REQUEST, format!("{END_USER_HEADER}: {problem}"));
    match headers.get_all(END_USER_HEADER).iter().collect::<Vec<_>>()[..] {
        [] => Ok(caller),
        [name] => {
            let name = std::str::from_utf8(name.as_bytes()).map_err(|_| wrong("send it in UTF-8"))?;
            caller.with_end_user(name).map_err(|error| wrong(&error.to_string()))
        }
        _ => Err(wrong("send it once")),
    }
}

fn caller(headers: &HeaderMap, tokens: &AccessTokens) -> Result<Tenant, Refusal> {
    let caller = headers.get(TOKEN_HEADER).and_then(|token| tokens.caller(token.as_bytes()));
    let refusal = || Refusal::new(StatusCode::UNAUTHORIZED, format!("send a valid access token in {TOKEN_HEADER}"));
    caller.map(Tenant::caller).ok_or_else(refusal)
}
