//! What ranking knows of each passage without loading it: its message's reference (64 bits) and its shape (16), both
//! little-endian.

use std::io;

use tantivy::{
    DocId,
    directory::{FileSlice, OwnedBytes},
};
use throughline_core::Reference;

use crate::source::Source;

const ROW_BYTES: usize = 10;

// A shape's bits, from the lowest.
const SOURCE: u16 = 0b111;
const CONTINUES: u16 = 1 << 3;
const ASKS: u16 = 1 << 4;
const LENGTH_SHIFT: u32 = 5;

/// What kind of passage it is. A search holds one for each passage, so it is small.
#[derive(Clone, Copy)]
pub(crate) struct Shape(u16);

impl Shape {
    pub(super) fn new(source: Source, continues: bool, asks: bool, length: usize) -> Self {
        let length = length.min(usize::from(u16::MAX >> LENGTH_SHIFT)) as u16;
        let flags = if continues { CONTINUES } else { 0 } | if asks { ASKS } else { 0 };
        Self(length << LENGTH_SHIFT | flags | source as u16)
    }

    pub fn source(self) -> Source {
        Source::ALL[usize::from(self.0 & SOURCE) % Source::ALL.len()]
    }

    /// Whether it goes on from the passage before it.
    pub fn continues(self) -> bool {
        self.0 & CONTINUES != 0
    }

    /// Whether the user asks something in it.
    pub fn asks(self) -> bool {
        self.0 & ASKS != 0
    }

    /// How many terms it has.
    pub fn length(self) -> u16 {
        self.0 >> LENGTH_SHIFT
    }
}

pub(super) fn push(reference: Reference, shape: Shape, rows: &mut Vec<u8>) {
    rows.extend(reference.0.to_le_bytes());
    rows.extend(shape.0.to_le_bytes());
}

pub(super) struct Rows(OwnedBytes);

impl Rows {
    pub fn open(part: &FileSlice) -> io::Result<Self> {
        part.read_bytes().map(Self)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn get(&self, passage: DocId) -> (Reference, Shape) {
        read(&self.0.as_chunks().0[passage as usize])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Reference, Shape)> {
        self.0.as_chunks().0.iter().map(read)
    }
}

fn read(&[reference @ .., low, high]: &[u8; ROW_BYTES]) -> (Reference, Shape) {
    (Reference(u64::from_le_bytes(reference)), Shape(u16::from_le_bytes([low, high])))
}
