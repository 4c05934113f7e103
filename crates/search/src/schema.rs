//! What the index holds of each passage. A passage is one of tantivy's documents.

use std::sync::LazyLock;

use tantivy::schema::{FAST, Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions};
use throughline_core::{Origin, Passage};

pub(crate) static FIELDS: LazyLock<Fields> = LazyLock::new(Fields::new);

pub(crate) struct Fields {
    pub schema: Schema,
    body_terms: Field,
    call_terms: Field,
    request_terms: Field,
    /// How many passages come before it in the history. A merge does not keep that order.
    pub number: Field,
    pub reference: Field,
    pub shape: Field,
    pub text: Field,
    pub call: Field,
    pub time: Field,
}

impl Fields {
    fn new() -> Self {
        // Our analysis has made the terms, so tantivy only splits them.
        let terms = |record| {
            let indexing = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
            TextOptions::default().set_indexing_options(indexing.set_index_option(record))
        };
        let mut schema = Schema::builder();
        Self {
            body_terms: schema.add_text_field("body_terms", terms(IndexRecordOption::WithFreqs)),
            call_terms: schema.add_text_field("call_terms", terms(IndexRecordOption::Basic)),
            request_terms: schema.add_text_field("request_terms", terms(IndexRecordOption::Basic)),
            number: schema.add_u64_field("number", FAST),
            reference: schema.add_u64_field("reference", FAST),
            shape: schema.add_u64_field("shape", FAST),
            text: schema.add_text_field("text", STORED),
            call: schema.add_text_field("call", STORED),
            time: schema.add_u64_field("time", STORED),
            schema: schema.build(),
        }
    }

    pub fn terms(&self, of: TermsOf) -> Field {
        match of {
            TermsOf::Body => self.body_terms,
            TermsOf::Call => self.call_terms,
            TermsOf::Request => self.request_terms,
        }
    }
}

/// The three lists of terms by which a passage is found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TermsOf {
    /// The passage's own terms, and its day.
    Body,
    /// The terms of the call that its text is in or answers. Only a text's first passage has them.
    Call,
    /// The terms of the user's request behind its text. Only a text's first passage has them.
    Request,
}

/// What a hit shows of a passage.
#[derive(Clone)]
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

/// What kind of text a passage is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    User,
    Injected,
    Assistant,
    Call,
    Tool,
    Reasoning,
    Instruction,
}

impl Source {
    /// Every source, in the order of its number.
    const ALL: [Self; 7] =
        [Self::User, Self::Injected, Self::Assistant, Self::Call, Self::Tool, Self::Reasoning, Self::Instruction];

    fn of(passage: &Passage) -> Self {
        if passage.is_reasoning {
            return Self::Reasoning;
        }
        if passage.is_instruction {
            return Self::Instruction;
        }
        Self::ALL.into_iter().find(|source| source.origin() == passage.origin).unwrap_or(Self::Injected)
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::User => Origin::User,
            Self::Injected | Self::Instruction => Origin::Injected,
            Self::Assistant | Self::Reasoning => Origin::Assistant,
            Self::Call => Origin::Call,
            Self::Tool => Origin::Tool,
        }
    }
}

/// What ranking knows of a passage without loading it. A search reads this for every passage, so it is one number.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape(pub u16);

impl Shape {
    const SOURCE: u16 = 0b111;
    const CONTINUES: u16 = 1 << 3;
    const ASKS: u16 = 1 << 4;
    const LENGTH_SHIFT: u32 = 5;

    pub fn new(passage: &Passage, terms: usize) -> Self {
        let source = Source::of(passage);
        let length = terms.min(usize::from(u16::MAX >> Self::LENGTH_SHIFT)) as u16;
        let mut bits = length << Self::LENGTH_SHIFT | source as u16;
        if passage.continues {
            bits |= Self::CONTINUES;
        }
        if source == Source::User && passage.text.contains(['?', '？', '؟']) {
            bits |= Self::ASKS;
        }
        Self(bits)
    }

    pub fn source(self) -> Source {
        Source::ALL[usize::from(self.0 & Self::SOURCE) % Source::ALL.len()]
    }

    /// Whether it goes on from the passage before it.
    pub fn continues(self) -> bool {
        self.0 & Self::CONTINUES != 0
    }

    /// Whether the user asks something in it.
    pub fn asks(self) -> bool {
        self.0 & Self::ASKS != 0
    }

    /// How many terms it has.
    pub fn length(self) -> u16 {
        self.0 >> Self::LENGTH_SHIFT
    }
}
