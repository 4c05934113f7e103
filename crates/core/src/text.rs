//! Cutting text safely, and writing numbers and days.

use std::{
    ops::Range,
    time::{Duration, UNIX_EPOCH},
};

/// The start of `text`, at most `bytes` long: whole lines where that keeps half of it, else whole characters.
pub fn head(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let cut = &text[..text.floor_char_boundary(bytes)];
    cut.rfind('\n').filter(|&end| end >= bytes / 2).map_or(cut, |end| &cut[..=end])
}

/// The end of `text`, at most `bytes` long: whole lines where that keeps half of it, else whole characters.
pub fn tail(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = text.ceil_char_boundary(text.len() - bytes);
    let cut = &text[start..];
    if text[..start].ends_with('\n') {
        return cut;
    }
    cut.find('\n').filter(|&end| end < bytes / 2).map_or(cut, |end| &cut[end + 1..])
}

/// A number with its noun: `1 session`, `2 sessions`.
pub fn counted(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// The day in UTC of a time in seconds since 1970, such as `2026-03-02`.
pub fn day_of(time: u64) -> Option<String> {
    /// The year 10,000, from which no date can be written.
    const END_OF_TIME: u64 = 253_402_300_800;
    if time >= END_OF_TIME {
        return None;
    }
    let written = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)).to_string();
    written.split_once('T').map(|(day, _)| day.to_owned())
}

/// The longest runs of bytes that belong.
pub fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(|&byte| belongs(byte))?;
        end = start + text[start..].iter().take_while(|&&byte| belongs(byte)).count();
        Some(start..end)
    })
}

/// Appends words with one space between them.
pub fn push_words<'a>(mut words: impl Iterator<Item = &'a str>, line: &mut String) {
    line.push_str(words.next().unwrap_or_default());
    for word in words {
        line.push(' ');
        line.push_str(word);
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn cuts_fall_on_lines_or_characters() {
        assert_eq!(head("日本語", 4), "日");
        assert_eq!(tail("日本語", 4), "語");
        assert_eq!(head("one\ntwo\nthree", 10), "one\ntwo\n");
        assert_eq!(tail("one\ntwo\nthree", 11), "two\nthree");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(32), failure_persistence: None, ..Default::default() })]
        #[test]
        fn any_text_cuts_at_any_length(text in "(\\PC|\n){0,40}", bytes in 0..100_usize) {
            prop_assert!(head(&text, bytes).len() <= bytes && text.starts_with(head(&text, bytes)));
            prop_assert!(tail(&text, bytes).len() <= bytes && text.ends_with(tail(&text, bytes)));
        }
    }
}
