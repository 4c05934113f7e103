//! Terms for numbers that are the same however their digits are grouped: `12,480.00`, `+61 455 501 992`.

use std::ops::{Range, RangeInclusive};

/// From a thousand to a card's number.
const GROUPED_DIGITS: RangeInclusive<usize> = 4..=19;
/// A phone number is also known by its last digits, since what stands before them depends on where one dials from.
const PHONE_DIGITS: RangeInclusive<usize> = 8..=15;

/// Those terms of a text, each with the place of its number.
pub(crate) fn terms(text: &str) -> Vec<(Range<usize>, String)> {
    let mut terms = Vec::new();
    let mut at = 0;
    while let Some(start) = text.as_bytes()[at..].iter().position(u8::is_ascii_digit).map(|found| at + found) {
        let number = Number::at_start_of(&text[start..]);
        at = start + number.text.len();
        let is_in_word = text[..start].ends_with(|letter: char| letter.is_ascii_alphanumeric());
        if is_in_word || number.text.len() < *GROUPED_DIGITS.start() || number.is_day() {
            continue;
        }
        let digits = number.without_fraction().replace(|letter: char| !letter.is_ascii_digit(), "");
        if PHONE_DIGITS.contains(&digits.len()) {
            terms.push((start..at, format!("…{}", &digits[digits.len() - PHONE_DIGITS.start()..])));
        }
        if GROUPED_DIGITS.contains(&digits.len()) && digits != number.text {
            terms.push((start..at, digits));
        }
    }
    terms
}

/// Groups of digits, with what parts them.
struct Number<'a> {
    text: &'a str,
}

impl<'a> Number<'a> {
    fn at_start_of(text: &'a str) -> Self {
        const LONGEST_GAP: usize = 3;
        let mut end = 0;
        loop {
            end += text[end..].bytes().take_while(u8::is_ascii_digit).count();
            let gap = text[end..].bytes().take(LONGEST_GAP + 1).position(|byte| byte.is_ascii_digit());
            match gap {
                Some(gap) if parts_groups(&text[end..end + gap]) => end += gap,
                _ => return Self { text: &text[..end] },
            }
        }
    }

    fn is_day(&self) -> bool {
        self.text.get(..10).is_some_and(is_day)
    }

    /// A last point or comma starts a fraction, unless it stands earlier too, or may set off thousands as in `12.480`.
    fn without_fraction(&self) -> &'a str {
        let whole = self.text.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let last_group = self.text.len() - whole.len();
        for sign in ['.', ','] {
            if let Some(whole) = whole.strip_suffix(sign) {
                let may_be_thousands = last_group == 3 && whole.len() <= 3 && whole != "0";
                if !whole.contains(sign) && !may_be_thousands {
                    return whole;
                }
            }
        }
        self.text
    }
}

fn parts_groups(gap: &str) -> bool {
    const SPACES: [&str; 3] = ["\u{a0}", "\u{2009}", "\u{202f}"];
    matches!(
        gap,
        "," | "." | "'" | "’" | "_" | "-" | "\u{2011}" | "–" | "/" | " " | " (" | ")" | ") " | ")-" | " - " | " / "
    ) || SPACES.contains(&gap)
}

/// Whether a word is a day, such as `2026-03-05`.
pub(crate) fn is_day(word: &str) -> bool {
    word.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(*b"0000-00-00")
}
