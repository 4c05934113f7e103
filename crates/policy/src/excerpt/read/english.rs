//! The English words that say what a line is. They only add to a score, so text in other languages is ranked by its shape
//! and rare words alone.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{
    Traits,
    words::{Term, TermFilter},
};

/// Words, and pairs of them. An apostrophe ends a word.
#[rustfmt::skip]
const PHRASES: &[(Traits, &[&str])] = &[
    (Traits::FAILURE, &[
        "error", "errors", "failed", "fail", "fails", "failure", "failing", "fatal", "panic", "panicked", "exception",
        "denied", "refused", "rejected", "cannot", "unable", "invalid", "missing", "conflict", "warning", "expected",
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
    (Traits::NARRATION, &["let me", "i ll", "i m"]),
    (Traits::STATEMENT, &["is", "are", "has", "uses", "lives", "runs"]),
    (Traits::OWN, &["my", "our"]),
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

static CUE_TERMS: LazyLock<TermFilter> = LazyLock::new(|| TermFilter::of(CUES.keys()));

/// False for most other words.
#[inline]
pub(super) fn may_be_cue(term: Term) -> bool {
    CUE_TERMS.may_hold(term)
}

/// What a word shows after the `previous` one. `term` is its term.
pub(super) fn traits_of(previous: &[u8], word: &[u8], term: Term) -> Traits {
    let is = |found: &[u8], wanted: &str| found.eq_ignore_ascii_case(wanted.as_bytes());
    let fits = |cue: &&Cue| cue.after.is_none_or(|after| is(previous, after)) && is(word, cue.word);
    CUES.get(&term).into_iter().flatten().find(fits).map_or(Traits::empty(), |cue| cue.traits)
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
