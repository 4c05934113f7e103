//! Base64 holds no words, yet would give the index a new term for every few bytes.

use std::{borrow::Cow, ops::Range};

/// A shorter run may be a key or a list of ids that someone looks for.
const MIN_BYTES: usize = 8 << 10;
/// Encoders wrap at 64 or 76 columns.
const MIN_LINE_BYTES: usize = 60;
/// The start says what kind of file it is.
const KEPT_BYTES: usize = 64;

/// The text with each long run of base64 cut to its start.
pub(crate) fn without_base64(text: Cow<'_, str>) -> Cow<'_, str> {
    let mut plain = String::new();
    let mut copied = 0;
    let mut at = MIN_BYTES - 1;
    // A run that is long enough covers one of these places.
    while at < text.len() {
        let (run, end) = run_around(text.as_bytes(), at);
        if is_base64(&text.as_bytes()[run.clone()]) {
            plain.extend([&text[copied..run.start + KEPT_BYTES], "…"]);
            copied = run.start + text[run.clone()].trim_end().len();
        }
        at = end + MIN_BYTES;
    }
    if copied == 0 { text } else { (plain + &text[copied..]).into() }
}

/// The bytes of its alphabet and line breaks around `at`, from the first long line to the last, and where they end.
fn run_around(text: &[u8], at: usize) -> (Range<usize>, usize) {
    let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=-_\r\n".contains(byte);
    let start = at - text[..at].iter().rev().take_while(belongs).count();
    let end = at + text[at..].iter().take_while(belongs).count();
    let lines = || text[start..end].split_inclusive(|&byte| byte == b'\n').map(<[u8]>::len);
    let is_short = |length: &usize| *length < MIN_LINE_BYTES;
    let last = end - lines().rev().take_while(is_short).sum::<usize>();
    ((start + lines().take_while(is_short).sum::<usize>()).min(last)..last, end)
}

/// Random bytes come out with about as many capitals as small letters, which names and paths do not have.
fn is_base64(run: &[u8]) -> bool {
    let is_common = |is: fn(&u8) -> bool| run.iter().filter(|byte| is(byte)).count() * 4 >= run.len();
    run.len() >= MIN_BYTES
        && is_common(u8::is_ascii_uppercase)
        && is_common(u8::is_ascii_lowercase)
        && run.split_inclusive(|&byte| byte == b'\n').all(|line| line.len() >= MIN_LINE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "iVBORw0KGgoAAAANSUhEUgq8vL2mXw4Rt7YbN1cKd5HsJ9gFa3PeU6oTi+/Zq8vL";

    #[test]
    fn a_long_run_is_cut_whether_it_is_wrapped_or_not_and_its_neighbours_stay() {
        for blob in [LINE.repeat(300), [LINE; 300].join("\n")] {
            let text = format!("é saved logo\n{blob}\nverified\nand: {blob} done");
            assert_eq!(without_base64(text.into()), format!("é saved logo\n{LINE}…\nverified\nand: {LINE}… done"));
        }
    }

    #[test]
    fn short_runs_ids_and_paths_stay() {
        let path = "services/billing/invoices/exporters/quarterly_summary_by_region/BUILD\n";
        for text in [LINE.repeat(100), "Zq8vL2mXw4R\n".repeat(3_000), path.repeat(500), "日本語".repeat(3_000)] {
            assert_eq!(without_base64(text.as_str().into()), text);
        }
    }
}
