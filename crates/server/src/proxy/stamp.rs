//! The headers that tell a client what became of its request.

use axum::http::{HeaderMap, HeaderValue};

use super::plan::Plan;

const COMPACTED: &str = "x-throughline-compacted";

pub(super) fn of_passed() -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(COMPACTED, HeaderValue::from_static("no"));
    headers
}

pub(super) fn of(Plan { prepared, archived }: &Plan) -> HeaderMap {
    let compacted = match (prepared.report.compacted, prepared.abridged) {
        (true, _) => "now",
        (false, true) => "earlier",
        (false, false) => "no",
    };
    let mut headers = HeaderMap::new();
    headers.insert(COMPACTED, HeaderValue::from_static(compacted));
    headers.insert("x-throughline-tokens-before", prepared.report.tokens_before.into());
    headers.insert("x-throughline-tokens-after", prepared.report.tokens_after.into());
    if !archived {
        let warning = "the archive is unavailable; this request was not archived";
        headers.insert("x-throughline-warning", HeaderValue::from_static(warning));
    }
    headers
}
