//! The least that any program must do for what `compact` promises, with plain library calls on one thread.

use std::{collections::HashMap, fs::File, hint::black_box, io::Write, path::Path};

use anyhow::Result;
use rustc_hash::FxBuildHasher;
use serde_json::Value;
use sqlx::{
    ConnectOptions, Connection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};
use tantivy::{
    Directory, Index, IndexSettings,
    directory::RamDirectory,
    doc,
    schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
    store::{Compressor, ZstdCompressor},
    tokenizer::{RawTokenizer, Stemmer, TextAnalyzer},
};
use throughline_core::{
    O200k, TokenCounter,
    internal::{text, words},
    redact,
};

// As in the product.
const PASSAGE_BYTES: usize = 600;
const TEXT_LEVEL: i32 = 1;
const BLOCK_BYTES: usize = 128 << 10;
const BLOCK_LEVEL: i32 = 3;

/// How often each word occurs.
type Frequencies<'a> = HashMap<&'a str, u32, FxBuildHasher>;

/// Each step that `compact` cannot do without, once. Like it, this loads no tokenizer, keeps no positions, syncs no index
/// and stems no word twice.
pub async fn work(log: &Path, budget: usize) -> Result<()> {
    let content = std::fs::read_to_string(log)?;
    let mut texts = read(&content)?;
    for text in &mut texts {
        if let std::borrow::Cow::Owned(redacted) = redact(text) {
            *text = redacted;
        }
    }
    write(&index(&texts, TextOptions::default().set_stored())?, &log.with_extension("index"))?;
    archive(&content, &log.with_extension("db")).await?;

    let (lines, frequencies) = weigh_lines(&texts);
    stem(frequencies.keys().copied());
    print!("{}", choose(lines, budget));
    Ok(())
}

/// Only parses, counts, hashes, indexes and writes the log, which keeps fewer promises than `compact`.
pub fn bare_work(log: &Path) -> Result<()> {
    let content = std::fs::read_to_string(log)?;
    index(&read(&content)?, TextOptions::default())?;
    let mut archive = File::create(log.with_extension("floor"))?;
    archive.write_all(content.as_bytes())?;
    Ok(archive.sync_all()?)
}

/// A request's body parsed and hashed.
pub fn parse_and_hash(body: &str) -> Result<()> {
    black_box((serde_json::from_str::<Value>(body)?, blake3::hash(body.as_bytes())));
    Ok(())
}

/// The text of each record, which is parsed, counted and hashed.
fn read(log: &str) -> Result<Vec<String>> {
    let text_of = |line: &str| {
        let mut text = String::new();
        gather(&serde_json::from_str::<Value>(line)?["message"]["content"], &mut text);
        black_box((O200k.count(&text), blake3::hash(line.as_bytes())));
        Ok(text)
    };
    log.lines().map(text_of).collect()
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

fn index(texts: &[String], options: TextOptions) -> Result<Index> {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
    let field = schema.add_text_field("text", options.set_indexing_options(indexing));
    let settings = IndexSettings {
        docstore_compression: Compressor::Zstd(ZstdCompressor { compression_level: Some(TEXT_LEVEL) }),
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    let index = Index::builder().schema(schema.build()).settings(settings);
    let mut writer = index.single_segment_index_writer(RamDirectory::create(), 1 << 20)?;
    for mut rest in texts.iter().map(String::as_str) {
        while !rest.is_empty() {
            let passage = text::head(rest, PASSAGE_BYTES);
            writer.add_document(doc!(field => passage))?;
            rest = &rest[passage.len()..];
        }
    }
    Ok(writer.finalize()?)
}

fn write(index: &Index, path: &Path) -> Result<()> {
    let mut file = File::create(path)?;
    for part in index.directory().list_managed_files().iter().filter(|part| !part.ends_with("meta.json")) {
        file.write_all(&index.directory().open_read(part)?.read_bytes()?)?;
    }
    Ok(())
}

/// Compressed blocks in one transaction, with the write-ahead log that lets other processes read meanwhile.
async fn archive(log: &str, database: &Path) -> Result<()> {
    let options = SqliteConnectOptions::new().filename(database).create_if_missing(true);
    let mut connection = options.journal_mode(SqliteJournalMode::Wal).connect().await?;
    let mut transaction = connection.begin().await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS blocks (body BLOB)").execute(&mut *transaction).await?;
    let mut compressor = zstd::bulk::Compressor::new(BLOCK_LEVEL)?;
    for block in log.as_bytes().chunks(BLOCK_BYTES) {
        let body = compressor.compress(block)?;
        sqlx::query("INSERT INTO blocks VALUES ($1)").bind(body).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(connection.close().await?)
}

fn stem<'a>(words: impl Iterator<Item = &'a str>) {
    let mut stemmer = TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::default()).build();
    for word in words.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase())) {
        black_box(stemmer.token_stream(word).next());
    }
}

/// Each line with how new its words are, for each of its bytes. One pass is the least that weighs every line.
fn weigh_lines(texts: &[String]) -> (Vec<(f32, &str)>, Frequencies<'_>) {
    let mut frequencies = Frequencies::default();
    let mut lines = Vec::new();
    for line in texts.iter().flat_map(|text| text::lines(text)).filter(|line| !line.is_empty()) {
        let mut news = 0.0;
        for (_, word) in words::plain(line) {
            let frequency = frequencies.entry(word).or_default();
            *frequency += 1;
            news += 1.0 / *frequency as f32;
        }
        lines.push((news / line.len() as f32, line));
    }
    (lines, frequencies)
}

/// The best lines that fit.
fn choose(mut lines: Vec<(f32, &str)>, budget: usize) -> String {
    lines.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
    let mut tokens = 0;
    let fitting = lines.into_iter().map(|(_, line)| line).take_while(|line| {
        tokens += O200k.count(line) + 1;
        tokens <= budget
    });
    fitting.flat_map(|line| [line, "\n"]).collect()
}
