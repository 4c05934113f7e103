//! The plainest program that does `compact`'s job, with library calls on one thread.

mod index;
mod lines;

use std::{borrow::Cow, fs::File, hint::black_box, io::Write, path::Path};

use anyhow::Result;
use serde_json::Value;
use sqlx::{
    ConnectOptions, Connection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};
use throughline_core::{O200k, TokenCounter, redact};

// As in the product.
const BLOCK_BYTES: usize = 128 << 10;
const BLOCK_LEVEL: i32 = 3;

/// Each step that `compact` cannot do without, once. Like it, this loads no tokenizer, keeps no positions, syncs no index
/// and stems no word twice.
pub async fn work(log: &Path, budget: usize) -> Result<()> {
    let content = std::fs::read_to_string(log)?;
    let mut texts = read(&content)?;
    for text in &mut texts {
        if let Cow::Owned(redacted) = redact(text) {
            *text = redacted;
        }
    }
    archive(&content, &log.with_extension("db")).await?;
    index::write(&texts, &log.with_extension("index"))?;
    print!("{}", lines::best(&texts, budget));
    Ok(())
}

/// Only parses, counts, hashes, indexes words and writes the log. It compacts nothing, and could show no hit.
pub fn bare_work(log: &Path) -> Result<()> {
    let content = std::fs::read_to_string(log)?;
    index::bare(&read(&content)?)?;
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
