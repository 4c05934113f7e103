//! o200k's split of a text into the pieces that are encoded apart. It follows the vocabulary's regex, one
//! alternative after the other.

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Upper,
    Lower,
    Caseless,
    Mark,
    Number,
    Space,
    Other,
}

/// The first and last character of each range, ascending.
static RANGES: &[(u32, u32, Class)] = include!(concat!(env!("OUT_DIR"), "/classes.rs"));

fn class(letter: char) -> Class {
    match letter {
        'a'..='z' => Class::Lower,
        'A'..='Z' => Class::Upper,
        '0'..='9' => Class::Number,
        ' ' | '\t'..='\r' => Class::Space,
        '\0'..='\x7f' => Class::Other,
        _ => {
            let code = u32::from(letter);
            let range = RANGES.get(RANGES.partition_point(|&(_, last, _)| last < code));
            range.filter(|&&(first, ..)| first <= code).map_or(Class::Other, |&(.., class)| class)
        }
    }
}

pub(super) fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let length = word(text, first).or_else(|| number(text)).or_else(|| signs(text)).unwrap_or_else(|| spaces(text));
        let piece;
        (piece, text) = text.split_at(length);
        Some(piece)
    })
}

/// Where the run of such characters that starts at `from` ends.
fn run(text: &str, from: usize, belongs: impl Fn(Class) -> bool) -> usize {
    text[from..].find(|letter| !belongs(class(letter))).map_or(text.len(), |length| from + length)
}

/// One sign or space, capitals, small letters and a contraction.
fn word(text: &str, first: char) -> Option<usize> {
    let start = match class(first) {
        Class::Upper | Class::Lower | Class::Caseless => 0,
        _ if matches!(first, '\r' | '\n') => return None,
        Class::Number => return None,
        Class::Mark | Class::Space | Class::Other => first.len_utf8(),
    };
    let is_either = |class| matches!(class, Class::Caseless | Class::Mark);
    let capitals = run(text, start, |class| class == Class::Upper || is_either(class));
    let mut end = run(text, capitals, |class| class == Class::Lower || is_either(class));
    if end == capitals {
        // Without small letters, the last character that can stand for one ends the word.
        let last = text[..capitals].char_indices().rfind(|&(_, letter)| is_either(class(letter)));
        end = last.map(|(at, letter)| at + letter.len_utf8()).or((capitals > start).then_some(capitals))?;
    }
    let contraction = text[end..].strip_prefix('\'').and_then(|rest| {
        let opens = |ending: &&str| rest.get(..ending.len()).is_some_and(|it| it.eq_ignore_ascii_case(ending));
        ["s", "ſ", "t", "re", "ve", "m", "ll", "d"].into_iter().find(opens)
    });
    Some(end + contraction.map_or(0, |ending| 1 + ending.len()))
}

fn number(text: &str) -> Option<usize> {
    let digits = text.chars().take(3).take_while(|&letter| class(letter) == Class::Number);
    Some(digits.map(char::len_utf8).sum()).filter(|&length| length > 0)
}

fn signs(text: &str) -> Option<usize> {
    let start = usize::from(text.starts_with(' '));
    let end = run(text, start, |class| matches!(class, Class::Other | Class::Mark));
    (end > start).then(|| text.len() - text[end..].trim_start_matches(['\r', '\n', '/']).len())
}

/// Up to the last line break, or else all but the space that the next word takes.
fn spaces(text: &str) -> usize {
    let spaces = &text[..run(text, 0, |class| class == Class::Space)];
    match (spaces.rfind(['\r', '\n']), spaces.char_indices().next_back()) {
        (Some(line_break), _) => line_break + 1,
        (None, Some((last, _))) if last > 0 && spaces.len() < text.len() => last,
        _ => spaces.len(),
    }
}
