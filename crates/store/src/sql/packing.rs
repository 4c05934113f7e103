//! Values as they stand in columns.

use serde::{Serialize, de::DeserializeOwned};
use throughline_core::{Error, ErrorKind, Result};
use zstd::bulk::Compressor;

use super::wire::Rows;

const LEVEL: i32 = 3;
/// Less than this is packed or unpacked sooner than another thread would take it up.
const SMALL_BYTES: usize = 16 << 10;
const TRUSTED_BYTES: u64 = 8 << 20;

/// Leaves the decoder's own error out, since that may quote the text.
pub(super) fn damaged(what: impl std::fmt::Display) -> Error {
    let remedy = "restore it from a backup, or run `maintain` to see which sessions to forget";
    Error::new(ErrorKind::Storage, format!("the archive is damaged: {what} cannot be read; {remedy}"))
}

fn unwritable(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Storage, "a value cannot be encoded for the archive").because(cause)
}

pub(super) fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = blake3::Hasher::new();
    let mut digest = [0; 16];
    parts.iter().fold(&mut hasher, |hasher, part| hasher.update(part)).finalize_xof().fill(&mut digest);
    digest
}

/// What stands for a name in an index.
pub(super) fn hashed(name: &str) -> Vec<u8> {
    digest(&[name.as_bytes()]).to_vec()
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(unwritable)
}

pub(super) fn from_json<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|_| damaged(what))
}

/// Packs or unpacks this many bytes without holding up the async threads.
pub(super) async fn off_thread<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < SMALL_BYTES {
        return work();
    }
    let stopped = |cause| Error::new(ErrorKind::Storage, "the archive's compression stopped").because(cause);
    tokio::task::spawn_blocking(work).await.map_err(stopped)?
}

/// How much one column of these rows holds.
pub(super) fn packed_bytes(rows: &Rows, column: usize) -> usize {
    rows.iter().filter_map(|row| row.bytes(column).ok()).map(<[u8]>::len).sum()
}

pub(super) async fn pack_all(values: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    if values.is_empty() {
        return Ok(values);
    }
    off_thread(values.iter().map(Vec::len).sum(), move || {
        let mut packer = Packer::new()?;
        values.iter().map(|value| packer.pack(value)).collect()
    })
    .await
}

/// Compresses, with a checksum so that every read notices damage.
pub(super) struct Packer(Compressor<'static>);

impl Packer {
    pub(super) fn new() -> Result<Self> {
        let mut compressor = Compressor::new(LEVEL).map_err(unwritable)?;
        compressor.include_checksum(true).map_err(unwritable)?;
        Ok(Self(compressor))
    }

    pub(super) fn pack(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut packed = self.0.compress(bytes).map_err(unwritable)?;
        packed.shrink_to_fit();
        Ok(packed)
    }
}

#[derive(Default)]
pub(super) struct Unpacker(zstd::zstd_safe::DCtx<'static>);

impl Unpacker {
    /// Trusts the size that a frame claims only so far, since a damaged one may claim any. Beyond that it streams.
    pub(super) fn unpack(&mut self, packed: &[u8]) -> Option<Vec<u8>> {
        self.0.reset(zstd::zstd_safe::ResetDirective::SessionOnly).ok()?;
        let claimed = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
        let mut bytes = Vec::with_capacity(claimed.min(TRUSTED_BYTES) as usize);
        if claimed <= TRUSTED_BYTES {
            return self.0.decompress(&mut bytes, packed).ok().map(|_| bytes);
        }
        std::io::Read::read_to_end(&mut zstd::Decoder::with_context(packed, &mut self.0), &mut bytes).ok()?;
        Some(bytes)
    }
}
