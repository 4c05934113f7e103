//! Hiding secrets. The scanner is written by hand, since compiling a regex for these shapes takes longer than a search.
//!
//! - An issuer's prefix: `sk-`, `ghp_`, `github_pat_`, `glpat-`, `xoxb-`, `sk_live_`, `AKIA`, `AIza`, `npm_`, `hf_`.
//! - A format: JSON web tokens; private key blocks, also when cut short; Slack's and Discord's webhook addresses.
//! - Credentials: `Authorization:`, `Bearer`, `Cookie:`, `scheme://user:password@host`, `curl -u user:password`, `mysql
//!   -ppassword`.
//! - A value under a secret's name: `token=…`, `"clientSecret": "…"`, `DB_PASSWORD=…`, `--api-key …`, `;Pwd=…`,
//!   `<password>…</password>`, also inside JSON strings.
//! - A random value under a name that may be a secret's: `JWT_KEY=…`, `ADMIN_PASS=…`, `HASH_SALT=…`,
//!   `STRIPE_KEY_LIVE=…`; not a public key, a cache key or a page token.
//!
//! Being random is never reason enough: `commit <40 hex>` survives and `token=<40 hex>` does not. Code survives too,
//! such as `token = next_token()`, `token="CLOSE_PAREN"`, `password: string` and `TOKEN=$TOKEN`. A secret with no known
//! shape, such as a password in a sentence, is not redacted.

mod message;
mod named;
mod names;
#[cfg(test)]
mod tests;
mod tokens;
mod values;

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};

use crate::quote::is_dropped;

pub(crate) const MARK: &str = "[redacted]";
/// Hiding one secret can complete the shape of another around it.
const MAX_PASSES: usize = 4;

/// Finds the few places where a secret can start or be announced, so that the rest of a text is passed over.
static CLUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let others = [":", "=", "-", "<", "Bearer ", "eyJ", "AKIA", "ASIA"];
    let clues = tokens::PREFIXES.iter().map(|&(prefix, _)| prefix).chain(others);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(clues).expect("the clues are few and short")
});

/// Replaces secrets of known shapes with `[redacted]`: tokens with an issuer's prefix, JSON web tokens, private keys,
/// credentials in addresses and headers, and values assigned to names such as `password`, in JSON strings too.
/// Being random is never reason enough: a commit's SHA survives.
///
/// Redact a whole text before cutting it, since a cut can part a secret from what gives it away.
///
/// ```
/// assert_eq!(throughline_core::redact("postgres://app:s3cr3t@db/shop"), "postgres://app:[redacted]@db/shop");
/// ```
pub fn redact(text: &str) -> Cow<'_, str> {
    let text = hide_all(text);
    // Control characters can part a secret, as in UTF-16 that was read as UTF-8, and quoting would join it again.
    if may_hold_controls(&text)
        && text.contains(is_dropped)
        && let Cow::Owned(joined) = hide_all(&text.replace(is_dropped, ""))
    {
        return joined.into();
    }
    text
}

/// Whether a field's name gives its value away as a secret. Without its quotes, that value could pass for prose.
pub(crate) fn is_secret_field(name: &str, value: &str) -> bool {
    const MAX_VALUE_BYTES: usize = 200;
    let is_short = value.len() <= MAX_VALUE_BYTES && !value.contains('\n');
    is_short && redact(&[name, ": \"", &value.replace('"', "'"), "\""].concat()).ends_with(": \"[redacted]\"")
}

/// Spares decoding the text. UTF-8 starts the control characters beyond ASCII with 0xC2.
fn may_hold_controls(text: &str) -> bool {
    text.bytes().fold(false, |any, byte| any | matches!(byte, ..0x09 | 0x0e..0x20 | 0x7f | 0xc2))
}

fn hide_all(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MAX_PASSES {
        let Some(hidden) = hide(&text) else { break };
        text = Cow::Owned(hidden);
    }
    text
}

/// The text without its secrets, if it has any.
fn hide(text: &str) -> Option<String> {
    let mut hidden = String::new();
    let mut copied = 0;
    let mut at = 0;
    let bytes = text.as_bytes();
    while let Some(place) = next_place(bytes, at) {
        at = place;
        if let Some(secret) = secret_at(bytes, at) {
            hidden.push_str(&text[copied..text.floor_char_boundary(secret.start)]);
            hidden.push_str(MARK);
            copied = text.ceil_char_boundary(secret.end);
            at = copied;
        } else {
            at += step(&bytes[at..]);
        }
    }
    (copied > 0).then(|| hidden + &text[copied..])
}

/// The first place with a clue among those that steps from `from` come to.
fn next_place(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let clue = from + CLUES.find(&text[from..])?.start();
        // No step passes over a sign that is a clue.
        if !text[clue].is_ascii_alphabetic() {
            return Some(clue);
        }
        let may_be_passed = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'\\' | b'%' | b'[' | b';');
        from = clue - text[from..clue].iter().rev().take_while(may_be_passed).count();
        while from < clue {
            from += step(&text[from..]);
        }
        if from == clue {
            return Some(clue);
        }
    }
}

/// The secret that starts at `at`, or that is announced there. [`CLUES`] must know each of these starts.
fn secret_at(text: &[u8], at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    match rest[0] {
        b':' if rest.starts_with(b"://") => tokens::in_url(text, at),
        b':' | b'=' => named::assigned(text, at),
        b'-' if rest.starts_with(b"-----BEGIN ") => tokens::private_key(text, at),
        b'-' if at > 0 && text[at - 1] == b' ' => named::flagged(text, at),
        b'<' => named::enclosed(text, at),
        b'B' if rest.starts_with(b"Bearer ") => named::borne(text, at),
        b'A'..=b'Z' | b'a'..=b'z' => tokens::issued(text, at),
        _ => None,
    }
}

/// How far it is to the next place where a word can start. Escapes end in a letter or digit, yet part words.
fn step(text: &[u8]) -> usize {
    match text {
        [b'\\', b'n' | b'r' | b't', ..] => 2,
        [b'%', b'2' | b'3', b'0' | b'2' | b'A' | b'D', ..] => 3,
        [b'[', b'0'..=b'9', ..] => {
            let colour = 1 + run(&text[1..], |byte| byte.is_ascii_digit() || byte == b';');
            colour + usize::from(text.get(colour) == Some(&b'm'))
        }
        _ => run(text, |byte| byte.is_ascii_alphanumeric()).max(1),
    }
}

/// How many bytes at the start belong.
fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// Nothing, a variable to expand, or a secret that is hidden already.
fn is_placeholder(value: &[u8]) -> bool {
    match value {
        [] | [b'<' | b'{', ..] | [b'%', b'(' | b's', ..] | [b'*', b'*', ..] | [b'.', b'.', b'.', ..] => true,
        [b'$', name @ ..] => {
            let name = &name[..run(name, is_word)];
            !name.iter().any(u8::is_ascii_digit) || !name.iter().any(u8::is_ascii_lowercase)
        }
        _ => value.starts_with(MARK.as_bytes()),
    }
}
