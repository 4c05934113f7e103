//! How chosen pieces read: an entry for each message, in order of time, with its origin, its reference and its gaps.

use std::borrow::Cow;

use throughline_core::{Origin, internal::quote};

use super::{board::Board, words::Traits};
use crate::frame;

/// Stands for the working folder in a path.
const ROOT_MARK: &str = "./";

pub(super) struct Entries<'a> {
    board: &'a Board<'a>,
    /// The working folder with its final slash, where it is long enough to be worth leaving out.
    root: Option<String>,
}

impl<'a> Entries<'a> {
    pub fn new(board: &'a Board<'a>, folder: Option<&str>) -> Self {
        let root = folder.filter(|folder| folder.len() > 12).map(|folder| format!("{}/", folder.trim_end_matches('/')));
        Self { board, root }
    }

    /// A piece as it is shown. The user's words are never touched.
    pub fn text(&self, id: usize) -> Cow<'a, str> {
        let text = self.board.text(id);
        if self.board.source(id).origin() == Origin::User { text.into() } else { self.shorten(text) }
    }

    pub fn shorten<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let root = self.root.as_deref().filter(|root| text.contains(root));
        root.map_or(text.into(), |root| text.replace(root, ROOT_MARK).into())
    }

    /// Appends the entries for these pieces.
    pub fn write(&self, out: &mut String, mut chosen: Vec<usize>) {
        let board = self.board;
        let entry = |id: &usize| board.entry(board.owner(*id));
        chosen.sort_unstable_by_key(|id| (entry(id), *id));
        for pieces in chosen.chunk_by(|a, b| entry(a) == entry(b)) {
            let last = board.source(pieces[pieces.len() - 1]);
            frame::label(out, last.reference, last.origin().name());
            let mut body = String::new();
            for (at, part) in pieces.chunk_by(|a, b| board.owner(*a) == board.owner(*b)).enumerate() {
                body.push_str(if at == 0 { "" } else { "\n→ " });
                self.write_source(&mut body, part);
            }
            quote(out, &body);
        }
    }

    fn write_source(&self, body: &mut String, pieces: &[usize]) {
        let (board, source) = (self.board, self.board.source(pieces[0]));
        let mut next = source.ids.start;
        for (at, &id) in pieces.iter().enumerate() {
            let traits = board.piece(id).traits;
            let text = self.text(id);
            match (at, id > next || traits.has(Traits::AFTER_GAP)) {
                (0, false) => body.push_str(text.trim_start()),
                (0, true) => body.extend(["… ", text.trim_start()]),
                (_, false) if traits.has(Traits::RUNS_ON) => body.push_str(&text),
                (_, false) => body.extend(["\n", &text]),
                (_, true) => body.extend([" …\n", &text]),
            }
            next = id + 1;
        }
        if next < source.ids.start + source.passage.pieces.list.len() {
            body.push_str(" …");
        }
        if source.origin() == Origin::Call {
            let failed = source.partner.map(|result| board.sources[result].passage.failed);
            match (failed, source.worked_at) {
                (None, _) => body.push_str(" (no result)"),
                (Some(true), None) => body.push_str(" (failed)"),
                (Some(true), Some(later)) => body.push_str(&format!(" (failed, worked at #{later})")),
                (Some(false), _) => {}
            }
        }
    }
}
