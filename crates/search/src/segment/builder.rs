//! From documents to the parts of a segment.

use throughline_core::{
    Document, Passage,
    internal::{CallLines, day_of, passages_of},
};

use super::{
    Shape, Stored, Zone,
    file::Parts,
    postings::Postings,
    rows, terms,
    texts::TextsWriter,
    vocabulary::{Numberer, TermId},
};
use crate::source::Source;

pub(super) fn parts_of(documents: &[Document]) -> tantivy::Result<Parts<Vec<u8>>> {
    let mut builder = Builder::new(documents.iter().map(|document| document.message.raw().len()).sum())?;
    let mut calls = CallLines::default();
    for turn in documents.chunk_by(|one, next| one.request == next.request) {
        builder.request.clear();
        builder.numberer.push_marked(Zone::Request, &turn[0].request_line().unwrap_or_default(), &mut builder.request);
        for document in turn {
            for passage in passages_of(document, &mut calls) {
                builder.add(document, passage)?;
            }
        }
    }
    builder.finish()
}

struct Builder {
    texts: TextsWriter,
    rows: Vec<u8>,
    numberer: Numberer,
    /// The terms of all zones, passage after passage.
    terms: Vec<TermId>,
    /// Where each passage's start, and where the last one's end.
    bounds: Vec<usize>,
    /// The terms of the user's request behind the next passages.
    request: Vec<TermId>,
}

impl Builder {
    fn new(message_bytes: usize) -> tantivy::Result<Self> {
        Ok(Self {
            texts: TextsWriter::new(message_bytes)?,
            rows: Vec::new(),
            numberer: Numberer::default(),
            terms: Vec::new(),
            bounds: vec![0],
            request: Vec::new(),
        })
    }

    fn add(&mut self, document: &Document, passage: Passage) -> std::io::Result<()> {
        let source = Source::of(&passage);
        let Passage { text, call, continues, .. } = passage;
        let call = call.unwrap_or_default();
        let start = self.terms.len();
        self.numberer.push_body(&text, &mut self.terms);
        let length = self.terms.len() - start;

        if !continues {
            self.numberer.push_marked(Zone::Call, &call, &mut self.terms);
        }
        if !continues && source != Source::User {
            self.terms.extend_from_slice(&self.request);
        }
        let time = document.message.provenance().time;
        if let Some(day) = time.and_then(day_of) {
            // Whole, since its parts would match every number like them.
            let with_whole = self.terms.len() + 1;
            self.numberer.push_body(&day, &mut self.terms);
            self.terms.truncate(with_whole);
        }
        self.bounds.push(self.terms.len());

        let asks = source == Source::User && text.contains(['?', '？', '؟']);
        rows::push(document.reference, Shape::new(source, continues, asks, length), &mut self.rows);
        self.texts.push(&Stored { text, call, time })
    }

    fn finish(self) -> tantivy::Result<Parts<Vec<u8>>> {
        let vocabulary = self.numberer.into_vocabulary();
        let passages = self.bounds.array_windows().map(|&[start, end]| &self.terms[start..end]);
        let postings = Postings::of(passages, vocabulary.len());
        let sorted = vocabulary.sorted().map(|id| (vocabulary.term(id).as_bytes(), postings.of_term(id)));
        // A word of a call or a request may be in no passage's own text.
        let (dictionary, postings) = terms::write(sorted.filter(|(_, postings)| !postings.is_empty()))?;
        Ok(Parts { texts: self.texts.finish()?, rows: self.rows, dictionary, postings })
    }
}
