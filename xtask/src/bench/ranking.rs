//! What our scan finds, against tantivy's own searcher on the same passages.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use tantivy::{
    Index, TantivyDocument, Term,
    collector::TopDocs,
    directory::RamDirectory,
    doc,
    query::{BooleanQuery, BoostQuery},
    schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
    snippet::SnippetGenerator,
};
use throughline_core::{Archive, ArchiveId, Error, ErrorKind, Hit, Passage, Query, RecoveryIndex, Reference};
use throughline_engine::{Engine, Settings};
use throughline_eval::trial::Trial;
use throughline_formats::Formats;
use throughline_search::TantivyIndex;
use throughline_store::MemoryStore;
use tokio::sync::OnceCell;

use super::table::Table;
use crate::eval::subject::{Log, Subject};

// The fields, in the order of the schema.
const TEXT: Field = Field::from_field_id(0);
const CALL: Field = Field::from_field_id(1);
const REQUEST: Field = Field::from_field_id(2);

/// Whole passages, and tantivy's own snippets as wide as our widest and narrowest hits.
const SNIPPET_CHARS: [Option<usize>; 3] = [None, Some(460), Some(320)];
/// The text alone, and with its call and request at the weights that we give those.
const BOOSTS: [&[(Field, f32)]; 2] = [&[(TEXT, 1.0)], &[(TEXT, 1.0), (CALL, 0.5), (REQUEST, 0.1)]];

/// One way to use tantivy. It gets the best of them.
#[derive(Clone, Copy)]
struct Setup {
    snippet_chars: Option<usize>,
    boosts: &'static [(Field, f32)],
}

pub async fn measure(corpus: Option<&Path>, table: &mut Table) -> Result<()> {
    let Some(corpus) = corpus else {
        table.figure("Exam answers that one search misses", "no --corpus to ask about");
        return Ok(());
    };
    let mut questions = 0;
    let mut we_miss = 0;
    let setups = SNIPPET_CHARS.map(|snippet_chars| BOOSTS.map(|boosts| Setup { snippet_chars, boosts })).concat();
    let mut they_miss = vec![0; setups.len()];
    for log in Log::of_corpus(corpus)? {
        let subject = log.read()?;
        questions += subject.exam.len();
        we_miss += missed(&subject, Arc::new(TantivyIndex::in_memory())).await?;
        for (&setup, misses) in setups.iter().zip(&mut they_miss) {
            *misses += missed(&subject, Arc::new(Stock { setup, indexed: OnceCell::new() })).await?;
        }
    }
    let percent = |misses: usize| 100.0 * misses as f64 / questions as f64;
    let theirs = percent(they_miss.into_iter().min().unwrap_or_default());
    let work = format!("Answers to {questions} exam questions that one search misses");
    table.ratio(&work, "%", percent(we_miss), ("tantivy's own", theirs), 1.0);
    Ok(())
}

/// How many answers are not in the 2,000 tokens that a search for the question gives. Nothing is in view.
async fn missed(subject: &Subject, index: Arc<dyn RecoveryIndex>) -> Result<usize> {
    let trial = Trial { engine: Engine::new(Arc::new(MemoryStore::default()), index, Arc::new(Formats)) };
    trial.prepare(Trial::request(subject.transcript.clone(), Settings::within(subject.tokens() * 2))).await?;
    let mut missed = 0;
    for question in &subject.exam {
        missed += usize::from(!trial.search(&question.question).await?.answers(question));
    }
    Ok(missed)
}

/// tantivy's BM25 and English stemmer, for one archive that does not grow.
struct Stock {
    setup: Setup,
    indexed: OnceCell<Indexed>,
}

struct Indexed {
    index: Index,
    passages: Vec<(Reference, Passage)>,
}

impl Indexed {
    async fn of(archive: &dyn Archive) -> Result<Self> {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default().set_tokenizer("en_stem");
        let indexing = indexing.set_index_option(IndexRecordOption::WithFreqs);
        for name in ["text", "call", "request"] {
            schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone()));
        }
        let builder = Index::builder().schema(schema.build());
        let mut writer = builder.single_segment_index_writer::<TantivyDocument>(RamDirectory::create(), 1 << 20)?;
        let mut passages = Vec::new();
        for document in archive.documents(Reference(0)).await? {
            let request = document.request_line().unwrap_or_default();
            for passage in document.passages() {
                let call = passage.call.as_deref().unwrap_or_default();
                writer.add_document(doc!(TEXT => passage.text.as_str(), CALL => call, REQUEST => request.as_str()))?;
                passages.push((document.reference, passage));
            }
        }
        Ok(Self { index: writer.finalize()?, passages })
    }
}

impl Stock {
    async fn hits(&self, archive: &dyn Archive, query: &Query) -> Result<Vec<Hit>> {
        let Indexed { index, passages } = self.indexed.get_or_try_init(|| Indexed::of(archive)).await?;
        let mut words = Vec::new();
        index.tokenizer_for_field(TEXT)?.token_stream(&query.text).process(&mut |token| words.push(token.text.clone()));
        let in_field = |&(field, boost): &(Field, f32)| -> Box<dyn tantivy::query::Query> {
            let terms = words.iter().map(|word| Term::from_field_text(field, word)).collect();
            Box::new(BoostQuery::new(Box::new(BooleanQuery::new_multiterms_query(terms)), boost))
        };
        let any_term = BooleanQuery::union(self.setup.boosts.iter().map(in_field).collect());

        let searcher = index.reader()?.searcher();
        let mut snippets = SnippetGenerator::create(&searcher, &any_term, TEXT)?;
        snippets.set_max_num_chars(self.setup.snippet_chars.unwrap_or_default());
        let mut hits = Vec::new();
        for (score, address) in searcher.search(&any_term, &TopDocs::with_limit(query.limit).order_by_score())? {
            let (reference, passage) = &passages[address.doc_id as usize];
            let text = match self.setup.snippet_chars {
                Some(_) => snippets.snippet(&passage.text).fragment().to_owned(),
                None => String::new(),
            };
            // A passage that only its call matches has no snippet.
            let text = if text.is_empty() { passage.text.clone() } else { text };
            let mut hit = Hit::new(archive.id(), *reference, passage.origin, text, score);
            hit.call.clone_from(&passage.call);
            hits.push(hit);
        }
        Ok(hits)
    }
}

#[async_trait]
impl RecoveryIndex for Stock {
    fn redacts(&self) -> bool {
        true
    }

    async fn catch_up(&self, _: Arc<dyn Archive>) -> throughline_core::Result<()> {
        Ok(())
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> throughline_core::Result<Vec<Hit>> {
        let hits = self.hits(archives[0].as_ref(), query).await;
        hits.map_err(|error| Error::new(ErrorKind::Index, format!("{error:#}")))
    }

    async fn remove(&self, _: ArchiveId) -> throughline_core::Result<()> {
        Ok(())
    }

    async fn clear(&self) -> throughline_core::Result<()> {
        Ok(())
    }
}
