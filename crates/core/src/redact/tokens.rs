//! Secrets that their own form gives away.

use std::ops::Range;

use super::{is_word, run};

/// How each issuer's tokens begin, and the least that follows.
#[rustfmt::skip]
pub(super) const PREFIXES: &[(&str, usize)] = &[
    ("sk-", 16), ("gsk_", 20), ("xai-", 32), ("pplx-", 32), ("r8_", 32), ("nvapi-", 32), ("tvly-", 20), ("hf_", 30),
    ("ghp_", 20), ("gho_", 20), ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 20),
    ("glpat-", 20), ("glrt-", 20), ("gldt-", 20), ("glptt-", 20),
    ("xoxb-", 10), ("xoxp-", 10), ("xoxa-", 10), ("xoxr-", 10), ("xoxs-", 10), ("xoxe-", 10), ("xapp-", 10),
    ("sk_live_", 16), ("sk_test_", 16), ("rk_live_", 16), ("rk_test_", 16), ("whsec_", 20),
    ("AIza", 30), ("GOCSPX-", 20), ("ya29.", 20), ("SG.", 20),
    ("npm_", 30), ("pypi-", 50), ("dckr_pat_", 20), ("dop_v1_", 32), ("shpat_", 32), ("lin_api_", 32), ("hvs.", 24),
    ("AGE-SECRET-KEY-", 32),
];
/// Addresses whose path is the secret.
const WEBHOOKS: &[&str] = &["hooks.slack.com/services/", "discord.com/api/webhooks/"];
/// How much of a token is looked at to judge it. This keeps the scan linear.
const SAMPLE: usize = 64;
const MAX_AUTHORITY: usize = 512;
const MAX_KEY_BLOCK: usize = 16_384;

/// The token that starts at `at`.
pub(super) fn issued(text: &[u8], at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    let length = match *rest {
        [b'e', b'y', b'J', ..] if at == 0 || !matches!(text[at - 1], b'-' | b'_') => web_token(rest),
        [b'A', b'K' | b'S', b'I', b'A', ..] => access_key_id(rest),
        _ => prefixed(rest),
    };
    Some(at..at + length?)
}

fn prefixed(text: &[u8]) -> Option<usize> {
    let opens = |prefix: &[u8]| prefix.first() == text.first() && text.starts_with(prefix);
    let &(prefix, least) = PREFIXES.iter().find(|(prefix, _)| opens(prefix.as_bytes()))?;
    let body = &text[prefix.len()..];
    let sample = &body[..run(&body[..body.len().min(SAMPLE)], is_word)];
    // `npm_config_registry` and `sk-learn-compatible` are names: short words and nothing else.
    let is_random = |piece: &[u8]| piece.len() >= 16 || piece.len() >= 5 && piece.iter().any(u8::is_ascii_digit);
    if sample.len() < least || !sample.split(|byte| matches!(byte, b'-' | b'_')).any(is_random) {
        return None;
    }
    let length = run(body, |byte| is_word(byte) || byte == b'.' && prefix.ends_with('.'));
    Some(prefix.len() + length - usize::from(body[length - 1] == b'.'))
}

fn access_key_id(text: &[u8]) -> Option<usize> {
    let length = run(text, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    (length == 20).then_some(length)
}

fn web_token(text: &[u8]) -> Option<usize> {
    let header = run(text, is_word);
    let claims = run(text[header..].strip_prefix(b".")?, is_word);
    let signature = run(text[header + 1 + claims..].strip_prefix(b".")?, is_word);
    (header >= 10 && claims >= 3).then_some(header + claims + signature + 2)
}

/// The credentials of the address whose `://` is at `at`.
pub(super) fn in_url(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = at + 3;
    let rest = &text[start..text.len().min(start + MAX_AUTHORITY)];
    if let Some(hook) = WEBHOOKS.iter().find(|hook| rest.starts_with(hook.as_bytes())) {
        let length = run(&rest[hook.len()..], |byte| is_word(byte) || byte == b'/');
        return (length >= 20).then(|| start + hook.len()..start + hook.len() + length);
    }
    let authority = &rest[..run(rest, |byte| byte > b' ' && !b"/\"'`\\<>".contains(&byte))];
    let user = &authority[..authority.iter().rposition(|&byte| byte == b'@')?];
    match user.iter().position(|&byte| byte == b':') {
        Some(colon) if colon + 1 < user.len() => {
            (!super::is_placeholder(&user[colon + 1..])).then(|| start + colon + 1..start + user.len())
        }
        // A token may stand in the place of the user's name.
        _ => {
            let name = run(user, is_word);
            (name >= 32 && user.iter().any(u8::is_ascii_digit)).then(|| start..start + name)
        }
    }
}

/// The body of the private key whose `-----BEGIN ` is at `at`.
pub(super) fn private_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    let named = at + "-----BEGIN ".len();
    let label = &text[named..named + run(&text[named..], |byte| byte.is_ascii_alphanumeric() || byte == b' ')];
    let is_private = label.ends_with(b"PRIVATE KEY") || label.ends_with(b"PRIVATE KEY BLOCK");
    let rest = text[named + label.len()..].strip_prefix(b"-----").filter(|_| is_private)?;
    let start = text.len() - rest.len();
    let rest = &rest[..rest.len().min(MAX_KEY_BLOCK)];
    let body = &rest[..rest.windows(5).position(|window| window == b"-----").unwrap_or(rest.len())];
    let is_closed = rest[body.len()..].starts_with(b"-----END");
    // Output that was cut short has no closing line: the key then ends with its last line of base64.
    let (least, widest_gap) = if is_closed { (4, body.len()) } else { (16, 100) };
    let mut from = 0;
    let mut end = 0;
    while from < body.len() && from - end <= widest_gap {
        let length = run(&body[from..], |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        if length >= least && body[from..from + length].iter().any(u8::is_ascii_uppercase) {
            end = from + length;
        }
        from += length.max(1);
    }
    (end > 0).then(|| start..start + if is_closed { body.len() } else { end })
}
