//! A passage with its terms: what an index is given, and what a search scans where there is no index.

use memchr::memmem::Finder;
use throughline_core::{Document, Passage, Reference, text::day_of, tools};

use crate::{
    analysis::{Analyzer, BACKWARDS},
    numbers,
    schema::{Shape, Source, Stored, TermsOf},
};

pub(crate) struct Analyzed {
    pub reference: Reference,
    pub shape: Shape,
    pub stored: Stored,
    body_terms: String,
    call_terms: String,
    request_terms: String,
}

/// The term of a tool, given its name or a call's line.
pub(crate) fn tool_term(name: &str) -> String {
    format!("@{}", tools::short_name(name))
}

impl Analyzed {
    /// The passages of these documents, in order.
    pub fn all(documents: &[Document], analyzer: &mut Analyzer) -> impl Iterator<Item = Self> {
        let turns = documents.chunk_by(|one, next| one.request == next.request);
        let with_requests = turns.flat_map(|turn| {
            let request = turn[0].request_line().unwrap_or_default();
            turn.iter().map(move |document| (document, request.clone()))
        });
        with_requests.flat_map(move |(document, request)| Self::of(document, &request, analyzer))
    }

    fn of(document: &Document, request: &str, analyzer: &mut Analyzer) -> Vec<Self> {
        let request = analyzer.terms_of_text(request);
        let time = document.message.provenance().time;
        // The day counts only as a whole, since its parts would match every number like them.
        let day = analyzer.terms_of_text(&time.and_then(day_of).unwrap_or_default());
        let day = day.split_inclusive(' ').next().unwrap_or_default();
        let analyze = |passage: Passage| {
            let mut terms = analyzer.terms_of_text(&passage.text);
            // Other spellings of what is there already do not make a passage longer.
            let count = |sign: char| terms.bytes().filter(|&byte| char::from(byte) == sign).count();
            let shape = Shape::new(&passage, count(' ').saturating_sub(count(BACKWARDS)));
            terms.extend(numbers::terms(&passage.text).iter().flat_map(|(_, term)| [term, " "]));
            let call = passage.call.unwrap_or_default();
            let is_first = !shape.continues();
            let has_request = is_first && shape.source() != Source::User;
            let mut call_terms = String::new();
            if is_first && !call.is_empty() {
                call_terms = analyzer.terms_of_text(&call) + &tool_term(&call) + " ";
            }
            Self {
                reference: document.reference,
                shape,
                body_terms: terms + day,
                call_terms,
                request_terms: if has_request { request.clone() } else { String::new() },
                stored: Stored { text: passage.text, call, time },
            }
        };
        document.passages().into_iter().map(analyze).collect()
    }

    /// Those terms, each followed by a space.
    pub fn terms(&self, of: TermsOf) -> &str {
        match of {
            TermsOf::Body => &self.body_terms,
            TermsOf::Call => &self.call_terms,
            TermsOf::Request => &self.request_terms,
        }
    }

    /// Those of them that begin with what `start` finds, with their repeats.
    pub fn terms_from<'a>(&'a self, of: TermsOf, start: &'a Finder<'_>) -> impl Iterator<Item = &'a str> {
        let terms = self.terms(of);
        let starts = start.find_iter(terms.as_bytes()).filter(|&at| at == 0 || terms.as_bytes()[at - 1] == b' ');
        starts.filter_map(|at| terms[at..].split(' ').next())
    }
}
