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

/// Smaller files are read rather than mapped, since a process may hold only so many maps.
const MAP_FROM: u64 = 64 << 10;
/// tantivy panics on a file that is shorter than the end of its footer.
const FOOTER_END: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    fn read(&self, name: &Path) -> io::Result<Arc<dyn FileHandle>> {
        let path = self.0.join(name);
        match fs::metadata(&path)?.len() {
            ..FOOTER_END => Err(io::ErrorKind::UnexpectedEof.into()),
            FOOTER_END..MAP_FROM => Ok(Arc::new(OwnedBytes::new(fs::read(path)?))),
            _ => {
                MmapDirectory::open(&self.0).map_err(io::Error::other)?.get_file_handle(name).map_err(io::Error::other)
            }
        }
    }
}

impl Directory for Folder {
    fn get_file_handle(&self, name: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        self.read(name).map_err(|error| not_read(error, name))
    }

    fn atomic_read(&self, name: &Path) -> Result<Vec<u8>, OpenReadError> {
        fs::read(self.0.join(name)).map_err(|error| not_read(error, name))
    }

    fn exists(&self, name: &Path) -> Result<bool, OpenReadError> {
        self.0.join(name).try_exists().map_err(|error| not_read(error, name))
    }

    fn open_write(&self, name: &Path) -> Result<WritePtr, OpenWriteError> {
        match create_private(&self.0.join(name)) {
            Ok(file) => Ok(BufWriter::new(Box::new(Unsynced(file)))),
            Err(error) => Err(OpenWriteError::wrap_io_error(error, name.into())),
        }
    }

    fn atomic_write(&self, name: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = self.0.join(name);
        let unfinished = path.with_extension("unfinished");
        create_private(&unfinished)?.write_all(bytes)?;
        fs::rename(unfinished, path)
    }

    fn delete(&self, name: &Path) -> Result<(), DeleteError> {
        fs::remove_file(self.0.join(name)).map_err(|error| match error.kind() {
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

struct Unsynced(File);

impl Write for Unsynced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl TerminatingWrite for Unsynced {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.flush()
    }
}
