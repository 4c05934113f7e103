//! Snowball's stemmers, each for the words of its script.

use tantivy::tokenizer::{Language, RawTokenizer, Stemmer, TextAnalyzer};

use crate::word_map::{MAX_REMEMBERED, WordMap};

/// Remembers its stems, since the same few words are the parts of most names.
#[derive(Default)]
pub(crate) struct Stemmers {
    loaded: Vec<(Language, TextAnalyzer)>,
    /// Where each word's stem starts and ends in `stems`.
    known: WordMap<(u32, u32)>,
    stems: String,
}

impl Stemmers {
    /// Of a word in lower case.
    pub fn stem<'a>(&'a mut self, word: &'a str) -> &'a str {
        let language = match word.chars().next_back() {
            Some('a'..='z') if word.len() > 2 => Language::English,
            Some('\u{370}'..='\u{3ff}') => Language::Greek,
            Some('\u{400}'..='\u{4ff}') => Language::Russian,
            Some('\u{600}'..='\u{6ff}') => Language::Arabic,
            _ => return word,
        };
        let (start, end) = self.known.get(word).unwrap_or_else(|| self.learn(word, language));
        &self.stems[start as usize..end as usize]
    }

    fn learn(&mut self, word: &str, language: Language) -> (u32, u32) {
        if self.known.len() >= MAX_REMEMBERED {
            self.known = WordMap::default();
            self.stems.clear();
        }
        let at = self.loaded.iter().position(|(known, _)| *known == language).unwrap_or_else(|| {
            let stemmer = TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::new(language)).build();
            self.loaded.push((language, stemmer));
            self.loaded.len() - 1
        });
        let mut stream = self.loaded[at].1.token_stream(word);
        let stem = stream.next().map(|token| token.text.as_str()).filter(|stem| !stem.is_empty());

        let start = self.stems.len() as u32;
        self.stems.push_str(stem.unwrap_or(word));
        let place = (start, self.stems.len() as u32);
        self.known.insert(word, place);
        place
    }
}
