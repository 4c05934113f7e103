//! The views so far, found by their files, so that a patch over thousands of files takes linear time.

use rustc_hash::FxHashMap;
use throughline_core::Origin;

use super::views::{MAX_VIEW_BYTES, View};

/// A path is looked up by at most this many of its last names.
const MAX_DEPTH: usize = 32;
/// Of what calls wrote into one file, only this many pieces are followed. No checkpoint has room for more.
const MAX_PIECES: usize = 200;

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Path(&'a str),
    /// The end of a longer path.
    Ending(&'a str),
    /// A search or a diff may show any file, and a view that is too large goes at any edit.
    AnyFile,
}

#[derive(Default)]
pub(super) struct Shelf<'a> {
    /// Oldest first. One that was dropped leaves its place empty.
    views: Vec<Option<View<'a>>>,
    places: FxHashMap<Key<'a>, Vec<usize>>,
}

/// The path, and its shorter endings such as `b/c` and `c` of `a/b/c`.
fn with_endings(path: &str) -> (&str, Vec<&str>) {
    let path = path.trim_start_matches("./");
    let endings = path.rmatch_indices(['/', '\\']).flat_map(|(at, _)| [&path[at + 1..], &path[at..]]);
    let mut endings: Vec<_> = endings.filter(|ending| *ending != path).chain([path]).take(2 * MAX_DEPTH).collect();
    (endings.pop().unwrap_or(path), endings)
}

impl<'a> Shelf<'a> {
    pub fn push(&mut self, view: View<'a>) {
        let mut keys = Vec::new();
        for (path, endings) in view.files.iter().map(|file| with_endings(file)) {
            keys.extend(endings.into_iter().map(Key::Ending).chain([Key::Path(path)]));
        }
        if view.files.is_empty() || view.text.len() > MAX_VIEW_BYTES {
            keys.push(Key::AnyFile);
        }
        for key in keys {
            self.places.entry(key).or_default().push(self.views.len());
        }
        self.views.push(Some(view));
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&View<'a>) -> bool) {
        for place in &mut self.views {
            place.take_if(|view| !keep(view));
        }
    }

    /// The same among the views that may show this file.
    pub fn retain_near(&mut self, file: &'a str, mut keep: impl FnMut(&mut View<'a>) -> bool) {
        let (path, endings) = with_endings(file);
        let mut near = Vec::new();
        for key in endings.into_iter().map(Key::Path).chain([Key::Path(path), Key::Ending(path), Key::AnyFile]) {
            let Some(places) = self.places.get_mut(&key) else { continue };
            places.retain(|&at| self.views[at].is_some());
            near.extend_from_slice(places);
        }
        near.sort_unstable();
        near.dedup();

        let mut pieces = 0;
        for &at in near.iter().rev() {
            self.views[at].take_if(|view| {
                let is_piece = view.origin == Origin::Call && view.files == [file];
                pieces += usize::from(is_piece);
                (is_piece && pieces > MAX_PIECES) || !keep(view)
            });
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut View<'a>> {
        self.views.iter_mut().flatten()
    }

    pub fn into_views(self) -> impl Iterator<Item = View<'a>> {
        self.views.into_iter().flatten()
    }
}
