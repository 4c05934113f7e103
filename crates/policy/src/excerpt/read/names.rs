//! Finding what an agent must type exactly: paths, symbols, ids and links. Nothing is ever paraphrased.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::{
    Cues,
    excerpt::{paths, tuning},
};

const LENGTHS: std::ops::RangeInclusive<usize> = 5..=200;
/// A shorter word is a name only if it holds a digit.
const MIN_WORD_BYTES: usize = 7;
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
    /// A number, a date or a code such as `ORD-41`.
    Code,
    Link,
    /// A match of one of the user's patterns.
    Users,
}

/// A name that a text holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    pub kind: NameKind,
    /// For an id, what it is the id of: its key, or the word before it. It may be empty.
    pub subject: &'a str,
}

/// The distinct names in a text, those of the user's patterns first.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// A line for each: the name, a tab, and its subject.
    text: String,
    kinds: Vec<NameKind>,
}

impl Names {
    pub fn memory(&self) -> usize {
        self.text.capacity() + self.kinds.capacity()
    }

    /// The names in some texts, each of which comes with its key if it has one. Keys are the tool's, and no names.
    pub fn of<'a>(texts: &[(&'a str, &'a str)], cues: &Cues) -> Self {
        let users = texts.iter().flat_map(|(_, text)| cues.anchors_in(text));
        let users = users.filter(|name| name.len() <= *LENGTHS.end() && !name.contains(['\n', '\t']));
        let users = users.map(|text| Name { text, kind: NameKind::Users, subject: "" });
        let found = texts.iter().flat_map(|&(key, text)| find(text).filter_map(move |name| with_key(name, key, text)));
        let mut names = Self::default();
        let mut seen = FxHashSet::default();
        // The first of a numbered series, such as `case_1` and `case_2`, stands for the rest.
        let stem = |name: &Name<'a>| match name.kind {
            NameKind::Symbol => name.text.trim_end_matches(|letter: char| letter.is_ascii_digit()),
            _ => name.text,
        };
        for name in users.chain(found).filter(|name| seen.insert(stem(name))).take(tuning::MAX_NAMES) {
            names.text.extend([name.text, "\t", name.subject, "\n"]);
            names.kinds.push(name.kind);
        }
        names.text.shrink_to_fit();
        names
    }

    /// Drops all but what the user's patterns found.
    pub fn keep_users(&mut self) {
        self.kinds.retain(|kind| *kind == NameKind::Users);
        self.kinds.shrink_to_fit();
        self.text = self.text.split_inclusive('\n').take(self.kinds.len()).collect();
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Name<'_>> {
        self.text.lines().zip(&self.kinds).filter_map(|(line, &kind)| {
            let (text, subject) = line.split_once('\t')?;
            Some(Name { text, kind, subject })
        })
    }
}

/// A value that is one name, or a list of them, has its key as its subject. Output is full of codes, so there they count
/// only as such a value.
fn with_key<'a>(name: Name<'a>, key: &'a str, value: &str) -> Option<Name<'a>> {
    let is_value = !key.is_empty() && (value.trim() == name.text || value.starts_with('['));
    let key = key.rsplit(['.', '\n', '\t']).next().unwrap_or(key);
    match name.kind {
        NameKind::Symbol if is_value && name.text.ends_with(|last: char| last.is_ascii_digit()) => {
            Some(Name { kind: NameKind::Code, subject: key, ..name })
        }
        NameKind::Id | NameKind::Code if is_value => Some(Name { subject: key, ..name }),
        NameKind::Code if key.is_empty() => None,
        _ => Some(name),
    }
}

/// Every name in a text, in order.
pub(crate) fn find(text: &str) -> impl Iterator<Item = Name<'_>> {
    let mut taken = 0;
    let mut end = 0;
    let runs = text.as_bytes().chunk_by(|a, b| is_in_name(*a) == is_in_name(*b)).filter_map(move |run| {
        end += run.len();
        is_in_name(run[0]).then(|| end - run.len()..end)
    });
    runs.filter_map(move |run| {
        if run.start >= taken
            && let Some(path) = windows_path(text, run.clone())
        {
            taken = path.end;
            return Some(Name { text: &text[path], kind: NameKind::Path, subject: "" });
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
    (LENGTHS.contains(&path.len()) && paths::is_windows_path(path, has_extension(path)))
        .then(|| start..start + path.len())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'/' | b'-')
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

fn name_at(text: &str, place: Range<usize>, is_link: bool) -> Option<Name<'_>> {
    let before = &text[..place.start];
    let name = text[place].trim_end_matches(['.', '-', ':', ';']);
    if is_link {
        return LENGTHS.contains(&name.len()).then_some(Name { text: name, kind: NameKind::Link, subject: "" });
    }
    let is_shortened = name.starts_with("...") && !name.contains('/');
    let name = without_line(if is_shortened { name.trim_start_matches("...") } else { name });
    let kind = kind(name).filter(|_| LENGTHS.contains(&name.len()) && !is_fragment(before.as_bytes(), name))?;
    Some(match kind {
        NameKind::Symbol => Name { text: name.trim_start_matches('.'), kind, subject: "" },
        NameKind::Id | NameKind::Code => Name { text: name, kind, subject: last_word(before) },
        _ => Name { text: name, kind, subject: "" },
    })
}

/// The word that a text ends in, as `commit ` and `"job_id": "` do.
fn last_word(text: &str) -> &str {
    let text = text.trim_end_matches([' ', ':', '=', '#', '"', '\'', '`', '\\']);
    let start = text.trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '_').len();
    let is_whole = !text[..start].ends_with(char::is_numeric) && text.len() - start <= tuning::SENTENCE_BYTES;
    if is_whole { &text[start..] } else { "" }
}

/// A file without the number that a search put after it, as in `cart.rs-41-`.
fn without_line(name: &str) -> &str {
    let is_before_number = |at: &usize| name[at + 1..].starts_with(|next: char| next.is_ascii_digit());
    let ends = name.match_indices('-').map(|(at, _)| at).filter(is_before_number);
    ends.map(|end| &name[..end]).find(|file| has_extension(file)).unwrap_or(name)
}

/// The rest of a pattern or of a shortened path, a part of a web token, or a measurement.
fn is_fragment(before: &[u8], name: &str) -> bool {
    let ends_pattern = matches!(before, [.., b'*' | b'}' | b'>' | b']']) && name.starts_with(['-', '_']);
    let unit = name.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let is_measurement = unit.len() <= 3 && name.contains('.') && !has_extension(name);
    ends_pattern || is_measurement || name.starts_with(".../") || name.starts_with("eyJ")
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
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
        let names = |text| find(text).map(|name| name.text).collect::<Vec<_>>();
        for path in [r"C:\new\table_view.py", r"d:\Work\depot", r"\\files\team\notes.md", r"src\table_view.py"] {
            assert_eq!(names(path), [path]);
        }
        assert_eq!(names(r"Plan A:\nfirst\nthen done\ntest_cart.py"), ["test_cart.py"]);
    }
}
