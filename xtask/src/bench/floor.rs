//! The plain library work that any archiving compactor must do, on one thread.

use std::{hint::black_box, path::Path};

use anyhow::Result;
use serde_json::Value;
use tantivy::{
    Index,
    directory::MmapDirectory,
    doc,
    schema::{Schema, TEXT},
};
use throughline_core::internal::text;

const PASSAGE_BYTES: usize = 600;

/// Parses a log, loads the tokenizer and counts, hashes, indexes and commits.
pub fn work(log: &Path) -> Result<()> {
    let mut schema = Schema::builder();
    let field = schema.add_text_field("text", TEXT);
    let folder = tempfile::tempdir_in(log.parent().unwrap_or(log))?;
    let index = Index::builder().schema(schema.build());
    let mut writer = index.single_segment_index_writer(MmapDirectory::open(folder.path())?, 500_000_000)?;
    for line in std::fs::read_to_string(log)?.lines() {
        let mut words = String::new();
        gather(&serde_json::from_str::<Value>(line)?["message"]["content"], &mut words);
        black_box((bpe_openai::o200k_base().count(words.as_str()), blake3::hash(line.as_bytes())));
        let mut rest = words.as_str();
        while !rest.is_empty() {
            let passage = text::head(rest, PASSAGE_BYTES);
            writer.add_document(doc!(field => passage))?;
            rest = &rest[passage.len()..];
        }
    }
    writer.finalize()?;
    Ok(())
}

/// A request's body parsed and hashed.
pub fn parse_and_hash(body: &str) -> Result<()> {
    black_box((serde_json::from_str::<Value>(body)?, blake3::hash(body.as_bytes())));
    Ok(())
}

/// What a model reads in Anthropic's content.
fn gather(content: &Value, words: &mut String) {
    match content {
        Value::String(text) => words.extend([text, "\n"]),
        Value::Array(blocks) => blocks.iter().for_each(|block| gather(block, words)),
        Value::Object(block) => {
            ["text", "content"].iter().filter_map(|key| block.get(*key)).for_each(|inner| gather(inner, words));
            words.extend(block.get("input").map(Value::to_string));
        }
        _ => {}
    }
}
