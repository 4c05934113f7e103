//! The user's own patterns and words.

use std::{borrow::Cow, fmt};

use regex::Regex;
use throughline_core::{Error, Result, words::is_unspaced};

/// What the user knows about their work and their language, and the built-in rules do not.
///
/// Patterns are regular expressions, in the syntax of the crate `regex`. Words may be phrases, and match in any case.
///
/// ```
/// let cues = throughline_policy::Cues::default()
///     .with_anchor(r"ORD-\d+")?
///     .with_ignored(r"^DEBUG ")?
///     .with_rule_word("niemals")?
///     .with_correction_word("stattdessen")?;
/// assert_eq!(cues.anchors_in("Refunded ORD-1041.").collect::<Vec<_>>(), ["ORD-1041"]);
/// # Ok::<(), throughline_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cues {
    anchors: Vec<Pattern>,
    ignored: Vec<Pattern>,
    rule_words: Vec<Pattern>,
    correction_words: Vec<Pattern>,
    read_only_tools: Vec<String>,
}

static NO_CUES: Cues = Cues {
    anchors: Vec::new(),
    ignored: Vec::new(),
    rule_words: Vec::new(),
    correction_words: Vec::new(),
    read_only_tools: Vec::new(),
};

impl Cues {
    pub(crate) fn none() -> &'static Self {
        &NO_CUES
    }

    /// Adds a pattern for names that must stay exact, such as order numbers. They are kept before all other names.
    pub fn with_anchor(mut self, pattern: &str) -> Result<Self> {
        self.anchors.push(Pattern::new(pattern)?);
        Ok(self)
    }

    /// Adds a pattern for lines that are neither excerpted nor anchored, unless the user wrote them. Search still finds
    /// them.
    pub fn with_ignored(mut self, pattern: &str) -> Result<Self> {
        self.ignored.push(Pattern::new(pattern)?);
        Ok(self)
    }

    /// Adds a word that marks a standing rule, as "never" and "always" do.
    pub fn with_rule_word(mut self, word: &str) -> Result<Self> {
        self.rule_words.push(Pattern::of_word(word)?);
        Ok(self)
    }

    /// Adds a word that takes back something earlier, as "actually" and "instead" do.
    pub fn with_correction_word(mut self, word: &str) -> Result<Self> {
        self.correction_words.push(Pattern::of_word(word)?);
        Ok(self)
    }

    /// Adds tools whose calls change nothing, by their names in the history.
    #[must_use]
    pub fn with_read_only_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.read_only_tools.extend(names.into_iter().map(Into::into));
        self
    }

    /// Whether the user or the request has said that this tool changes nothing.
    pub fn only_reads(&self, tool: &str) -> bool {
        self.read_only_tools.iter().any(|name| name == tool)
    }

    /// Adds all of another's patterns and words.
    #[must_use]
    pub fn with_all(mut self, other: &Self) -> Self {
        self.anchors.extend_from_slice(&other.anchors);
        self.ignored.extend_from_slice(&other.ignored);
        self.rule_words.extend_from_slice(&other.rule_words);
        self.correction_words.extend_from_slice(&other.correction_words);
        self.read_only_tools.extend_from_slice(&other.read_only_tools);
        self
    }

    /// What the anchor patterns find in a text.
    pub fn anchors_in<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let found = self.anchors.iter().flat_map(move |pattern| pattern.0.find_iter(text));
        found.map(|found| found.as_str().trim()).filter(|name| !name.is_empty())
    }

    /// Whether a line matches a pattern to ignore.
    pub fn ignores(&self, line: &str) -> bool {
        any_matches(&self.ignored, line)
    }

    /// Whether a text holds one of the words that mark a rule.
    pub fn marks_rule(&self, text: &str) -> bool {
        any_matches(&self.rule_words, text)
    }

    /// Whether a text holds one of the words that mark a correction.
    pub fn marks_correction(&self, text: &str) -> bool {
        any_matches(&self.correction_words, text)
    }

    pub(crate) fn without_ignored<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.ignored.is_empty() {
            return text.into();
        }
        text.lines().filter(|line| !self.ignores(line)).collect::<Vec<_>>().join("\n").into()
    }
}

fn any_matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.0.is_match(text))
}

/// A regular expression that is known by its text.
#[derive(Clone)]
struct Pattern(Regex);

impl Pattern {
    fn new(pattern: &str) -> Result<Self> {
        let regex = Regex::new(pattern).map_err(|error| {
            // Above its last line, the message repeats the pattern.
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::usage(format!("the pattern `{pattern}` is not a regular expression: {cause}"))
        })?;
        if regex.is_match("") && regex.is_match("\u{1}") {
            return Err(Error::usage(format!(
                "the pattern `{pattern}` matches everywhere; make it require a character"
            )));
        }
        Ok(Self(regex))
    }

    fn of_word(word: &str) -> Result<Self> {
        let word = word.trim();
        if word.is_empty() {
            return Err(Error::usage("a word that marks a rule or a correction cannot be blank"));
        }
        // In a script without spaces, a word has letters on both sides.
        let is_spaced = |letter: char| letter.is_alphanumeric() && !is_unspaced(letter);
        let start = if word.starts_with(is_spaced) { r"\b" } else { "" };
        let end = if word.ends_with(is_spaced) { r"\b" } else { "" };
        Self::new(&format!("(?i){start}{}{end}", regex::escape(word)))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

impl fmt::Debug for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_str().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_pattern_is_named_with_its_fault() {
        let error = Cues::default().with_anchor(r"ORD-(\d+").unwrap_err().to_string();
        assert_eq!(error, r"the pattern `ORD-(\d+` is not a regular expression: unclosed group");
        assert!(Cues::default().with_ignored(r"\d*").unwrap_err().to_string().contains(r"`\d*` matches everywhere"));
    }

    #[test]
    fn words_match_whole_and_in_any_case_and_without_spaces_anywhere() {
        let cues = Cues::default().with_rule_word("nie").unwrap().with_rule_word("必ず").unwrap();
        let texts = ["Lösche NIE die Datei", "Das Knie", "テストを必ず実行"];
        assert_eq!(texts.map(|text| cues.marks_rule(text)), [true, false, true]);
    }
}
