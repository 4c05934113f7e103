//! Finding what an agent must type exactly: paths, symbols, ids and links. Nothing is ever paraphrased.

use std::{hash::BuildHasher, ops::Range};

use rustc_hash::{FxBuildHasher, FxHashSet};

use throughline_core::text::runs;

use super::windows;
use crate::Cues;

const LENGTHS: std::ops::RangeInclusive<usize> = 5..=200;
/// A shorter word is a name only if it holds a digit.
const MIN_WORD_BYTES: usize = 7;
/// A text with more is a listing, whose first names stand for it.
const MAX_NAMES: usize = 1_000;
/// Code has a new name about this often.
const USUAL_GAP_BYTES: usize = 64;
const MAX_EXTENSION_BYTES: usize = 5;
const EXTENSIONS: &[&str] = &[
    "rs", "go", "py", "js", "jsx", "mjs", "ts", "tsx", "java", "kt", "c", "h", "cc", "cpp", "cs", "rb", "php", "swift",
    "sh", "sql", "html", "css", "vue", "json", "jsonl", "yaml", "yml", "toml", "xml", "ini", "conf", "lock", "md",
    "txt", "csv", "tf", "proto", "pdf", "png",
];

/// What a name is, in the order of a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NameKind {
    Path,
    Symbol,
    /// Plain words joined by a dot or slash, which are often guessable or no name at all.
    Words,
    /// A commit, a UUID or an error's code.
    Id,
    /// A number, a date or a code such as `ORD-41`. Logs are full of them, so they count only in calls and records.
    Code,
    Link,
    /// A match of one of the user's patterns.
    Users,
}

/// The distinct names in a text.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// The names, a line each.
    text: String,
    /// The hash, end and kind of each.
    list: Vec<(u64, u32, NameKind)>,
}

impl Names {
    pub fn memory(&self) -> usize {
        self.text.capacity() + size_of_val(&self.list[..])
    }

    pub fn of(text: &str, with_codes: bool, cues: &Cues) -> Self {
        let mut names = Self::default();
        let mut seen =
            FxHashSet::with_capacity_and_hasher((text.len() / USUAL_GAP_BYTES).min(MAX_NAMES), FxBuildHasher);
        // The first of a numbered series, such as `case_1` and `case_2`, stands for the rest.
        let mut series = FxHashSet::default();
        let is_first = |(name, kind): &(&str, NameKind)| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            if *kind == NameKind::Code {
                return with_codes;
            }
            // In a record they are different things.
            *kind != NameKind::Symbol
                || with_codes
                || stem.len() == name.len()
                || series.insert(FxBuildHasher.hash_one(stem))
        };
        let users =
            cues.anchors_in(text).filter(|name| name.len() <= *LENGTHS.end()).map(|name| (name, NameKind::Users));
        let hashed =
            users.chain(find(text).filter(is_first)).map(|(name, kind)| (FxBuildHasher.hash_one(name), name, kind));
        for (hash, name, kind) in hashed.filter(|(hash, ..)| seen.insert(*hash)).take(MAX_NAMES) {
            names.text.push_str(name);
            names.list.push((hash, names.text.len() as u32, kind));
            names.text.push('\n');
        }
        names.text.shrink_to_fit();
        names.list.shrink_to_fit();
        names
    }

    /// Drops all but what the user's patterns found, which comes first.
    pub fn keep_users(&mut self) {
        self.list.retain(|(_, _, kind)| *kind == NameKind::Users);
        self.text.truncate(self.list.last().map_or(0, |&(_, end, _)| end as usize + 1));
        self.text.shrink_to_fit();
        self.list.shrink_to_fit();
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Each name with its hash and kind.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &str, NameKind)> {
        let mut start = 0;
        self.list.iter().map(move |&(hash, end, kind)| {
            (hash, &self.text[std::mem::replace(&mut start, end as usize + 1)..end as usize], kind)
        })
    }
}

/// Every name in a text, in order.
pub(crate) fn find(text: &str) -> impl Iterator<Item = (&str, NameKind)> {
    let mut taken = 0;
    runs(text.as_bytes(), is_in_name).filter_map(move |run| {
        if run.start >= taken
            && let Some(path) = windows_path(text, run.clone())
        {
            taken = path.end;
            return Some((&text[path], NameKind::Path));
        }
        let is_joined = matches!(text.as_bytes().get(run.end), Some(b':' | b'@'));
        let may_be_name = is_joined || (run.len() >= *LENGTHS.start() && !is_plain_word(&text.as_bytes()[run.clone()]));
        if !may_be_name || run.start < taken {
            return None;
        }
        let (place, is_link) = extent(text.as_bytes(), run)?;
        taken = place.end;
        name_at(text, place, is_link)
    })
}

/// Where the path with backslashes stands that starts with this run.
fn windows_path(text: &str, run: Range<usize>) -> Option<Range<usize>> {
    let before = &text.as_bytes()[..run.start];
    let (start, rest) = match (before, &text.as_bytes()[run.end..]) {
        ([b'\\', b'\\'] | [.., b' ' | b'\n' | b'"' | b'\'' | b'`', b'\\', b'\\'], [b'\\', ..]) => {
            (run.start - 2, run.end)
        }
        ([.., b'\\'], _) => return None,
        (_, [b':', b'\\', ..]) if run.len() == 1 => (run.start, run.end + 1),
        (_, [b'\\', ..]) => (run.start, run.end),
        _ => return None,
    };
    let length = text.as_bytes()[rest..].iter().take_while(|&&byte| is_in_name(byte) || byte == b'\\').count();
    let path = text[start..rest + length].trim_end_matches(['.', '\\']);
    (LENGTHS.contains(&path.len()) && windows::is_path(path, has_extension(path))).then(|| start..start + path.len())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'.') | (byte == b'/') | (byte == b'-')
}

fn is_in_link(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\"'`<>()[]{}\\|,".contains(&byte)
}

/// As most words are. It may start or end a sentence.
fn is_plain_word(run: &[u8]) -> bool {
    let word = run.strip_suffix(b".").unwrap_or(run);
    word[0].is_ascii_alphabetic() && word[1..].iter().all(u8::is_ascii_lowercase)
}

/// Where the name stands that a run of its bytes belongs to, and whether it is a link.
fn extent(text: &[u8], run: Range<usize>) -> Option<(Range<usize>, bool)> {
    let Range { start, end } = run;
    let end_of =
        |from: usize, belongs: fn(u8) -> bool| from + text[from..].iter().take_while(|&&byte| belongs(byte)).count();
    let place = match (&text[..start], &text[run], &text[end..]) {
        (_, b"http" | b"https", [b':', b'/', b'/', ..]) => return Some((start..end_of(end, is_in_link), true)),
        // An address for mail is one name.
        (_, _, [b'@', b'a'..=b'z' | b'A'..=b'Z', ..]) => start..end_of(end + 1, is_in_name),
        (_, own, _) if own.len() < *LENGTHS.start() => return None,
        ([.., b'\\'], [b'n' | b't', ..], _) => start + 1..end,
        ([.., b'~' | b'@'], _, _) => start - 1..end,
        _ => start..end,
    };
    Some((place, false))
}

fn name_at(text: &str, place: Range<usize>, is_link: bool) -> Option<(&str, NameKind)> {
    let before = &text.as_bytes()[..place.start];
    let name = text[place].trim_end_matches(['.', '-', ':', ';']);
    if is_link {
        return LENGTHS.contains(&name.len()).then_some((name, NameKind::Link));
    }
    let is_shortened = name.starts_with("...") && !name.contains('/');
    let name = without_line(if is_shortened { name.trim_start_matches("...") } else { name });
    let kind = kind(name).filter(|_| LENGTHS.contains(&name.len()) && !is_fragment(before, name))?;
    Some((if kind == NameKind::Symbol { name.trim_start_matches('.') } else { name }, kind))
}

/// A file without the number that a search put after it, as in `cart.rs-41-`.
fn without_line(name: &str) -> &str {
    let file = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('-');
    file.filter(|file| has_extension(file)).unwrap_or(name)
}

/// The rest of a pattern or of a shortened path, a part of a web token, or a measurement.
fn is_fragment(before: &[u8], name: &str) -> bool {
    let ends_pattern = matches!(before, [.., b'*' | b'}' | b'>' | b']']) && name.starts_with(['-', '_']);
    let unit = name.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let is_measurement = unit.len() <= 3 && name.contains('.') && !has_extension(name);
    ends_pattern || is_measurement || name.starts_with(".../") || name.starts_with("eyJ")
}

fn has_extension(name: &str) -> bool {
    let length = name.bytes().rev().take(MAX_EXTENSION_BYTES + 1).position(|byte| byte == b'.');
    let extension = &name[name.len() - length.unwrap_or(0)..];
    let is_it = |known: &&str| known.as_bytes().first() == extension.as_bytes().first() && *known == extension;
    !extension.is_empty() && EXTENSIONS.iter().any(is_it)
}

fn kind(name: &str) -> Option<NameKind> {
    let bytes = name.as_bytes();
    let is_in_code = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase() || *byte == b'-';
    if bytes.iter().all(is_in_code) && bytes.iter().any(u8::is_ascii_digit) && bytes[0] != b'-' {
        return Some(NameKind::Code);
    }
    if bytes.len() < MIN_WORD_BYTES
        || !bytes.iter().any(u8::is_ascii_alphabetic)
        || bytes[1..].iter().all(u8::is_ascii_lowercase)
    {
        return None;
    }
    let joined_by = |mark: u8| {
        let joins = |at: usize| bytes[at].is_ascii_alphanumeric() && bytes[at + 2].is_ascii_alphanumeric();
        memchr::memchr_iter(mark, &bytes[1..bytes.len() - 1]).any(joins)
    };
    if bytes.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-') {
        (bytes.iter().any(u8::is_ascii_digit) && bytes.len() <= 40).then_some(NameKind::Id)
    } else if has_extension(name) {
        Some(NameKind::Path)
    } else if joined_by(b'/') {
        let is_two_words = name.split_once('/').is_some_and(|(one, other)| {
            [one, other].iter().all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
        });
        Some(if is_two_words { NameKind::Words } else { NameKind::Path })
    } else if joined_by(b'_') || bytes.windows(2).any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase())
    {
        Some(NameKind::Symbol)
    } else {
        joined_by(b'.').then_some(NameKind::Words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_of_windows_is_one_name_and_an_escape_joins_none() {
        let names = |text| find(text).map(|(name, _)| name).collect::<Vec<_>>();
        for path in [r"C:\new\table_view.py", r"d:\Work\depot", r"\\files\team\notes.md", r"src\table_view.py"] {
            assert_eq!(names(path), [path]);
        }
        assert_eq!(names(r"Plan A:\nfirst\nthen done\ntest_cart.py"), ["test_cart.py"]);
    }
}
