//! What a line looks like: prose, code, a heading, an item, or one line of many in a log.

use std::sync::LazyLock;

use regex::Regex;

use super::Traits;
use crate::excerpt::tuning;

const CODE_STARTS: &[&str] = &["import ", "return ", "const ", "let ", "if ", "for ", "def ", "use ", "@@", "+", "}"];
/// Passing tests, stack frames, the headers of diffs, and listings of folders.
const ROUTINE_STARTS: &[&str] = &[
    "ok ", "✓", "✔", "√", "PASS", "=== ", "(pass)", "? ", "at ", "File \"", "index ", "diff --", "--- ", "drwx", "-rw",
];

/// The traits of a line without its indentation.
pub(crate) fn shape(line: &str, fenced: bool) -> Traits {
    let after_number = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered = after_number.len() < line.len() && starts(after_number, &[". ", ") "]);
    let is_heading =
        line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') && line.len() < tuning::LINE_BYTES;
    let is_timed = is_timed(line);
    let is_passing = line.ends_with("... ok") || line.contains(" PASSED");
    let is_routine = is_timed || is_passing || (starts(line, ROUTINE_STARTS) && !line.starts_with("--- FAIL"));
    Traits::PROSE.when(!fenced && !is_timed && is_prose(line))
        | Traits::ITEM.when(is_numbered || starts(line, &["- ", "* ", "• ", "|"]))
        | Traits::HEADING.when(!fenced && is_heading)
        | Traits::CODE.when(is_code(after_number.strip_prefix(' ').map_or(line, str::trim_start)))
        | Traits::ROUTINE.when(is_routine)
        | Traits::FENCED.when(fenced)
}

/// Whether a line of output tells only how things go on: a progress bar, a header that every response has, or a menu.
pub(crate) fn is_noise(line: &str) -> bool {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let headers = "accept|connection|content-length|date|etag|keep-alive|server|user-agent|vary|x-powered-by";
        let kinds = [
            r"[█▓▒░━■]{3}|\[[=#]+>?[ .-]*\]|[0-9]%[|]|[0-9] ?it/s|--:--:--|^% Total |^Dload | bytes data\]$",
            &format!("^[<>] (?i-u:{headers}): "),
            r"^(?:[-*|·•> ]*\[[^\]]*\]\([^)]*\)){3,}[ |]*$",
        ];
        Regex::new(&kinds.join("|")).expect("the pattern is valid")
    });
    NOISE.is_match(line)
}

/// Mostly words, in any script. What stands in backticks counts as one.
pub(crate) fn is_prose(line: &str) -> bool {
    let mut letters = 0;
    let mut spaces = 0;
    let mut is_quoted = false;
    for byte in line.bytes() {
        is_quoted ^= byte == b'`';
        letters += usize::from(is_quoted || byte.is_ascii_alphabetic() || !byte.is_ascii());
        spaces += usize::from(!is_quoted && byte == b' ');
    }
    let is_unspaced = !line.is_ascii() && line.chars().any(throughline_core::words::is_unspaced);
    let has_words = is_unspaced || (spaces >= 2 && (spaces * 16 > line.len() || line.contains('`')));
    has_words && (letters + spaces) * 5 >= line.len() * 4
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
    around(&line[..line.floor_char_boundary(tuning::LINE_BYTES / 2)], b':', is_time)
}

/// Whether it gives a time of day anywhere.
pub(crate) fn has_clock(line: &str) -> bool {
    around(line, b':', |before, after| matches!((before, after), ([.., b'0'..=b'9'], [b'0'..=b'5', b'0'..=b'9', ..])))
}

fn starts(line: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| line.starts_with(mark))
}

/// Whether this byte stands anywhere between a text before and a text after that pass the test.
fn around(line: &str, byte: u8, test: impl Fn(&[u8], &[u8]) -> bool) -> bool {
    let bytes = line.as_bytes();
    memchr::memchr_iter(byte, bytes).any(|at| test(&bytes[..at], &bytes[at + 1..]))
}
