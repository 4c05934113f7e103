//! Paths as Windows writes them. Elsewhere a backslash starts an escape, so they must be told from those.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

/// Stands for a backslash while a command is split into words. No command line can hold it.
pub(crate) const HIDDEN_BACKSLASH: &str = "\0";

/// Whether it starts at a drive or a network share, as `C:\a`, `c:/a` and `\\host\a` do.
pub(crate) fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
}

/// The command with each backslash of its paths hidden, since no shell of Windows takes one for an escape.
pub(crate) fn hide_separators(command: &str) -> Cow<'_, str> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let root = r"(?:[A-Za-z]:|\\\\[[:word:].?$-]+|\.\.?|~)";
        let quoted = format!(r#""{root}(?:\\[^\\"\n]+)+\\?""#);
        let rooted = format!(r#"{root}(?:\\[^\\"'[:space:]]+)*(?:\\(?:[[:space:];]|$))?"#);
        let relative = r#"[^\\/"'=[:space:]]+(?:\\[^[:punct:][:space:]][^\\"'[:space:]]*|\\[._][[:word:].-]*)+"#;
        let pattern = format!(r"(?:^|[[:space:]=(>])(?:{quoted}|{relative}(?:\\(?:[[:space:];]|$))?|{rooted})");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    if !command.contains('\\') {
        return command.into();
    }
    PATH.replace_all(command, |path: &Captures<'_>| path[0].replace('\\', HIDDEN_BACKSLASH))
}

/// Whether these names, joined by backslashes, are a path and no words with escapes such as `\n` between them.
pub(crate) fn is_path(joined: &str, ends_in_file: bool) -> bool {
    let names = || joined.trim_start_matches('\\').split('\\').skip(1);
    if joined.contains('/') || names().next().is_none() || names().any(str::is_empty) {
        return false;
    }
    match is_absolute(joined) {
        true => ends_in_file || names().any(|name| !name.starts_with(['n', 'r', 't'])),
        // In a pattern, `\.` is a dot.
        false => ends_in_file && names().all(|name| name == ".." || !name.starts_with(['n', '.'])),
    }
}
