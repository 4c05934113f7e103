//! The files of a tantivy index as one checksummed file, so that one rename commits them.
//!
//! Each entry is the length of its name and of its content (32 bits, little-endian), the name and the content. The
//! checksums of its [`pages`] end the file.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tantivy::{
    Directory, HasLen, Index,
    directory::{
        FileHandle, FileSlice, OwnedBytes, RamDirectory, WatchCallback, WatchHandle, WritePtr,
        error::{DeleteError, OpenReadError, OpenWriteError},
    },
};

use super::pages::{self, Pages};

const LENGTH_BYTES: usize = 4;

/// Packs an index that was written to `directory`.
pub(crate) fn pack(index: &Index, directory: &RamDirectory) -> tantivy::Result<OwnedBytes> {
    let mut packed = Vec::with_capacity(directory.total_mem_usage() * 101 / 100 + 1_024);
    let mut add = |name: &str, content: &[u8]| {
        for length in [name.len(), content.len()] {
            packed.extend(u32::try_from(length).map_err(io::Error::other)?.to_le_bytes());
        }
        packed.extend_from_slice(name.as_bytes());
        packed.extend_from_slice(content);
        io::Result::Ok(())
    };
    for path in index.directory().list_managed_files() {
        add(&path.to_string_lossy(), &directory.open_read(&path)?.read_bytes()?)?;
    }
    pages::append_checksums(&mut packed);
    Ok(OwnedBytes::new(packed))
}

/// A packed index, as a read-only directory.
#[derive(Clone, Debug)]
pub(crate) struct Bundle(Arc<[(PathBuf, FileSlice)]>);

impl Bundle {
    /// `None` if its list of files is damaged. Other damage fails the read that meets it.
    pub fn open(pages: Arc<Pages>) -> Option<Self> {
        let length = |at: usize| {
            let bytes = pages.read_bytes(at..at + LENGTH_BYTES).ok()?;
            usize::try_from(u32::from_le_bytes(*bytes.first_chunk()?)).ok()
        };
        let whole = FileSlice::new(pages.clone());
        let mut files = Vec::new();
        let mut at = 0;
        while at < pages.len() {
            let named = at + 2 * LENGTH_BYTES;
            let start = named.checked_add(length(at)?)?;
            let end = start.checked_add(length(at + LENGTH_BYTES)?).filter(|&end| end <= pages.len())?;
            let name = pages.read_bytes(named..start).ok()?;
            files.push((str::from_utf8(&name).ok()?.into(), whole.slice(start..end)));
            at = end;
        }
        Some(Self(files.into()))
    }

    fn file(&self, path: &Path) -> Result<&FileSlice, OpenReadError> {
        let found = self.0.iter().find(|(name, _)| name == path).map(|(_, content)| content);
        found.ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }
}

impl Directory for Bundle {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.file(path)?.clone()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.file(path).is_ok())
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let content = self.file(path)?.read_bytes();
        Ok(content.map_err(|error| OpenReadError::wrap_io_error(error, path.into()))?.to_vec())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError { io_error: Arc::new(read_only()), filepath: path.into() })
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.into()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}
