//! Values as they stand in columns.

use serde::{Serialize, de::DeserializeOwned};
use throughline_core::{Error, ErrorKind, Result};
use zstd::bulk::Compressor;

const LEVEL: i32 = 3;

/// Leaves the decoder's own error out, since that may quote the text.
pub(super) fn damaged(what: impl std::fmt::Display) -> Error {
    let remedy = "restore it from a backup, or run `maintain` to see which sessions to forget";
    Error::new(ErrorKind::Storage, format!("the archive is damaged: {what} cannot be read; {remedy}"))
}

fn unwritable(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Storage, "a value cannot be encoded for the archive").because(cause)
}

pub(super) fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let (mut hasher, mut digest) = (blake3::Hasher::new(), [0; 16]);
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
    /// Streams, since a damaged frame may claim any size.
    pub(super) fn unpack(&mut self, packed: &[u8]) -> Option<Vec<u8>> {
        self.0.reset(zstd::zstd_safe::ResetDirective::SessionOnly).ok()?;
        let claimed = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
        let mut bytes = Vec::with_capacity(claimed.min(1 << 20) as usize);
        std::io::Read::read_to_end(&mut zstd::Decoder::with_context(packed, &mut self.0), &mut bytes).ok()?;
        Some(bytes)
    }
}
