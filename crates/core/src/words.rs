//! Finding the words of a text, for the index and for the choice of excerpts.

use unicode_normalization::char::is_combining_mark;

/// What stands at a place in a text.
enum Found {
    /// A word of this many bytes.
    Word(usize),
    /// A word of two characters, the second of which starts the next word too.
    Pair {
        first: usize,
        both: usize,
    },
    Sign,
}

/// The words that `read` finds, each with its offset. It is given the rest of the text, and its first character.
fn scan(text: &str, read: impl Fn(&str, char) -> Found) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let may_start_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'#' || !byte.is_ascii();
            let start = at + text[at..].bytes().position(may_start_word)?;
            let rest = &text[start..];
            let first = rest.chars().next()?;
            match read(rest, first) {
                Found::Word(length) => {
                    at = start + length;
                    return Some((start, &rest[..length]));
                }
                Found::Pair { first, both } => {
                    at = start + first;
                    return Some((start, &rest[..both]));
                }
                Found::Sign => at = start + first.len_utf8(),
            }
        }
    })
}

/// Runs of letters and digits, so `max_size` is two words. In scripts without spaces each character is one.
pub fn plain(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Two-byte characters are the letters of alphabets.
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || (0x80..=0xdf).contains(byte);
    scan(text, move |rest, first| match rest.bytes().take_while(is_in_word).count() {
        0 if first.is_alphabetic() => Found::Word(first.len_utf8()),
        0 => Found::Sign,
        length => Found::Word(length),
    })
}

/// Words as people search for them, so `max_size`, `1.2.3` and `#41` are one each. In scripts without spaces a word is a
/// character with the next one.
pub fn names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    scan(text, |rest, first| {
        if first.is_ascii_alphanumeric() {
            return Found::Word(1 + rest_of_name(&rest[1..]));
        }
        let width = first.len_utf8();
        let after = &rest[width..];
        let is_number_sign = first == '#' && after.starts_with(|next: char| next.is_ascii_digit());
        if is_unspaced(first) {
            let second = after.chars().next().filter(|&next| is_unspaced(next));
            Found::Pair { first: width, both: width + second.map_or(0, char::len_utf8) }
        } else if is_letter(first) || is_number_sign {
            Found::Word(width + rest_of_name(after))
        } else if is_pictograph(first) {
            Found::Word(width)
        } else {
            Found::Sign
        }
    })
}

/// A line without the number that a file viewer put before it, and the one of `separators` after that number.
pub fn without_line_number<'a>(line: &'a str, separators: &[char]) -> &'a str {
    let numbered = line.trim_start_matches(' ');
    let after_number = numbered.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let has_number = after_number.len() < numbered.len();
    after_number.strip_prefix(separators).filter(|_| has_number).unwrap_or(line)
}

fn rest_of_name(text: &str) -> usize {
    let mut end = 0;
    let mut previous = 'a';
    for (at, letter) in text.char_indices() {
        if is_letter(letter) {
            end = at + letter.len_utf8();
        } else if !(letter == '_' || letter == '-' && previous != '-' || letter == '.' && is_within_number(text, at)) {
            break;
        }
        previous = letter;
    }
    end
}

/// Whether the dot at `at` is one of a version, an address or a decimal.
fn is_within_number(text: &str, at: usize) -> bool {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    is_digit(at + 1) && (at == 0 || is_digit(at - 1))
}

fn is_letter(letter: char) -> bool {
    match letter {
        ..='\x7f' => letter.is_ascii_alphanumeric(),
        // Dashes, arrows and boxes, which fill terminals, and the selectors of emoji.
        '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{2bff}' | '\u{fe00}'..='\u{fe0f}' => false,
        _ => !is_unspaced(letter) && (letter.is_alphanumeric() || is_combining_mark(letter)),
    }
}

/// Thai, Lao, Burmese, Khmer, kana, Han and Hangul, whose words are not set apart or carry their particles.
pub fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3005 | 0x3041..=0x30fa
        | 0x30fc..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x323af)
}

fn is_pictograph(letter: char) -> bool {
    matches!(u32::from(letter), 0x2600..=0x27bf | 0x1f300..=0x1faff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_words_end_at_any_sign_and_names_hold_together() {
        let text = "größe max_size v1.2 #41 数据";
        let plain: Vec<_> = plain(text).map(|(_, word)| word).collect();
        let names: Vec<_> = names(text).map(|(_, word)| word).collect();
        assert_eq!(plain, ["größe", "max", "size", "v1", "2", "41", "数", "据"]);
        assert_eq!(names, ["größe", "max_size", "v1.2", "#41", "数据", "据"]);
    }

    #[test]
    fn only_a_number_before_a_separator_is_a_line_number() {
        let lines = ["  12\tlet a", "12|b", "\tindented", "12 apples"];
        assert_eq!(lines.map(|line| without_line_number(line, &['\t'])), ["let a", "12|b", "\tindented", "12 apples"]);
    }
}
