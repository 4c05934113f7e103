//! Paths as calls write them, on any system. They are text: nothing here looks at a disk.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

const SEPARATORS: [char; 2] = ['/', '\\'];
/// Stands for a backslash while a command is parsed. It is from Unicode's private area.
pub(crate) const HIDDEN_BACKSLASH: &str = "\u{e05c}";

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(SEPARATORS).next().unwrap_or(path)
}

pub(crate) fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || is_windows_absolute(path)
}

/// Whether it starts at a drive or a network share, as `C:\a`, `c:/a` and `\\host\a` do.
fn is_windows_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
}

pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches(SEPARATORS));
    rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with(SEPARATORS) && !rest[1..].starts_with("..")))
}

/// Whether two paths are the same, or could be, from folders that are not known.
pub(crate) fn may_be_same(one: &str, other: &str) -> bool {
    let ends_in = |long: &str, short: &str| {
        let before = long.strip_suffix(short.trim_start_matches("./"));
        before.is_some_and(|before| before.is_empty() || (before.ends_with(SEPARATORS) && !is_absolute(short)))
    };
    ends_in(one, other) || ends_in(other, one)
}

/// A path as seen from a folder, without `.` and `..` where those can go.
pub(crate) fn resolved(folder: Option<&str>, path: &str) -> String {
    let whole = match folder {
        Some(folder) if !is_absolute(path) => format!("{folder}/{path}"),
        _ => path.to_owned(),
    };
    if !is_windows_absolute(&whole) {
        return without_dots(whole.split('/')).join("/");
    }
    let separator = if whole.contains('\\') { "\\" } else { "/" };
    let share = if whole.starts_with("\\\\") { separator } else { "" };
    share.to_owned() + &without_dots(whole.split(SEPARATORS)).join(separator)
}

fn without_dots<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for (at, name) in names.enumerate() {
        match name {
            "" | "." if at > 0 => {}
            ".." if kept.len() > 1 && kept.last() != Some(&"..") => drop(kept.pop()),
            _ => kept.push(name),
        }
    }
    kept
}

/// The command with each backslash of its paths hidden, since no shell of Windows takes one for an escape.
pub(crate) fn hide_separators(command: &str) -> Cow<'_, str> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let root = r"(?:[A-Za-z]:|\\\\[[:word:].?$-]+|\.\.?|~)";
        let quoted = format!(r#""{root}(?:\\[^\\"\n]+)+\\?""#);
        let rooted = format!(r#"{root}(?:\\[^\\"'[:space:]]+)*(?:\\(?:[ ;]|$))?"#);
        let relative = r#"[^\\/"'=[:space:]]+(?:\\[^[:punct:][:space:]][^\\"'[:space:]]*|\\[._][[:word:].-]*)+"#;
        let pattern = format!(r"(?:^|[[:space:]=(>])(?:{quoted}|{relative}(?:\\(?:[ ;]|$))?|{rooted})");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    if !command.contains('\\') {
        return command.into();
    }
    PATH.replace_all(command, |path: &Captures<'_>| path[0].replace('\\', HIDDEN_BACKSLASH))
}

/// Whether these names, joined by backslashes, are a path and no words with escapes such as `\n` between them.
pub(crate) fn is_windows_path(joined: &str, ends_in_file: bool) -> bool {
    let names = || joined.trim_start_matches('\\').split('\\').skip(1);
    if joined.contains('/') || names().next().is_none() || names().any(str::is_empty) {
        return false;
    }
    match is_windows_absolute(joined) {
        // Two backslashes also start a command of LaTeX, or an escaped one.
        true if joined.starts_with('\\') => ends_in_file,
        true => ends_in_file || names().any(|name| !name.starts_with(['n', 'r', 't'])),
        // In a pattern, `\.` is a dot.
        false => ends_in_file && names().all(|name| name == ".." || !name.starts_with(['n', '.'])),
    }
}
