//! The folder of one index, for tantivy.
//!
//! tantivy's own `MmapDirectory` lets others read its files, syncs a dozen times for each commit, and cannot be read
//! on a read-only disk. Nothing is synced here: a file that a crash tore fails its checksum, and is built again.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tantivy::{
    Directory,
    directory::{
        AntiCallToken, DirectoryLock, FileHandle, Lock, MmapDirectory, OwnedBytes, TerminatingWrite, WatchCallback,
        WatchHandle, WritePtr,
        error::{DeleteError, LockError, OpenReadError, OpenWriteError},
    },
};

use crate::checksums::{self, CheckedFile};

/// Smaller files are read rather than mapped, since a process may hold only so many maps.
const MAP_FROM: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    maps: MmapDirectory,
}

impl Folder {
    /// `None` if there is no such folder.
    pub fn open(path: PathBuf) -> Option<Self> {
        Some(Self { maps: MmapDirectory::open(&path).ok()?, path })
    }

    fn read(&self, name: &Path) -> io::Result<Arc<dyn FileHandle>> {
        let path = self.path.join(name);
        let checksums = fs::read(checksums_of(&path))?;
        let bytes = if checksums::covered(&checksums) < MAP_FROM {
            OwnedBytes::new(fs::read(path)?)
        } else {
            self.maps.open_read(name).map_err(io::Error::other)?.read_bytes()?
        };
        Ok(Arc::new(CheckedFile::new(bytes, checksums)?))
    }
}

fn checksums_of(file: &Path) -> PathBuf {
    file.with_added_extension("crc")
}

impl Directory for Folder {
    fn get_file_handle(&self, name: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        self.read(name).map_err(|error| not_read(error, name))
    }

    fn atomic_read(&self, name: &Path) -> Result<Vec<u8>, OpenReadError> {
        fs::read(self.path.join(name)).map_err(|error| not_read(error, name))
    }

    fn exists(&self, name: &Path) -> Result<bool, OpenReadError> {
        self.path.join(name).try_exists().map_err(|error| not_read(error, name))
    }

    fn open_write(&self, name: &Path) -> Result<WritePtr, OpenWriteError> {
        let path = self.path.join(name);
        match create_private(&path) {
            Ok(file) => Ok(BufWriter::new(Box::new(NewFile { file, path }))),
            Err(error) => Err(OpenWriteError::wrap_io_error(error, name.into())),
        }
    }

    fn atomic_write(&self, name: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = self.path.join(name);
        let unfinished = path.with_extension("unfinished");
        create_private(&unfinished)?.write_all(bytes)?;
        fs::rename(unfinished, path)
    }

    fn delete(&self, name: &Path) -> Result<(), DeleteError> {
        let path = self.path.join(name);
        // A file that was never finished has none.
        let _ = fs::remove_file(checksums_of(&path));
        fs::remove_file(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => DeleteError::FileDoesNotExist(name.into()),
            _ => DeleteError::IoError { io_error: Arc::new(error), filepath: name.into() },
        })
    }

    /// A writer already holds [the folder's lock](crate::storage::Storage::lock), and a reader needs none.
    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(Box::new(()).into())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    /// Each search opens the index anew, so nobody waits for commits.
    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

fn not_read(error: io::Error, name: &Path) -> OpenReadError {
    match error.kind() {
        io::ErrorKind::NotFound => OpenReadError::FileDoesNotExist(name.into()),
        _ => OpenReadError::wrap_io_error(error, name.into()),
    }
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

struct NewFile {
    file: File,
    path: PathBuf,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl TerminatingWrite for NewFile {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        let checksums: Vec<u8> = checksums::of(&fs::read(&self.path)?).collect();
        create_private(&checksums_of(&self.path))?.write_all(&checksums)
    }
}
