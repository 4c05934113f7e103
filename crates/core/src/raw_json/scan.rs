//! Passes over JSON's bytes that need no parser.

use super::{quote, text};

/// The index just past the string that opens at `start`.
fn string_end(json: &[u8], start: usize) -> usize {
    for quote in memchr::memchr_iter(b'"', &json[start + 1..]).map(|at| start + 1 + at) {
        if json[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return quote + 1;
        }
    }
    json.len()
}

/// Valid JSON without spacing or needless escapes. Numbers keep their digits.
pub fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        out.extend(rest[..start].split_ascii_whitespace());
        let (string, after) = rest[start..].split_at(string_end(rest.as_bytes(), start) - start);
        match (string.contains("\\u") || string.contains("\\/")).then(|| text(string)).flatten() {
            Some(text) => out.push_str(&quote(&text)),
            None => out.push_str(string),
        }
        rest = after;
    }
    out.extend(rest.split_ascii_whitespace());
    out
}

/// Where the JSON first nests deeper than `limit`.
pub fn too_deep(json: &str, limit: usize) -> Option<usize> {
    // Most texts hold too few brackets to be worth a closer look.
    memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(limit)?;
    let json = json.as_bytes();
    let mut at = 0;
    let mut depth = 0_usize;
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => at = string_end(json, at) - 1,
            b'[' | b'{' if depth == limit => return Some(at),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    None
}
