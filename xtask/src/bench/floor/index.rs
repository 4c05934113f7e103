//! The floors' indexes, by tantivy's writer for one thread.

use std::{fs::File, io::Write, path::Path};

use anyhow::Result;
use rustc_hash::FxHashMap;
use tantivy::{
    Directory, Index, IndexSettings,
    directory::RamDirectory,
    doc,
    schema::{IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions},
    store::{Compressor, ZstdCompressor},
    tokenizer::{
        LowerCaser, RawTokenizer, SimpleTokenizer, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer,
        TokenizerManager,
    },
};
use throughline_core::internal::text;

// As in the product.
const PASSAGE_BYTES: usize = 600;
const TEXT_LEVEL: i32 = 1;
const WRITER_MEMORY: usize = 1 << 20;

/// An index on disk that finds a passage by its words' stems, and gives its text and its message.
pub fn write(texts: &[String], path: &Path) -> Result<()> {
    let mut schema = Schema::builder();
    let text = schema.add_text_field("text", indexed_by("stems").set_stored());
    let message = schema.add_u64_field("message", STORED);
    let settings = IndexSettings {
        docstore_compression: Compressor::Zstd(ZstdCompressor { compression_level: Some(TEXT_LEVEL) }),
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    let tokenizers = TokenizerManager::default();
    tokenizers.register("stems", Stems::new());
    let builder = Index::builder().schema(schema.build()).settings(settings).tokenizers(tokenizers);
    let mut writer = builder.single_segment_index_writer(RamDirectory::create(), WRITER_MEMORY)?;
    for (number, passage) in passages(texts) {
        writer.add_document(doc!(text => passage, message => number))?;
    }
    let index = writer.finalize()?;

    let mut file = File::create(path)?;
    for part in index.directory().list_managed_files().iter().filter(|part| !part.ends_with("meta.json")) {
        file.write_all(&index.directory().open_read(part)?.read_bytes()?)?;
    }
    Ok(())
}

/// An index of plain words, in memory.
pub fn bare(texts: &[String]) -> Result<()> {
    let mut schema = Schema::builder();
    let text = schema.add_text_field("text", indexed_by("default"));
    let builder = Index::builder().schema(schema.build());
    let mut writer = builder.single_segment_index_writer(RamDirectory::create(), WRITER_MEMORY)?;
    for (_, passage) in passages(texts) {
        writer.add_document(doc!(text => passage))?;
    }
    writer.finalize()?;
    Ok(())
}

fn indexed_by(tokenizer: &str) -> TextOptions {
    let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer);
    TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::WithFreqs))
}

/// Each with the number of its text.
fn passages(texts: &[String]) -> impl Iterator<Item = (u64, &str)> {
    (1..).zip(texts).flat_map(|(number, whole)| {
        let mut rest = whole.as_str();
        std::iter::from_fn(move || {
            let passage = text::head(rest, PASSAGE_BYTES);
            rest = &rest[passage.len()..];
            (!passage.is_empty()).then_some((number, passage))
        })
    })
}

/// tantivy's English analyzer, except that it remembers each word's stem. Stemming every repeat would flatter us.
#[derive(Clone)]
struct Stems {
    words: SimpleTokenizer,
    stemmer: TextAnalyzer,
    known: FxHashMap<Box<str>, Box<str>>,
}

struct StemStream<'a> {
    words: <SimpleTokenizer as Tokenizer>::TokenStream<'a>,
    stemmer: &'a mut TextAnalyzer,
    known: &'a mut FxHashMap<Box<str>, Box<str>>,
}

impl Stems {
    fn new() -> Self {
        let stemmer = TextAnalyzer::builder(RawTokenizer::default()).filter(LowerCaser).filter(Stemmer::default());
        Self { words: SimpleTokenizer::default(), stemmer: stemmer.build(), known: FxHashMap::default() }
    }
}

impl Tokenizer for Stems {
    type TokenStream<'a> = StemStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> StemStream<'a> {
        StemStream { words: self.words.token_stream(text), stemmer: &mut self.stemmer, known: &mut self.known }
    }
}

impl TokenStream for StemStream<'_> {
    fn advance(&mut self) -> bool {
        if !self.words.advance() {
            return false;
        }
        let word = &mut self.words.token_mut().text;
        if let Some(stem) = self.known.get(word.as_str()) {
            word.clear();
            word.push_str(stem);
        } else {
            let stem = self.stemmer.token_stream(word).next().map(|token| token.text.clone()).unwrap_or_default();
            self.known.insert(word.as_str().into(), stem.as_str().into());
            *word = stem;
        }
        true
    }

    fn token(&self) -> &Token {
        self.words.token()
    }

    fn token_mut(&mut self) -> &mut Token {
        self.words.token_mut()
    }
}
