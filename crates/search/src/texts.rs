//! The passages' texts, in zstd blocks: half the size of tantivy's own store.
//!
//! A block is the number of its passages, its size before and after compression, and the compressed passages. A passage
//! is its time (all ones for none), the lengths of its call and text, and both. Numbers are little-endian; times have 64
//! bits and the others 32.

use std::{io, ops::Range};

use tantivy::DocId;
use zstd::bulk::{Compressor, Decompressor};

const BLOCK: usize = 32 << 10;
const LEVEL: i32 = 1;
const NO_TIME: u64 = u64::MAX;

/// What is stored of a passage.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub text: &'a str,
    pub call: &'a str,
    pub time: Option<u64>,
}

pub(crate) struct Writer {
    compressor: Compressor<'static>,
    written: Vec<u8>,
    block: Vec<u8>,
    passages: usize,
}

impl Writer {
    pub fn new() -> io::Result<Self> {
        Ok(Self { compressor: Compressor::new(LEVEL)?, written: Vec::new(), block: Vec::new(), passages: 0 })
    }

    pub fn push(&mut self, Stored { text, call, time }: Stored<'_>) -> io::Result<()> {
        self.block.extend(time.unwrap_or(NO_TIME).to_le_bytes());
        self.block.extend([call.len(), text.len()].into_iter().flat_map(number));
        self.block.extend_from_slice(call.as_bytes());
        self.block.extend_from_slice(text.as_bytes());
        self.passages += 1;
        if self.block.len() >= BLOCK { self.end_block() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.end_block()?;
        Ok(self.written)
    }

    fn end_block(&mut self) -> io::Result<()> {
        let compressed = self.compressor.compress(&self.block)?;
        self.written.extend([self.passages, self.block.len(), compressed.len()].into_iter().flat_map(number));
        self.written.extend(compressed);
        self.block.clear();
        self.passages = 0;
        Ok(())
    }
}

/// Reads passages, fastest in their order.
pub(crate) struct Reader<'a> {
    blocks: &'a [u8],
    decompressor: Decompressor<'static>,
    /// The passages of the open block, and its bytes.
    open: Range<usize>,
    block: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(blocks: &'a [u8]) -> io::Result<Self> {
        Ok(Self { blocks, decompressor: Decompressor::new()?, open: 0..0, block: Vec::new() })
    }

    pub fn get(&mut self, passage: DocId) -> io::Result<Stored<'_>> {
        let passage = passage as usize;
        let (mut rest, mut first) = (self.blocks, 0);
        while !self.open.contains(&passage) {
            let (passages, size, length) = (take_number(&mut rest)?, take_number(&mut rest)?, take_number(&mut rest)?);
            let compressed = take(&mut rest, length)?;
            if passage < first + passages {
                self.block = self.decompressor.decompress(compressed, size)?;
                self.open = first..first + passages;
            }
            first += passages;
        }
        let (mut rest, mut at) = (self.block.as_slice(), self.open.start);
        loop {
            let time = u64::from_le_bytes(take(&mut rest, 8)?.try_into().map_err(io::Error::other)?);
            let lengths = (take_number(&mut rest)?, take_number(&mut rest)?);
            let (call, text) = (take(&mut rest, lengths.0)?, take(&mut rest, lengths.1)?);
            if at == passage {
                let [call, text] = [call, text].map(|bytes| str::from_utf8(bytes).map_err(io::Error::other));
                return Ok(Stored { text: text?, call: call?, time: (time != NO_TIME).then_some(time) });
            }
            at += 1;
        }
    }
}

/// Blocks and passages are far smaller than 32 bits can count.
fn number(value: usize) -> [u8; 4] {
    (value as u32).to_le_bytes()
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> io::Result<&'a [u8]> {
    bytes.split_off(..length).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn take_number(bytes: &mut &[u8]) -> io::Result<usize> {
    Ok(u32::from_le_bytes(take(bytes, 4)?.try_into().map_err(io::Error::other)?) as usize)
}
