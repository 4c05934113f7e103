//! Where segments are kept: a folder for each archive, or memory.
//!
//! A segment's file is named after the format's version and its span, so the rename that commits it also moves the
//! watermark. Nothing is synced: a file that a crash tore fails its checksum and is built again.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use tantivy::{
    Directory,
    directory::{MmapDirectory, OwnedBytes},
};
use throughline_core::{ArchiveId, Reference, internal::lock};

use crate::segment::{Segment, Span};

/// Rises with every change to the layout, the passages, the terms or what is redacted.
const VERSION: u32 = 6;
const LOCK: &str = "lock";
const UNFINISHED: &str = "unfinished";
/// Smaller files are read rather than mapped, since a process may hold only so many maps.
const MAP_FROM: u64 = 64 << 10;

type Kept = BTreeMap<ArchiveId, BTreeMap<Span, OwnedBytes>>;

/// When a segment is checked for damage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check {
    /// Each part when it is read, which then fails.
    AsRead,
    /// All of it when it is loaded.
    AtOnce,
}

pub(crate) enum SegmentStorage {
    Disk(PathBuf),
    Memory(Mutex<Kept>),
}

impl SegmentStorage {
    /// The spans of an archive's segments. What cannot be listed counts as missing.
    pub fn spans(&self, archive: ArchiveId) -> Vec<Span> {
        match self {
            Self::Disk(root) => names(&folder(root, archive)).filter_map(|name| span_of(&name)).collect(),
            Self::Memory(kept) => lock(kept).get(&archive).into_iter().flat_map(BTreeMap::keys).copied().collect(),
        }
    }

    /// A segment's bytes.
    pub fn size(&self, archive: ArchiveId, span: Span) -> usize {
        let size = match self {
            Self::Disk(root) => {
                fs::metadata(folder(root, archive).join(name_of(span))).ok().map(|it| it.len() as usize)
            }
            Self::Memory(kept) => lock(kept).get(&archive).and_then(|kept| kept.get(&span)).map(|packed| packed.len()),
        };
        size.unwrap_or_default()
    }

    /// `None` if it is gone, or found damaged.
    pub fn load(&self, archive: ArchiveId, span: Span, check: Check) -> Option<Segment> {
        let packed = match self {
            Self::Disk(root) => read(&folder(root, archive), &name_of(span))?,
            Self::Memory(kept) => lock(kept).get(&archive)?.get(&span)?.clone(),
        };
        Segment::open(span, packed).ok().filter(|segment| check == Check::AsRead || segment.is_intact())
    }

    /// The right to write an archive's index, or `None` while someone else has it. Take it before reading the archive:
    /// [`remove`](Self::remove) waits for it, so that what was read before a session was forgotten cannot outlast that.
    pub fn lock(&self, archive: ArchiveId) -> io::Result<Option<WriteLock>> {
        let Self::Disk(root) = self else { return Ok(Some(WriteLock { archive, _file: None })) };
        let folder = folder(root, archive);
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;
        let file = create_private(&folder.join(LOCK))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(WriteLock { archive, _file: Some(file) })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn writer(&self, lock: &WriteLock) -> Writer<'_> {
        match self {
            Self::Disk(root) => Writer::Disk { folder: folder(root, lock.archive) },
            Self::Memory(kept) => Writer::Memory(kept, lock.archive),
        }
    }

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

/// The system releases it when the process ends, however it does.
pub(crate) struct WriteLock {
    pub archive: ArchiveId,
    _file: Option<File>,
}

/// Writes one archive's index.
pub(crate) enum Writer<'a> {
    Disk { folder: PathBuf },
    Memory(&'a Mutex<Kept>, ArchiveId),
}

impl Writer<'_> {
    pub fn put(&self, segment: &Segment) -> io::Result<()> {
        match self {
            Self::Disk { folder } => {
                let unfinished = folder.join(UNFINISHED);
                let written = create_private(&unfinished).and_then(|mut file| file.write_all(&segment.packed));
                written.and_then(|()| fs::rename(&unfinished, folder.join(name_of(segment.span)))).inspect_err(|_| {
                    // On a full disk the archive needs the space more.
                    let _ = fs::remove_file(&unfinished);
                })
            }
            Self::Memory(kept, archive) => {
                lock(kept).entry(*archive).or_default().insert(segment.span, segment.packed.clone());
                Ok(())
            }
        }
    }

    /// Drops all other segments, those of other versions too. One that cannot go now goes the next time.
    pub fn keep_only(&self, spans: &[Span]) {
        match self {
            Self::Disk { folder } => {
                let is_kept = |name: &str| name == LOCK || span_of(name).is_some_and(|span| spans.contains(&span));
                for name in names(folder).filter(|name| !is_kept(name)) {
                    let _ = fs::remove_file(folder.join(name));
                }
            }
            Self::Memory(kept, archive) => {
                lock(kept).entry(*archive).or_default().retain(|span, _| spans.contains(span))
            }
        }
    }
}

fn folder(root: &Path, archive: ArchiveId) -> PathBuf {
    root.join(archive.to_string())
}

fn archive_of(name: &str) -> Option<ArchiveId> {
    let archive = ArchiveId(u128::from_str_radix(name, 16).ok()?.to_be_bytes());
    (archive.to_string() == name).then_some(archive)
}

fn name_of(span: Span) -> String {
    format!("v{VERSION}-{}-{}", span.after, span.upto)
}

fn span_of(name: &str) -> Option<Span> {
    let (after, upto) = name.split_once('-')?.1.split_once('-')?;
    let span = Span { after: Reference(after.parse().ok()?), upto: Reference(upto.parse().ok()?) };
    (span.after < span.upto && name_of(span) == name).then_some(span)
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

/// Leaves no file open.
fn read(folder: &Path, name: &str) -> Option<OwnedBytes> {
    let path = folder.join(name);
    if fs::metadata(&path).ok()?.len() < MAP_FROM {
        return fs::read(path).ok().map(OwnedBytes::new);
    }
    MmapDirectory::open(folder).ok()?.open_read(Path::new(name)).ok()?.read_bytes().ok()
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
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
