//! The plain library work that any archiving compactor must do, on one thread.

use std::{fs::File, hint::black_box, io::Write, path::Path};

use anyhow::Result;
use serde_json::Value;
use tantivy::{
    Index,
    directory::RamDirectory,
    doc,
    schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};
use throughline_core::{O200k, TokenCounter, internal::text};

const PASSAGE_BYTES: usize = 600;

/// Parses a log, counts, hashes, indexes, and stores the log with one sync. Like the product it loads no tokenizer, keeps
/// no positions and syncs no index.
pub fn work(log: &Path) -> Result<()> {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
    let field = schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    let index = Index::builder().schema(schema.build());
    let mut writer = index.single_segment_index_writer(RamDirectory::create(), 1 << 20)?;
    let content = std::fs::read_to_string(log)?;
    for line in content.lines() {
        let mut words = String::new();
        gather(&serde_json::from_str::<Value>(line)?["message"]["content"], &mut words);
        black_box((O200k.count(&words), blake3::hash(line.as_bytes())));
        let mut rest = words.as_str();
        while !rest.is_empty() {
            let passage = text::head(rest, PASSAGE_BYTES);
            writer.add_document(doc!(field => passage))?;
            rest = &rest[passage.len()..];
        }
    }
    writer.finalize()?;
    let mut archive = File::create(log.with_extension("floor"))?;
    archive.write_all(content.as_bytes())?;
    Ok(archive.sync_all()?)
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
