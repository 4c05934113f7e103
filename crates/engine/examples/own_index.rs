//! Swaps in an index of your own: `cargo run -p throughline-engine --example own_index`.
//!
//! This one keeps passages in memory and ranks them by the words that they share with the query. One on a vector
//! database has the same shape. The engine redacts what it hands over, drops hits that are out of the searcher's reach,
//! and judges which hits are sure enough for automatic recall.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use serde_json::json;
use throughline_core::{Archive, ArchiveId, Hit, Passage, Query, RecoveryIndex, Reference, Result};
use throughline_engine::{Address, Engine, Request, Search};
use throughline_formats::{Formats, read};
use throughline_store::MemoryStore;

#[derive(Default)]
pub(crate) struct WordIndex {
    archives: Mutex<HashMap<ArchiveId, Indexed>>,
}

#[derive(Default)]
struct Indexed {
    through: Reference,
    passages: Vec<(Reference, Passage)>,
}

#[async_trait]
impl RecoveryIndex for WordIndex {
    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()> {
        loop {
            let through = self.archives.lock().unwrap().get(&archive.id()).map(|indexed| indexed.through);
            let documents = archive.documents(through.unwrap_or_default()).await?;
            if documents.is_empty() {
                return Ok(());
            }

            let mut archives = self.archives.lock().unwrap();
            let indexed = archives.entry(archive.id()).or_default();
            for document in documents {
                // Another task may have caught up meanwhile.
                if document.reference > indexed.through {
                    indexed.through = document.reference;
                    let passages = document.passages().into_iter();
                    indexed.passages.extend(passages.map(|passage| (document.reference, passage)));
                }
            }
        }
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        let wanted = words(&query.text);
        let mut hits = Vec::new();
        for archive in archives {
            self.catch_up(archive.clone()).await?;
            let all = self.archives.lock().unwrap();
            for (reference, passage) in all.get(&archive.id()).into_iter().flat_map(|indexed| &indexed.passages) {
                let held = words(&passage.text);
                let shared = wanted.iter().filter(|word| held.contains(word)).count();
                if shared > 0 && archive.admits(*reference) {
                    hits.push(Hit::new(archive.id(), *reference, passage.origin, passage.text.clone(), shared as f32));
                }
            }
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        hits.truncate(query.limit);
        Ok(hits)
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        Ok(self.archives.lock().unwrap().keys().copied().collect())
    }

    async fn remove(&self, archive: ArchiveId) -> Result<()> {
        self.archives.lock().unwrap().remove(&archive);
        Ok(())
    }

    async fn clear(&self) -> Result<()> {
        self.archives.lock().unwrap().clear();
        Ok(())
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[tokio::main]
async fn main() -> Result<()> {
    let engine = Engine::new(Arc::new(MemoryStore::default()), Arc::new(WordIndex::default()), Arc::new(Formats));
    let history = json!([{"role": "user", "content": "The staging database is postgres://app:s3cr3t@db2/shop."}]);
    let prepared =
        engine.prepare(Request::new(read(history.to_string().as_bytes())?, Address::session("demo"))).await?;
    print!("{}", engine.search(&prepared.address(), &Search::new("staging database")).await?.text);
    Ok(())
}
