use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

static SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:\b)(?:sk-|ghp_)[A-Za-z0-9_-]{20,}").expect("a valid pattern"));

/// Replaces secrets of known shapes with `[redacted]`. Entropy is never a reason: a commit's SHA survives.
pub fn redact(text: &str) -> Cow<'_, str> {
    SECRET.replace_all(text, "[redacted]")
}
