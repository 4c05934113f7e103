//! The user's files, changed in memory first, so that one that cannot be read or parsed stops everything.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::document::{Edit, Syntax};

const BOM: &str = "\u{feff}";
/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, File>);

struct File {
    on_disk: Option<String>,
    /// Without a byte order mark, and with `\n` for `\r\n` where the file has only those.
    text: Option<String>,
}

impl File {
    fn of(on_disk: Option<String>) -> Self {
        let plain = |text: &str| if is_crlf(text) { text.replace("\r\n", "\n") } else { text.to_owned() };
        Self { text: on_disk.as_deref().map(|text| plain(text.strip_prefix(BOM).unwrap_or(text))), on_disk }
    }

    /// The text in the manner of the file that it replaces.
    fn to_save(&self) -> Option<String> {
        let text = self.text.as_deref()?;
        let model = self.on_disk.as_deref().unwrap_or_default();
        let mark = if model.starts_with(BOM) { BOM } else { "" };
        Some(format!("{mark}{}", text.replace('\n', if is_crlf(model) { "\r\n" } else { "\n" })))
    }
}

fn is_crlf(text: &str) -> bool {
    text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count()
}

impl Files {
    pub(super) fn read(&mut self, path: &Path) -> Result<Option<String>> {
        Ok(self.file(path)?.text.clone())
    }

    pub(super) fn write(&mut self, path: &Path, text: Option<String>) -> Result<()> {
        self.file(path)?.text = text;
        Ok(())
    }

    /// The settings in a file. One that is missing has none.
    pub(super) fn document(&mut self, path: &Path) -> Result<Value> {
        Syntax::of(path).parse(&self.read(path)?.unwrap_or_default()).with_context(|| refusal(path))
    }

    pub(super) fn edit(&mut self, path: &Path, keys: &[String], edit: &Edit) -> Result<()> {
        let edited = Syntax::of(path).edit(&self.read(path)?.unwrap_or_default(), keys, edit);
        self.write(path, Some(edited.with_context(|| refusal(path))?))
    }

    fn file(&mut self, path: &Path) -> Result<&mut File> {
        Ok(match self.0.entry(path.to_owned()) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(place) => place.insert(File::of(on_disk(path)?)),
        })
    }

    fn changed(&self) -> impl Iterator<Item = (&PathBuf, &File, Option<String>)> {
        self.0.iter().map(|(path, file)| (path, file, file.to_save())).filter(|(_, file, text)| file.on_disk != *text)
    }

    /// A line for each file that differs from the disk.
    pub fn changes(&self) -> Vec<String> {
        let line = |(path, file, text): (&PathBuf, &File, Option<String>)| {
            let verb = if text.is_none() { "remove" } else { file.on_disk.as_ref().map_or("create", |_| "change") };
            format!("{verb} {}", path.display())
        };
        self.changed().map(line).collect()
    }

    /// Writes every new version beside its file before it replaces any, each in one step.
    pub fn save(&self) -> Result<()> {
        let mut staged = Vec::new();
        for (path, _, text) in self.changed() {
            let target = behind_links(path);
            let draft = text.map(|text| stage(&target, &text)).transpose();
            staged.push((draft.with_context(|| format!("cannot write {}", target.display()))?, target));
        }
        for (path, file, _) in self.changed() {
            ensure!(on_disk(path)? == file.on_disk, "{} changed meanwhile; run this again", path.display());
        }
        // Removals come last, so that the receipt outlives an uninstall that fails.
        staged.sort_by_key(|(draft, _)| draft.is_none());
        for (draft, target) in staged {
            let done = match draft {
                Some(draft) => draft.persist(&target).map(drop).map_err(io::Error::from),
                None => remove(&target),
            };
            done.with_context(|| format!("cannot replace {}", target.display()))?;
        }
        Ok(())
    }
}

fn refusal(path: &Path) -> String {
    format!("nothing was changed because of {}", path.display())
}

fn on_disk(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| refusal(path)),
    }
}

/// Where a link leads, even if nothing is there yet.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

/// A new file is private. One that replaces another takes its permissions and owner.
fn stage(target: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(known) = fs::metadata(target) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and for anyone else it stays theirs.
            fchown(draft.as_file(), Some(known.uid()), Some(known.gid())).ok();
        }
        draft.as_file().set_permissions(known.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// A folder of our own goes with its last file, and takes Python's cache and an emptied parent along.
fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file)?;
    let is_ours = |path: &Path| path.file_stem().is_some_and(|name| name == "throughline");
    // Our files stand in that folder, one below it, or beside it under its name.
    if let Some(depth) = file.ancestors().take(3).position(is_ours) {
        if depth == 1 {
            fs::remove_dir_all(file.with_file_name("__pycache__")).ok();
        }
        file.ancestors().skip(1).take(depth + 1).try_for_each(fs::remove_dir).ok();
    }
    Ok(())
}
