//! The latest view of each file. Later edits are applied to it, and a view that a later one replaced is dropped.

use rustc_hash::FxHashSet;
use throughline_core::{Origin, Reference, words::without_line_number};

use super::shelf::Shelf;
use crate::{
    excerpt::{
        candidates::{Candidates, Source, file_name, is_same_file},
        read::{
            NOTE_BELOW_FILE, NUMBER_SEPARATORS,
            action::{
                self, Action, Purpose,
                edits::{self, Edit},
            },
            without_escapes,
        },
    },
    exit,
};

/// Only this many of the newest steps are followed.
const REACH_STEPS: usize = 80;
pub(super) const MAX_VIEW_BYTES: usize = 256 << 10;
/// A view is replaced by a later one of its file that has this part of its lines, in percent.
const REPLACED_PERCENT: usize = 60;
/// A shorter line, such as a brace, says nothing about where it is from.
pub(super) const TELLING_BYTES: usize = 8;

/// Some lines as the agent last knew them. They are not redacted yet.
pub(super) struct View<'a> {
    pub reference: Reference,
    pub origin: Origin,
    /// The file, or the call that printed it.
    pub title: String,
    /// The files that it shows. Empty for what a search or a diff printed.
    pub files: Vec<&'a str>,
    pub text: String,
    /// How many steps ago it was read or edited.
    pub age: usize,
    /// The last edit that was applied to it.
    pub edited_at: Option<Reference>,
    /// What those edits wrote, each with its age.
    pub written: Vec<(String, usize)>,
    /// The first later call that may have changed it in a way that is not known.
    pub doubted_at: Option<Reference>,
}

impl<'a> View<'a> {
    fn new(source: &Source<'_>, title: String, files: Vec<&'a str>, text: String) -> Self {
        let Source { reference, age, .. } = *source;
        let origin = source.origin();
        Self { reference, origin, title, files, text, age, edited_at: None, written: Vec::new(), doubted_at: None }
    }

    fn shows(&self, path: &str) -> bool {
        self.files.iter().any(|file| is_same_file(file, path))
    }

    /// Whether it may hold lines of this file.
    fn may_show(&self, path: &str) -> bool {
        let name = file_name(path);
        self.shows(path) || (self.files.is_empty() && (self.title.contains(name) || self.text.contains(name)))
    }
}

/// The views that stand after the last step, oldest first.
pub(super) fn latest<'a>(candidates: &Candidates<'a>) -> Vec<View<'a>> {
    let mut views = Shelf::default();
    for (call, action) in candidates.actions().filter(|(call, _)| call.age < REACH_STEPS) {
        let Some(result) = candidates.partner(call) else { continue };
        match action.purpose {
            Purpose::Write if result.passage.failed => continue,
            Purpose::Write => apply_all(&mut views, call, action),
            _ => doubt(&mut views, call, action),
        }
        let is_look = action.purpose == Purpose::Look || !action.viewed.is_empty();
        if is_look && !result.passage.failed {
            add_look(&mut views, call, action, result);
        }
    }
    // A listing or a diff is quickly made again.
    views.into_views().filter(|view| !view.files.is_empty() || view.doubted_at.is_none()).collect()
}

fn add_look<'a>(views: &mut Shelf<'a>, call: &Source<'_>, action: &'a Action, result: &Source<'_>) {
    let output = result.result().map_or("", |result| exit::output_of(&result.text));
    if output.len() > MAX_VIEW_BYTES || (result.passage.pieces.has_records() && action.viewed.is_empty()) {
        return;
    }
    let output = without_escapes(output);
    let output = output.split(NOTE_BELOW_FILE).next().unwrap_or_default();
    let (text, first_line) = without_numbers(output);
    let from = first_line.filter(|line| *line > 1).map(|line| format!(", from line {line}")).unwrap_or_default();
    let files = action.viewed.iter().map(String::as_str).collect();
    let view = View::new(result, format!("{}{from}", call.headline()), files, text);

    let lines: FxHashSet<_> = telling_lines(&view.text).collect();
    views.retain(|older| {
        let is_of_it = older.title == view.title || view.files.iter().any(|file| older.shows(file));
        let repeated = || telling_lines(&older.text).filter(|line| lines.contains(line)).count();
        let is_covered = || repeated() * 100 >= telling_lines(&older.text).count() * REPLACED_PERCENT;
        // A tool's line does not show which part it read.
        let is_same_look =
            older.title == view.title && (view.title.starts_with('$') || view.text.len() * 2 > older.text.len());
        !(is_of_it && (is_same_look || is_covered()))
    });
    views.push(view);
}

/// The text without the numbers that a viewer put before its lines, and the first of them.
fn without_numbers(text: &str) -> (String, Option<usize>) {
    let number = |line: &str| {
        let bare = without_line_number(line, NUMBER_SEPARATORS);
        line[..line.len() - bare.len()].trim_matches(|letter: char| !letter.is_ascii_digit()).parse::<usize>().ok()
    };
    let mut numbers = text.lines().map(number);
    let first = numbers.next().flatten();
    // A table's first column may be numbers too, but seldom those in a row.
    if first.is_none() || numbers.next().flatten() != first.and_then(|first| first.checked_add(1)) {
        return (text.replace("\r\n", "\n") + "\n", None);
    }
    (text.lines().flat_map(|line| [without_line_number(line, NUMBER_SEPARATORS), "\n"]).collect(), first)
}

pub(super) fn telling_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() >= TELLING_BYTES)
}

fn apply_all<'a>(views: &mut Shelf<'a>, call: &Source<'_>, action: &'a Action) {
    let edits = call.call().map(|call| edits::among(&action::arguments_of(call))).unwrap_or_default();
    let changed: FxHashSet<&str> = action.changed.iter().map(String::as_str).collect();
    for edit in edits {
        if let Some(path) = changed.get(edit.path.trim()) {
            apply(views, call, path, edit);
        }
    }
}

fn apply<'a>(views: &mut Shelf<'a>, call: &Source<'_>, path: &'a str, edit: Edit) {
    let Some(old) = &edit.old else {
        views.retain_near(path, |view| !view.may_show(path));
        views.push(View::new(call, format!("{path}, as written"), vec![path], edit.new));
        return;
    };
    let kept: FxHashSet<_> = telling_lines(&edit.new).collect();
    let mut is_applied = false;
    views.retain_near(path, |view| {
        let occurrences = if old.is_empty() || !view.shows(path) { 0 } else { view.text.matches(old).count() };
        if view.text.len().saturating_add(occurrences.saturating_mul(edit.new.len())) > MAX_VIEW_BYTES {
            return false;
        }
        if occurrences == 1 || (occurrences > 1 && edit.everywhere) {
            view.text = view.text.replace(old, &edit.new);
            view.age = call.age;
            view.edited_at = Some(call.reference);
            view.written.push((edit.new.clone(), call.age));
            is_applied = true;
            return true;
        }
        if view.may_show(path) && (old.is_empty() || telling_lines(old).any(|line| view.text.contains(line))) {
            view.doubted_at.get_or_insert(call.reference);
            // What a search or a diff printed is not worth mending.
            return !view.files.is_empty()
                || !telling_lines(old).any(|line| !kept.contains(line) && view.text.contains(line));
        }
        true
    });
    if !is_applied {
        let mut view = View::new(call, format!("{path}, the lines written"), vec![path], edit.new.clone() + "\n");
        view.written.push((edit.new, call.age));
        views.push(view);
    }
}

/// Marks the views that a command may have outdated.
fn doubt(views: &mut Shelf<'_>, call: &Source<'_>, action: &Action) {
    let runs = matches!(action.purpose, Purpose::Run);
    let arguments = call.call().map_or("", |call| &call.arguments);
    let is_git = call.headline().starts_with("$ git ");
    for view in views.iter_mut() {
        let is_named = runs && !is_git && view.files.iter().any(|file| arguments.contains(file_name(file)));
        if action.rewrites_files || is_named || action.changed.iter().any(|path| view.may_show(path)) {
            view.doubted_at.get_or_insert(call.reference);
        }
    }
}
