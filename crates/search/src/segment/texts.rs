//! What a hit shows of each passage, in tantivy's compressed store.

use std::{io, path::Path};

use tantivy::{
    Directory, DocId,
    directory::{FileSlice, RamDirectory},
    store::{Compressor, StoreReader, StoreWriter, ZstdCompressor},
};
use tantivy_common::BinarySerializable;

/// Levels of zstd, with which texts take half the room that they would with lz4. A short session's can afford more time.
const QUICK: i32 = 1;
const THOROUGH: i32 = 6;
const MAX_THOROUGH_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = 32 << 10;
/// A passage is read with its neighbours, which may be in the next block.
const OPEN_BLOCKS: usize = 2;
/// The blocks of a segment with this many passages are full enough to be kept in a merge.
const KEEP_BLOCKS_FROM: DocId = 256;
const FILE: &str = "texts";

/// What is stored of a passage.
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

/// Reads a segment's passages, fastest in their order.
pub(crate) struct Texts(StoreReader);

impl Texts {
    pub(super) fn open(part: FileSlice) -> io::Result<Self> {
        StoreReader::open(part, OPEN_BLOCKS).map(Self)
    }

    pub fn get(&self, passage: DocId) -> tantivy::Result<Stored> {
        let mut bytes = self.0.get_document_bytes(passage)?;
        let text = String::deserialize(&mut bytes)?;
        let call = String::deserialize(&mut bytes)?;
        let time = (!bytes.is_empty()).then(|| u64::deserialize(&mut bytes)).transpose()?;
        Ok(Stored { text, call, time })
    }
}

pub(super) struct TextsWriter {
    directory: RamDirectory,
    store: StoreWriter,
    buffer: Vec<u8>,
}

impl TextsWriter {
    /// For the texts of about this many bytes.
    pub fn new(bytes: usize) -> tantivy::Result<Self> {
        let level = if bytes <= MAX_THOROUGH_BYTES { THOROUGH } else { QUICK };
        let compressor = Compressor::Zstd(ZstdCompressor { compression_level: Some(level) });
        let directory = RamDirectory::create();
        let store = StoreWriter::new(directory.open_write(Path::new(FILE))?, compressor, BLOCK_BYTES, false)?;
        Ok(Self { directory, store, buffer: Vec::new() })
    }

    pub fn push(&mut self, Stored { text, call, time }: &Stored) -> io::Result<()> {
        self.buffer.clear();
        text.serialize(&mut self.buffer)?;
        call.serialize(&mut self.buffer)?;
        if let Some(time) = time {
            time.serialize(&mut self.buffer)?;
        }
        self.store.store_bytes(&self.buffer)
    }

    /// Adds all of another segment's, which are this many.
    pub fn append(&mut self, Texts(other): Texts, passages: DocId) -> tantivy::Result<()> {
        if passages >= KEEP_BLOCKS_FROM {
            return Ok(self.store.stack(other)?);
        }
        (0..passages).try_for_each(|passage| Ok(self.store.store_bytes(&other.get_document_bytes(passage)?)?))
    }

    pub fn finish(self) -> tantivy::Result<Vec<u8>> {
        self.store.close()?;
        Ok(self.directory.atomic_read(Path::new(FILE))?)
    }
}
