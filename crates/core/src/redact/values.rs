//! What a value looks like. It counts only under a name that may be a secret's.

use super::is_word;

const SHORTEST_RANDOM: usize = 16;

/// Whether no person would have written it.
pub(super) fn is_random(value: &[u8]) -> bool {
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let is_hex = has_digit && value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    let has_signs = has_digit && b"!@#$%^&*".iter().filter(|sign| value.contains(sign)).count() >= 2;
    let mut word_starts: usize = pieces(value).map(starts_of_words).sum();
    if has_digit && has_both_cases(value) {
        // Base64 has signs among its letters.
        word_starts += pieces(value).count() - 1;
    }
    // A name in camel case starts a word with every fifth letter or so.
    let has_no_words = word_starts * 3 >= value.len();
    let is_one_run = |piece: &[u8]| {
        let is_no_word = piece.len() == value.len() || piece.iter().any(u8::is_ascii_digit);
        piece.len() >= SHORTEST_RANDOM && !has_both_cases(piece) && is_no_word
    };
    let is_shaped_so = is_hex || has_signs || has_no_words || pieces(value).any(is_one_run);
    value.len() >= SHORTEST_RANDOM && value.iter().any(u8::is_ascii_alphabetic) && is_shaped_so
}

fn pieces(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| !byte.is_ascii_alphanumeric()).filter(|piece| !piece.is_empty())
}

fn has_both_cases(piece: &[u8]) -> bool {
    piece.iter().any(u8::is_ascii_uppercase) && piece.iter().any(u8::is_ascii_lowercase)
}

/// The changes between letters and digits, and in a piece of both cases its capitals too.
fn starts_of_words(piece: &[u8]) -> usize {
    let counts_capitals = has_both_cases(piece);
    let starts = |[before, byte]: &&[u8; 2]| {
        before.is_ascii_digit() != byte.is_ascii_digit() || (counts_capitals && byte.is_ascii_uppercase())
    };
    piece.array_windows().filter(starts).count()
}

/// A constant's or a member's name, a colour, a reference, or the mere start of a value.
pub(super) fn is_code_literal(value: &[u8]) -> bool {
    let is_constant = value.contains(&b'_') && value.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let member = value.iter().rposition(|&byte| byte == b'.').and_then(|dot| value.get(dot + 1));
    let is_member =
        member.is_some_and(u8::is_ascii_uppercase) && value.iter().all(|&byte| is_word(byte) || b".!?".contains(&byte));
    let is_colour =
        matches!(value, [b'#', digits @ ..] if digits.len() <= 8 && digits.iter().all(u8::is_ascii_hexdigit));
    let is_reference = value.starts_with(b"urn:") || value.starts_with(b"op://");
    is_constant || is_member || is_colour || is_reference || value.ends_with(b":") || value.ends_with(b"...")
}

/// Words, as in `oauth2-client` and `CloseParen`. Each of several may end in a digit.
pub(super) fn is_name_in_words(value: &[u8]) -> bool {
    let most_digits = usize::from(pieces(value).count() > 1);
    let is_one_word = |piece: &[u8]| piece.iter().skip_while(|byte| byte.is_ascii_alphabetic()).count() <= most_digits;
    !value.iter().any(|byte| b":@".contains(byte)) && pieces(value).all(is_one_word)
}

/// What a form says about a password, or the route of that form.
pub(super) fn is_label(value: &[u8]) -> bool {
    let is_route =
        value.starts_with(b"/") && value.iter().all(|byte| byte.is_ascii_lowercase() || b"/-_".contains(byte));
    let is_sentence = value.contains(&b' ') && value[0].is_ascii_uppercase() && !value.iter().any(u8::is_ascii_digit);
    let names_it = pieces(value).any(|word| word.eq_ignore_ascii_case(b"password"));
    is_route || (is_sentence && (names_it || matches!(value.last(), Some(b'.' | b'?' | b':'))))
}

pub(super) fn is_plain_word(value: &[u8]) -> bool {
    value.len() < 16 && value[1..].iter().all(u8::is_ascii_lowercase) || value == b"same-origin"
}

/// Where a secret is kept is no secret.
pub(super) fn is_location(value: &[u8]) -> bool {
    let is_path = value.starts_with(b"/") && value.iter().filter(|byte| byte.is_ascii_uppercase()).count() < 4;
    is_path || [&b"./"[..], b"~/", b"../", b"http:", b"https:"].iter().any(|start| value.starts_with(start))
}
