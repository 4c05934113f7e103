//! Where indexes are kept, and who may write them: a folder for each archive, or memory.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use tantivy::{
    Directory,
    directory::{DirectoryLock, Lock, RamDirectory},
};
use throughline_core::{ArchiveId, lock};

use crate::folder::{Folder, create_private};

const LOCK: &str = "lock";

pub(crate) enum Storage {
    Disk(PathBuf),
    Memory(Mutex<BTreeMap<ArchiveId, RamDirectory>>),
}

impl Storage {
    /// `None` if nobody has begun an index of the archive.
    pub fn directory(&self, archive: ArchiveId) -> Option<Box<dyn Directory>> {
        match self {
            Self::Disk(root) => Some(Folder::open(folder(root, archive))?.into()),
            Self::Memory(kept) => lock(kept).get(&archive).map(|directory| directory.clone().into()),
        }
    }

    /// The right to write an archive's index. It is `None` while someone else has it, and on a full or read-only disk.
    ///
    /// Take it before reading the archive. [`remove`](Self::remove) waits for it, so what was read before a session
    /// was forgotten cannot outlast that.
    pub fn lock(&self, archive: ArchiveId) -> Option<Locked> {
        match self {
            Self::Disk(root) => {
                let folder = folder(root, archive);
                let mut builder = DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                builder.recursive(true).create(&folder).ok()?;
                let file = create_private(&folder.join(LOCK)).ok()?;
                file.try_lock().ok()?;
                let directory = Folder::open(folder.clone())?.into();
                Some(Locked { directory, folder: Some(folder), _lock: Box::new(file).into() })
            }
            Self::Memory(kept) => {
                let directory = lock(kept).entry(archive).or_default().clone();
                let held = directory.acquire_lock(&Lock { filepath: LOCK.into(), is_blocking: false }).ok()?;
                Some(Locked { directory: directory.into(), folder: None, _lock: held })
            }
        }
    }

    /// Removes an archive's index, of whichever version.
    pub fn remove(&self, archive: ArchiveId) -> io::Result<()> {
        match self {
            Self::Disk(root) => {
                let folder = folder(root, archive);
                // Without a lock's file nobody is writing, and whoever begins now finds the archive gone.
                let lock = File::open(folder.join(LOCK)).ok();
                lock.iter().try_for_each(File::lock)?;
                remove_folder(&folder)
            }
            Self::Memory(kept) => {
                lock(kept).remove(&archive);
                Ok(())
            }
        }
    }

    /// The archives that have an index.
    pub fn archives(&self) -> Vec<ArchiveId> {
        match self {
            Self::Disk(root) => names(root).filter_map(|name| archive_of(&name)).collect(),
            Self::Memory(kept) => lock(kept).keys().copied().collect(),
        }
    }

    /// Removes every index, and nothing else that the folder holds.
    pub fn clear(&self) -> io::Result<()> {
        self.archives().into_iter().try_for_each(|archive| self.remove(archive))
    }
}

/// An index that nobody else writes. The system releases the lock when the process ends, however it does.
pub(crate) struct Locked {
    pub directory: Box<dyn Directory>,
    folder: Option<PathBuf>,
    _lock: DirectoryLock,
}

impl Locked {
    /// Removes whatever the folder holds, apart from the lock.
    pub fn empty(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        names(folder).filter(|name| name != LOCK).try_for_each(|name| fs::remove_file(folder.join(name)))
    }
}

fn folder(root: &Path, archive: ArchiveId) -> PathBuf {
    root.join(archive.to_string())
}

fn archive_of(name: &str) -> Option<ArchiveId> {
    let archive = ArchiveId(u128::from_str_radix(name, 16).ok()?.to_be_bytes());
    (archive.to_string() == name).then_some(archive)
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

/// Another process may be writing there, which makes one attempt fail.
fn remove_folder(folder: &Path) -> io::Result<()> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        match fs::remove_dir_all(folder).as_ref().map_err(io::Error::kind) {
            Ok(()) | Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => return Ok(()),
            Err(io::ErrorKind::DirectoryNotEmpty) if attempts < 10 => {}
            Err(kind) => return Err(kind.into()),
        }
    }
}
