//! A segment's parts as one file, so that one rename commits them.
//!
//! The file has the length of each part (32 bits, little-endian), the texts, the three tables, and the checksums of its
//! [`pages`].

use std::{io, sync::Arc};

use tantivy::{
    HasLen,
    directory::{FileSlice, OwnedBytes},
};
use tantivy_common::BinarySerializable;

use super::{
    damaged,
    pages::{self, Pages},
};

const HEADER_BYTES: usize = 4 * size_of::<u32>();
/// Tables up to this size are compressed. Otherwise a short session's index would be larger than its log.
const MAX_COMPRESSED_BYTES: usize = 32 << 10;
const LEVEL: i32 = 6;

pub(super) struct Parts<T> {
    pub texts: T,
    pub rows: T,
    pub dictionary: T,
    pub postings: T,
}

pub(super) fn pack(Parts { texts, rows, dictionary, postings }: &Parts<Vec<u8>>) -> io::Result<OwnedBytes> {
    let tables = [rows, dictionary, postings].map(Vec::as_slice);
    let table_bytes: usize = tables.iter().map(|table| table.len()).sum();
    let mut packed = Vec::with_capacity(pages::with_checksums(HEADER_BYTES + texts.len() + table_bytes));
    for part in [texts, rows, dictionary, postings] {
        u32::try_from(part.len()).map_err(io::Error::other)?.serialize(&mut packed)?;
    }
    packed.extend_from_slice(texts);
    if table_bytes <= MAX_COMPRESSED_BYTES {
        packed.extend(zstd::bulk::compress(&tables.concat(), LEVEL)?);
    } else {
        tables.iter().for_each(|table| packed.extend_from_slice(table));
    }
    pages::append_checksums(&mut packed);
    Ok(OwnedBytes::new(packed))
}

pub(super) fn unpack(pages: Arc<Pages>) -> io::Result<Parts<FileSlice>> {
    let mut rest = FileSlice::new(pages);
    let mut header = split_off(&mut rest, HEADER_BYTES)?.read_bytes()?;
    let mut length = || u32::deserialize(&mut header).map(|length| length as usize);
    let lengths = Parts { texts: length()?, rows: length()?, dictionary: length()?, postings: length()? };

    let texts = split_off(&mut rest, lengths.texts)?;
    let table_bytes = lengths.rows + lengths.dictionary + lengths.postings;
    if table_bytes <= MAX_COMPRESSED_BYTES {
        let tables = zstd::bulk::decompress(&rest.read_bytes()?, table_bytes)?;
        rest = FileSlice::new(Arc::new(OwnedBytes::new(tables)));
    }
    Ok(Parts {
        texts,
        rows: split_off(&mut rest, lengths.rows)?,
        dictionary: split_off(&mut rest, lengths.dictionary)?,
        postings: split_off(&mut rest, lengths.postings)?,
    })
}

fn split_off(rest: &mut FileSlice, bytes: usize) -> io::Result<FileSlice> {
    if bytes > rest.len() {
        return Err(damaged());
    }
    let part;
    (part, *rest) = rest.clone().split(bytes);
    Ok(part)
}
