//! What a line looks like: prose, code, a heading, an item, or one line of many in a log.

use super::Traits;

/// A longer line is no heading.
pub(crate) const MAX_TITLE_BYTES: usize = 100;
const CODE_STARTS: [&str; 11] = ["import ", "return ", "const ", "let ", "if ", "for ", "def ", "use ", "@@", "+", "}"];
/// Passing tests, stack frames, the headers of diffs, and listings of folders.
const ROUTINE_STARTS: [&str; 15] = [
    "ok ", "✓", "✔", "√", "PASS", "=== ", "(pass)", "? ", "at ", "File \"", "index ", "diff --", "--- ", "drwx", "-rw",
];

const ROUTINE_HEADERS: [&str; 14] = [
    "accept", "accept-ranges", "connection", "content-length", "date", "etag", "keep-alive", "server",
    "strict-transport-security", "transfer-encoding", "user-agent", "vary", "x-content-type-options", "x-powered-by",
];

/// The traits of a line without its indentation.
pub(crate) fn shape(line: &str, fenced: bool) -> Traits {
    let after_number = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered = after_number.len() < line.len() && starts(after_number, [". ", ") "]);
    let is_heading =
        line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') && line.len() < MAX_TITLE_BYTES;
    let is_timed = is_timed(line);
    let is_passing = line.ends_with("... ok")
        || around(line, b'P', |before, after| before.ends_with(b" ") && after.starts_with(b"ASSED"));
    let has_address = around(line, b'x', |before, _| matches!(before, [.., b'+' | b'(' | b'{', b'0']));
    let is_routine =
        is_timed || is_passing || has_address || (starts(line, ROUTINE_STARTS) && !line.starts_with("--- FAIL"));
    Traits::PROSE.when(!fenced && !is_timed && is_prose(line))
        | Traits::ITEM.when(is_numbered || starts(line, ["- ", "* ", "• ", "|"]))
        | Traits::HEADING.when(!fenced && is_heading)
        | Traits::CODE.when(is_code(after_number.strip_prefix(' ').map_or(line, str::trim_start)))
        | Traits::ROUTINE.when(is_routine)
        | Traits::FENCED.when(fenced)
}

/// Whether it tells only how a transfer went on: a header that every response has, or curl's meter.
pub(crate) fn is_transfer_noise(line: &str) -> bool {
    let marked = line.strip_prefix("< ").or_else(|| line.strip_prefix("> "));
    let unmarked = marked.unwrap_or(line);
    let colon = memchr::memchr(b':', unmarked.as_bytes()).filter(|&at| unmarked[at..].starts_with(": "));
    let name = &unmarked[..colon.unwrap_or(0)];
    // Without curl's mark, a plain word such as `Date` may be anyone's.
    let is_header = !name.is_empty()
        && (marked.is_some() || name.contains('-') || name.eq_ignore_ascii_case("etag"))
        && ROUTINE_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name));
    is_header
        || starts(line, ["% Total ", "Dload Upload "])
        || line.ends_with(" bytes data]")
        || (line.starts_with(|first: char| first.is_ascii_digit()) && line.contains("--:--:--"))
}

/// Mostly words, in any script. What stands in backticks counts as one.
pub(crate) fn is_prose(line: &str) -> bool {
    let bytes = line.as_bytes();
    let mut letters = 0;
    let mut spaces = 0;
    let mut start = 0;
    for (number, end) in memchr::memchr_iter(b'`', bytes).chain([bytes.len()]).enumerate() {
        let part = &bytes[start..end];
        let is_quoted = number % 2 == 1;
        letters +=
            if is_quoted { part.len() } else { count(part, |byte| byte.is_ascii_alphabetic() | !byte.is_ascii()) };
        spaces += if is_quoted { 0 } else { count(part, |byte| byte == b' ') };
        start = end;
    }
    // The first bytes of Thai, and of Chinese, Japanese and Korean.
    let is_unspaced = !line.is_ascii() && bytes.iter().any(|byte| matches!(byte, 0xe0 | 0xe3..=0xed));
    let has_words = is_unspaced || (spaces >= 2 && (spaces * 16 > line.len() || line.contains('`')));
    has_words && (letters + spaces) * 5 >= line.len() * 4
}

/// Sums in bytes, which lets the compiler look at many at once.
fn count(text: &[u8], counts: impl Fn(u8) -> bool) -> usize {
    let in_part = |part: &[u8]| part.iter().fold(0_u8, |sum, &byte| sum + u8::from(counts(byte)));
    text.chunks(u8::MAX.into()).map(|part| usize::from(in_part(part))).sum()
}

fn is_code(line: &str) -> bool {
    let assigns = |before: &[u8], after: &[u8]| {
        matches!((before, after), ([.., b' '], [b' ', ..]) | ([.., b':'], _) | (_, [b'>', ..]))
    };
    let ends_open = matches!(line.as_bytes(), [.., b';' | b'{' | b'(' | b'['] | [.., b')', b',']);
    (ends_open || starts(line, CODE_STARTS) || around(line, b'=', assigns)) && !line.contains('`')
}

/// Whether it starts with a time of day, as the lines of a log do.
fn is_timed(line: &str) -> bool {
    let is_time =
        |_: &[u8], after: &[u8]| matches!(after, [b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', ..]);
    around(&line[..line.floor_char_boundary(36)], b':', is_time)
}

/// Inlined, so that each mark is compared as a constant.
#[inline(always)]
fn starts<const N: usize>(line: &str, marks: [&str; N]) -> bool {
    marks.iter().any(|mark| line.starts_with(mark))
}

/// Whether this byte stands anywhere between a text before and a text after that pass the test.
fn around(line: &str, byte: u8, test: impl Fn(&[u8], &[u8]) -> bool) -> bool {
    let bytes = line.as_bytes();
    memchr::memchr_iter(byte, bytes).any(|at| test(&bytes[..at], &bytes[at + 1..]))
}
