//! What a line of a summary asserts that can be looked up.

/// Something that the source must hold.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Claim<'a> {
    /// A path, symbol, id or link.
    Name(&'a str),
    /// A plain word that was written as code, or half of a pair such as `read/write`.
    Word(&'a str),
    Number(&'a str),
    /// A message's reference, or else the number of something like a ticket.
    Citation(&'a str),
}

const PROSE: &[&str] = &["e.g", "i.e", "and/or", "n/a", "i/o", "a.k.a", "w/o"];
const NEGATIONS: &[&str] = &[
    "never", "not", "no", "dont", "cannot", "cant", "wont", "mustnt", "shouldnt", "without", "avoid", "stop", "forbid",
    "forbade", "forbidden", "forbids", "prohibited", "prohibits", "banned", "bans",
];
const DEMANDS: &[&str] = &[
    "never", "always", "must", "forbade", "forbids", "forbidden", "prohibited", "prohibits", "banned", "bans",
    "requires", "required", "insisted", "rule", "constraint",
];

/// A line without its bullet or its number in a list.
pub(super) fn body(line: &str) -> &str {
    let line = line.trim().trim_start_matches(['-', '*', '•', '+', '>', ' ']);
    let numbered = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let rest = numbered.strip_prefix(". ").or_else(|| numbered.strip_prefix(") "));
    rest.filter(|_| line.len() - numbered.len() <= 2).unwrap_or(line)
}

/// The names and numbers in a text.
pub(super) fn claims(text: &str) -> Vec<Claim<'_>> {
    let mut claims = Vec::new();
    let is_paired = text.matches('`').count().is_multiple_of(2);
    for (at, span) in text.split('`').enumerate() {
        let in_word = |letter: char| letter.is_ascii_alphanumeric() || "_./-#,".contains(letter);
        for word in span.split(|letter| !in_word(letter)) {
            let is_code = is_paired && at % 2 == 1;
            match word.starts_with(|letter: char| letter.is_ascii_digit()) && !word.contains(['/', '_']) {
                true => of_word(word, is_code, &mut claims),
                false => word.split(',').for_each(|part| of_word(part, is_code, &mut claims)),
            }
        }
    }
    claims
}

fn of_word<'a>(word: &'a str, is_code: bool, claims: &mut Vec<Claim<'a>>) {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let cited = word.starts_with('#');
    let word = word.trim_matches(['.', ',', '-', '/', '#', '_']);
    if word.is_empty() || PROSE.iter().any(|prose| prose.eq_ignore_ascii_case(word)) {
        return;
    }
    let unit = word.trim_start_matches(|letter| is_digit(letter) || ".,".contains(letter));
    let is_hash = word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let has_hump = word.as_bytes().windows(2).any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase());
    if !word.contains(|letter: char| letter.is_ascii_alphabetic()) {
        let numbers = word.split(['-', '/', '#', '_']).filter(|number| number.contains(is_digit));
        claims.extend(numbers.map(if cited { Claim::Citation } else { Claim::Number }));
    } else if unit.len() < word.len() && !is_hash && is_plain(unit.strip_prefix('-').unwrap_or(unit)) {
        claims.push(Claim::Number(&word[..word.len() - unit.len()]));
    } else if let Some(members) = members_of_series(word) {
        claims.extend(members.into_iter().map(Claim::Name));
    } else if let Some((one, other)) = word.split_once('/').filter(|(a, b)| !is_code && is_plain(a) && is_plain(b)) {
        claims.extend([Claim::Word(one), Claim::Word(other)]);
    } else if word.contains(is_digit) || word.contains(['_', '.', '/']) || has_hump {
        claims.push(Claim::Name(word));
    } else if is_code {
        claims.push(Claim::Word(word));
    }
}

/// The letters and the number of a name such as `B07`.
pub(super) fn numbered(name: &str) -> Option<(&str, u64)> {
    let (letters, number) = name.split_at(name.find(|letter: char| !letter.is_ascii_alphabetic())?);
    if letters.is_empty() { None } else { Some((letters, number.parse().ok()?)) }
}

/// The names in a range or a list such as `B01-B12`, `B01..B12` or `B03/B07/B09`.
fn members_of_series(word: &str) -> Option<Vec<&str>> {
    let members: Vec<&str> = word.split("..").flat_map(|part| part.split(['-', '/'])).collect();
    let (letters, _) = numbered(members[0])?;
    let is_member = |name: &&str| numbered(name).is_some_and(|(own, _)| own == letters);
    members.iter().all(is_member).then_some(members)
}

/// What stands between quotation marks.
pub(super) fn quotations(text: &str) -> impl Iterator<Item = &str> {
    let parts: Vec<_> = text.split(['"', '“', '”', '「', '」', '«', '»']).collect();
    (1..parts.len().saturating_sub(1)).step_by(2).map(move |at| parts[at])
}

/// A text's words in lower case, a space after each, so that punctuation and layout do not count.
pub(super) fn wording(text: &str) -> String {
    let mut words = String::with_capacity(text.len() + 1);
    let mut letters = text.chars().filter(|letter| !"'’".contains(*letter)).peekable();
    while let Some(letter) = letters.next() {
        if letter == '\\' {
            letters.next_if(|next| "nt".contains(*next));
        }
        if letter.is_alphanumeric() {
            words.extend(letter.to_lowercase());
        } else if !words.is_empty() && !words.ends_with(' ') {
            words.push(' ');
        }
    }
    if !words.is_empty() && !words.ends_with(' ') {
        words.push(' ');
    }
    words
}

/// Whether a wording forbids something.
pub(super) fn forbids(wording: &str) -> bool {
    wording.split(' ').any(|word| NEGATIONS.contains(&word))
}

/// Whether a wording is an order, or reports one of the user's.
pub(super) fn is_rule(wording: &str) -> bool {
    let has = |words: &[&str]| wording.split(' ').any(|word| words.contains(&word));
    ["never ", "do not ", "dont ", "always ", "must ", "you must ", "rule ", "constraint "]
        .iter()
        .any(|order| wording.starts_with(order))
        || (has(&["user", "users"]) && (has(DEMANDS) || wording.contains(" not to ")))
}

/// The words of a rule that say what it is about, cut to their stems.
pub(super) fn subjects(wording: &str) -> Vec<&str> {
    const FILLER: &[&str] = &[
        "the", "and", "user", "users", "said", "asked", "wants", "wanted", "that", "with", "for", "should", "was",
        "were", "are", "any", "all", "this", "from", "stated", "told", "agent", "assistant", "use", "only", "you",
        "they", "instructed",
    ];
    let is_subject =
        |word: &&str| word.len() > 2 && ![FILLER, NEGATIONS, DEMANDS].iter().any(|list| list.contains(word));
    wording.split(' ').filter(is_subject).map(|word| &word[..word.ceil_char_boundary(4)]).collect()
}

#[cfg(test)]
mod tests {
    use super::{Claim::*, *};

    #[test]
    fn names_and_numbers_are_claims_and_prose_is_not() {
        assert_eq!(claims("It ran well, e.g. a long-lived cache and/or a queue."), []);
        assert_eq!(
            claims("Fixed src/db.rs:42 in 9f8e7d6 (#12), 1,200 rows in 35ms, see `retry` and ABC-77."),
            [
                Name("src/db.rs"),
                Number("42"),
                Name("9f8e7d6"),
                Citation("12"),
                Number("1,200"),
                Number("35"),
                Word("retry"),
                Name("ABC-77")
            ]
        );
    }

    #[test]
    fn the_number_of_a_list_item_is_no_claim() {
        assert_eq!(body("  12. Ran it"), "Ran it");
        assert_eq!(body("- 8080. That was the port"), "8080. That was the port");
    }
}
