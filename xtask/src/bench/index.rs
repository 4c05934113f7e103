//! Our segment files and scan, against tantivy's own writer and searcher on the same passages.

use std::{path::Path, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use tantivy::{
    Index, IndexSettings, IndexWriter, ReloadPolicy, TantivyDocument,
    collector::TopDocs,
    doc,
    query::QueryParser,
    schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
    store::{Compressor, ZstdCompressor},
};
use throughline_core::{Archive, ArchiveId, Document, Query, RecoveryIndex, Reference};
use throughline_search::TantivyIndex;

use super::{
    histories::Source,
    product::{Product, megabytes},
    table::{Table, median, milliseconds_since},
};

const QUERY: &str = "why did the test fail after the config change";
const HITS: usize = 24;
const ROUNDS: usize = 31;
const WRITER_MEMORY: usize = 50 << 20;

/// The first `newest` of some documents.
struct History {
    documents: Arc<[Document]>,
    newest: usize,
}

#[async_trait]
impl Archive for History {
    fn id(&self) -> ArchiveId {
        ArchiveId([1; 16])
    }

    fn newest(&self) -> Reference {
        Reference(self.newest as u64)
    }

    async fn documents(&self, after: Reference) -> throughline_core::Result<Vec<Document>> {
        Ok(self.documents[after.0 as usize..self.newest].to_vec())
    }
}

/// Each step opens its index anew, as a hook or a command does.
pub async fn measure(product: &Product, source: &Source, table: &Table) -> Result<()> {
    for (name, tokens) in [("500K", 500_000), ("5M", 5_000_000)] {
        let numbered = (1..).map(Reference).zip(source.take(tokens));
        let documents: Arc<[Document]> = numbered.map(|(at, message)| Document::new(at, message)).collect();
        let upto = |newest| -> Arc<dyn Archive> { Arc::new(History { documents: documents.clone(), newest }) };
        let ours = product.path(&format!("ours-{name}"));
        let theirs = product.path(&format!("theirs-{name}"));
        let compare = |work: &str, unit: &str, ours: f64, theirs: f64| {
            table.comparison(&format!("Index of {name} tokens: {work}"), unit, ours, ("tantivy's own", theirs));
        };

        let first = documents.len() - 2 * ROUNDS;
        let built = time(async { Ok(TantivyIndex::open(&ours).catch_up(upto(first)).await?) }).await?;
        compare("build", "ms", built, time(async { add(&create(&theirs)?, &documents[..first]) }).await?);
        compare("size", "MB", megabytes(&ours)?, megabytes(&theirs)?);

        let mut times: [Vec<f64>; 4] = Default::default();
        for newest in (first + 2..=documents.len()).step_by(2) {
            let round = &documents[newest - 2..newest];
            times[0].push(time(async { Ok(TantivyIndex::open(&ours).catch_up(upto(newest)).await?) }).await?);
            times[1].push(time(async { add(&Index::open_in_dir(&theirs)?, round) }).await?);
            times[2].push(time(search_ours(&ours, upto(newest))).await?);
            times[3].push(time(async { search_theirs(&theirs) }).await?);
        }
        let [we_add, they_add, we_search, they_search] = times.map(median);
        compare("add a round", "ms", we_add, they_add);
        compare("search", "ms", we_search, they_search);
    }
    Ok(())
}

async fn time(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let start = Instant::now();
    work.await?;
    Ok(milliseconds_since(start))
}

async fn search_ours(folder: &Path, archive: Arc<dyn Archive>) -> Result<()> {
    let hits = TantivyIndex::open(folder).search(&[archive], &Query::new(QUERY, HITS)).await?;
    ensure!(!hits.is_empty(), "our search found nothing");
    Ok(())
}

fn create(folder: &Path) -> Result<Index> {
    std::fs::create_dir_all(folder)?;
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing).set_stored());
    let docstore_compression = Compressor::Zstd(ZstdCompressor { compression_level: Some(1) });
    let settings = IndexSettings { docstore_compression, ..IndexSettings::default() };
    Ok(Index::builder().schema(schema.build()).settings(settings).create_in_dir(folder)?)
}

fn add(index: &Index, documents: &[Document]) -> Result<()> {
    let text = index.schema().get_field("text")?;
    let mut writer: IndexWriter = index.writer(WRITER_MEMORY)?;
    for passage in documents.iter().flat_map(Document::passages) {
        writer.add_document(doc!(text => passage.text))?;
    }
    writer.commit()?;
    Ok(writer.wait_merging_threads()?)
}

fn search_theirs(folder: &Path) -> Result<()> {
    let index = Index::open_in_dir(folder)?;
    let query = QueryParser::for_index(&index, vec![index.schema().get_field("text")?]).parse_query(QUERY)?;
    let searcher = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
    let best = searcher.search(&query, &TopDocs::with_limit(HITS).order_by_score())?;
    ensure!(!best.is_empty(), "tantivy's search found nothing");
    best.into_iter().try_for_each(|(_, address)| Ok(searcher.doc::<TantivyDocument>(address).map(drop)?))
}
