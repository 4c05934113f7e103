//! How chosen pieces read: an entry for each message, in order of time, with its origin, its reference and its gaps.

use std::borrow::Cow;

use throughline_core::{Origin, quote};

use super::{labels::Labels, tables};

use crate::excerpt::{candidates::Candidates, read::Traits};

/// Stands for the working folder in a path.
const ROOT_MARK: &str = "./";

pub(crate) struct Entries<'a> {
    candidates: &'a Candidates<'a>,
    /// The working folder with its final slash, where it is long enough to be worth leaving out.
    root: Option<String>,
}

impl<'a> Entries<'a> {
    pub fn new(candidates: &'a Candidates<'a>, folder: Option<&str>) -> Self {
        let root = folder.filter(|folder| folder.len() > 12).map(|folder| format!("{}/", folder.trim_end_matches('/')));
        Self { candidates, root }
    }

    /// A piece as it is shown. The user's words are never touched.
    pub fn text(&self, id: usize) -> Cow<'a, str> {
        let text = self.candidates.text(id);
        if self.candidates.source(id).origin() == Origin::User { text.into() } else { self.shorten(text) }
    }

    pub fn shorten<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let root = self.root.as_deref().filter(|root| text.contains(root));
        root.map_or(text.into(), |root| with_root_marked(text, root).into())
    }

    /// Appends the entries for these pieces.
    pub fn write(&self, out: &mut String, mut chosen: Vec<usize>) {
        let candidates = self.candidates;
        let entry = |id: &usize| candidates.entry(candidates.owner(*id));
        chosen.sort_unstable_by_key(|id| (entry(id), *id));
        let mut labels = Labels::default();
        for pieces in chosen.chunk_by(|a, b| entry(a) == entry(b)) {
            labels.write(out, candidates.source(pieces[pieces.len() - 1]));
            let mut body = String::new();
            for (at, part) in pieces.chunk_by(|a, b| candidates.owner(*a) == candidates.owner(*b)).enumerate() {
                body.push_str(if at == 0 { "" } else { "\n→ " });
                self.write_source(&mut body, part);
            }
            quote(out, &body);
        }
    }

    fn write_source(&self, body: &mut String, pieces: &[usize]) {
        let candidates = self.candidates;
        let source = self.candidates.source(pieces[0]);
        let mut next = source.ids.start;
        let is_field = |id: &usize| candidates.piece(*id).field.is_some();
        for (at, run) in pieces.chunk_by(|a, b| is_field(a) && is_field(b)).enumerate() {
            let id = run[0];
            if is_field(&id) {
                body.push_str(if at == 0 { "" } else { "\n" });
                tables::write(body, run, candidates, self);
                next = run[run.len() - 1] + 1;
                continue;
            }
            let traits = candidates.piece(id).traits;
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
        let all = &source.passage.pieces;
        let lacks_fields = pieces.iter().any(is_field) && pieces.len() < all.list.len();
        if next < source.ids.start + all.list.len() || all.is_partial || lacks_fields {
            body.push_str(" …");
        }
        if let Some(call) = source.changed_at {
            body.push_str(&format!(" (file changed at #{call})"));
        }
        if source.origin() == Origin::Call {
            let failed = source.partner.map(|result| candidates.sources[result].passage.failed);
            match (failed, source.worked_at) {
                (None, _) => body.push_str(" (no result)"),
                (Some(true), None) => body.push_str(" (failed)"),
                (Some(true), Some(later)) => body.push_str(&format!(" (failed, worked at #{later})")),
                (Some(false), _) => {}
            }
        }
    }
}

/// The text with the mark in place of `root` wherever a path starts with it. Inside a longer path it is another folder.
fn with_root_marked(text: &str, root: &str) -> String {
    let mut marked = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(root).filter(|(start, _)| can_precede_path(&text[..*start])) {
        marked.push_str(&text[copied..start]);
        marked.push_str(ROOT_MARK);
        copied = start + root.len();
    }
    marked.push_str(&text[copied..]);
    marked
}

fn can_precede_path(before: &str) -> bool {
    let is_separator = |last: char| last.is_whitespace() || "\"'`([{<>=,;|".contains(last);
    let is_escaped_space = before.ends_with("\\n") || before.ends_with("\\t");
    before.chars().next_back().is_none_or(is_separator) || is_escaped_space
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_is_abbreviated_where_a_path_starts_with_it() {
        let marked = with_root_marked("/srv/shop/a cat '/srv/shop/b' --out=/srv/shop/c (/srv/shop/d)", "/srv/shop/");
        assert_eq!(marked, "./a cat './b' --out=./c (./d)");
    }

    #[test]
    fn the_folder_stays_inside_a_longer_path_a_link_or_another_machines_path() {
        let text = "/backup/srv/shop/x ~/srv/shop/x ../srv/shop/x file:///srv/shop/x db1:/srv/shop/x ${A}/srv/shop/x";
        assert_eq!(with_root_marked(text, "/srv/shop/"), text);
    }
}
