//! Words that hint at what a line is. They only rank, and never decide what a checkpoint states. Text in other languages
//! is ranked by its shape and its rare words.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Traits, words::Term};

/// English words, and pairs of them. An apostrophe ends a word.
#[rustfmt::skip]
const PHRASES: &[(Traits, &[&str])] = &[
    (Traits::FAILURE, &[
        "error", "errors", "failed", "fail", "fails", "failure", "failing", "fatal", "panic", "panicked", "exception",
        "denied", "refused", "rejected", "cannot", "unable", "invalid", "missing", "conflict", "warning", "warn", "expected",
        "unexpected", "undefined", "not found", "not exist",
    ]),
    (Traits::OUTCOME, &[
        "passed", "pass", "created", "merged", "pushed", "committed", "deleted", "removed", "installed", "published",
        "deployed", "fixed", "added", "total", "version", "closed", "saved", "renamed", "opened",
    ]),
    (Traits::REASON, &[
        "because", "cause", "caused", "decided", "decision", "chose", "recommend", "bug", "problem", "means",
        "reason", "confirmed", "found", "default", "defaults",
    ]),
    (Traits::RULE, &[
        "never", "always", "must", "don", "dont", "avoid", "remember", "rule", "prefer", "forbidden", "important",
        "whenever", "ever", "note", "fyi", "do not", "should not", "may not", "make sure", "in mind", "from now",
        "going forward",
    ]),
    (Traits::REVISION, &[
        "actually", "correction", "corrected", "wrong", "mistake", "mistaken", "misread", "instead", "reverted",
        "superseded", "disregard", "meant", "sorry", "incorrect", "outdated", "re right", "absolutely right",
        "good catch", "has changed", "have changed", "no longer", "turns out", "turned out", "ruled out",
        "scratch that", "forget that", "is now", "are now", "changed to", "moved to", "switched to",
    ]),
    (Traits::NARRATION, &["let me", "i ll"]),
    (Traits::PERSONAL, &["my", "our", "i m", "i am", "i have", "i ve", "i can", "we use", "we have", "we are"]),
];

/// In some other languages, for what the user typed. [`Cues`](crate::Cues) adds more.
const RULE_WORDS: &[&str] = &[
    "nie", "niemals", "immer", "stets", "ab jetzt", "ab sofort", "keinesfalls", "auf keinen fall", "merk dir",
    "jamais", "toujours", "désormais", "dorénavant", "interdit", "nunca", "siempre", "jamás", "a partir de ahora",
    "recuerda", "sempre", "a partir de agora", "mai", "d'ora in poi", "nooit", "altijd", "nigdy", "zawsze", "asla",
    "her zaman", "никогда", "всегда", "нельзя", "запомни", "ніколи", "завжди", "必ず", "絶対", "常に", "禁止", "今後",
    "ないで", "不要", "永远", "始终", "总是", "必须", "务必", "记住", "以后", "절대", "항상", "반드시", "마세요",
];
const CORRECTION_WORDS: &[&str] = &[
    "stattdessen", "korrektur", "doch nicht", "falsch", "nicht mehr", "en fait", "plutôt", "finalement", "en realidad",
    "corrección", "en lugar de", "ya no", "na verdade", "correção", "em vez de", "invece", "anzi", "на самом деле",
    "поправка", "вместо", "訂正", "やっぱり", "ではなく", "更正", "改成", "改为", "其实", "정정", "대신",
];

struct Cue {
    /// The word that must come before it, if any.
    after: Option<&'static str>,
    word: &'static str,
    traits: Traits,
}

/// The cues by the term of their last word. Pairs come first, so that `not found` wins over `found`.
static CUES: LazyLock<FxHashMap<Term, Vec<Cue>>> = LazyLock::new(|| {
    let mut cues = FxHashMap::<Term, Vec<Cue>>::default();
    for &(traits, phrases) in PHRASES {
        for &phrase in phrases {
            let (after, word) = phrase.split_once(' ').map_or((None, phrase), |(after, word)| (Some(after), word));
            // A term leaves out a last `s`, but not an `S`.
            for written in [word, &word.to_ascii_uppercase()] {
                cues.entry(Term::of(written.as_bytes())).or_default().push(Cue { after, word, traits });
            }
        }
    }
    cues.values_mut().for_each(|alike| alike.sort_by_key(|cue| cue.after.is_none()));
    cues
});

/// What a word shows after the `previous` one. `term` is its term.
pub(super) fn of_english(previous: &[u8], word: &[u8], term: Term) -> Traits {
    let is = |found: &[u8], wanted: &str| found.eq_ignore_ascii_case(wanted.as_bytes());
    let fits = |cue: &&Cue| cue.after.is_none_or(|after| is(previous, after)) && is(word, cue.word);
    CUES.get(&term).into_iter().flatten().find(fits).map_or(Traits::empty(), |cue| cue.traits)
}

/// What a sentence's words show.
pub(super) fn of_other_languages(text: &str) -> Traits {
    let lower = text.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| has_word(&lower, word));
    Traits::RULE.when(has_any(RULE_WORDS)) | Traits::REVISION.when(has_any(CORRECTION_WORDS))
}

fn has_word(text: &str, word: &str) -> bool {
    // Chinese, Japanese and Korean take three bytes a character, and join their words.
    let is_joined = word.chars().all(|letter| letter.len_utf8() == 3);
    let stands_alone = |at: usize| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.contains(word) && (is_joined || text.match_indices(word).any(|(at, _)| stands_alone(at)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::excerpt::read::words::scan;

    #[test]
    fn a_cue_is_a_whole_word_in_any_case_and_a_pair_goes_before_its_last_word() {
        let traits =
            ["NOT Found", "we found it", "founds", "x.error", "I'll go"].map(|line| scan(line, &mut Vec::new()));
        assert_eq!(traits, [Traits::FAILURE, Traits::REASON, Traits::empty(), Traits::empty(), Traits::NARRATION]);
    }

    #[test]
    fn every_cue_counts_in_capitals_too() {
        for &(traits, phrases) in PHRASES {
            for written in phrases.iter().flat_map(|phrase| [phrase.to_string(), phrase.to_ascii_uppercase()]) {
                assert!(scan(&written, &mut Vec::new()).has(traits), "{written}");
            }
        }
    }
}
