//! The latest view of each file. Edits that worked are applied to it, and a view that a later one replaced is dropped.

use rustc_hash::FxHashSet;
use throughline_core::{Origin, Reference, ToolOutcome, words::without_line_number};

use crate::{
    excerpt::{
        layers::Context,
        paths,
        read::{
            action::{
                self, Action, Purpose,
                edits::{self, Edit},
                step::cell,
            },
            text_of_files, without_escapes,
        },
        timeline::Source,
        tuning,
    },
    outcome,
};

/// Some lines as the agent last knew them. They are not redacted yet.
pub(super) struct View {
    pub reference: Reference,
    pub origin: Origin,
    /// The file, or the call that printed it.
    pub title: String,
    /// The files that it shows, from the main folder. Empty for what a search or a diff printed.
    pub files: Vec<String>,
    pub text: String,
    /// How many steps ago it was read or edited.
    pub age: usize,
    /// The last edit that was applied to it.
    pub edited_at: Option<Reference>,
    /// Why it may no longer be so.
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy)]
pub(super) enum Doubt {
    /// This call may have changed it in a way that is not known.
    Changed(Reference),
    BranchLeft(Reference),
}

impl View {
    fn new(source: &Source<'_>, title: String, files: Vec<String>, text: String) -> Self {
        let Source { reference, age, .. } = *source;
        let origin = source.origin();
        Self { reference, origin, title, files, text, age, edited_at: None, doubt: None }
    }

    fn shows(&self, path: &str) -> bool {
        // Where no folder is known, more than a file's name must agree.
        let has_folder = |path: &str| paths::file_name(path) != path;
        let is_it =
            |file: &str| file == path || (paths::may_be_same(file, path) && has_folder(file) && has_folder(path));
        self.files.iter().any(|file| is_it(file))
    }

    /// Whether it may hold lines of this file. The folder of a command is not always known.
    fn may_show(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        match self.files.as_slice() {
            [] => self.title.contains(name) || self.text.contains(name),
            files if self.title.starts_with('$') => files.iter().any(|file| paths::file_name(file) == name),
            files => files.iter().any(|file| paths::may_be_same(file, path)),
        }
    }
}

/// The views that stand after the last step, oldest first.
pub(super) fn latest(context: &Context<'_>) -> Vec<View> {
    let mut views = Views { main: context.place.main.as_deref(), list: Vec::new() };
    for (call, action) in context.timeline.calls().filter(|(call, _)| call.age < tuning::VIEW_STEPS) {
        let Some(result) = context.timeline.partner(call) else { continue };
        if action.purpose == Purpose::Write && !call.failed() {
            views.edit(call, action, result);
        }
        if action.step.is_some() && !(action.purpose == Purpose::Write && call.failed()) {
            views.cast_doubt(call, action);
        }
        if (action.purpose == Purpose::Look || !action.viewed.is_empty()) && (!call.failed() || action.viewed.len() > 1)
        {
            views.look(call, action, result);
        }
    }
    // A listing or a diff is quickly made again.
    views.list.retain(|view| !view.files.is_empty() || view.doubt.is_none());
    views.list
}

struct Views<'a> {
    main: Option<&'a str>,
    list: Vec<View>,
}

impl Views<'_> {
    fn look(&mut self, call: &Source<'_>, action: &Action, result: &Source<'_>) {
        let output = result.result().map_or("", |result| outcome::output_of(&result.text));
        if output.len() > tuning::MAX_TEXT_BYTES || (result.passage.pieces.has_records() && action.viewed.is_empty()) {
            return;
        }
        let (text, first_line) = without_numbers(text_of_files(&without_escapes(output)));
        let mut title = call.headline().to_owned();
        title.extend(first_line.filter(|line| *line > 1).map(|line| format!(", from line {line}")));
        let folder = action.folder.as_deref().filter(|folder| Some(*folder) != self.main);
        title.extend(folder.map(|folder| format!(", in {folder}")));
        let files = action.viewed.iter().map(|file| paths::resolved(self.main, file)).collect();
        let view = View::new(result, title, files, text);

        let lines: FxHashSet<_> = telling_lines(&view.text).collect();
        self.list.retain(|older| {
            // A tool's line does not show which part it read.
            let is_same_look =
                older.title == view.title && (view.title.starts_with('$') || view.text.len() * 2 > older.text.len());
            let is_covered = || {
                let repeated = telling_lines(&older.text).filter(|line| lines.contains(line)).count();
                repeated as f32 >= telling_lines(&older.text).count() as f32 * tuning::REPLACED
            };
            let is_replaced = is_same_look || (view.files.iter().any(|file| older.shows(file)) && is_covered());
            !is_replaced
        });
        self.list.push(view);
    }

    fn edit(&mut self, call: &Source<'_>, action: &Action, result: &Source<'_>) {
        let edits = call.call().map(|call| edits::among(&action::arguments_of(call))).unwrap_or_default();
        let mut added = Vec::new();
        for edit in edits {
            let shown = action.path(&edit.path);
            let path = paths::resolved(self.main, &shown);
            let (title, text) = if call.outcome != ToolOutcome::Worked {
                for view in self.list.iter_mut().filter(|view| view.may_show(&path)) {
                    view.doubt.get_or_insert(Doubt::Changed(call.reference));
                }
                (format!("{shown}, a change that was asked for → {}", cell(result.headline())), as_diff(&edit))
            } else if edit.old.is_none() {
                self.list.retain(|view| !(view.files.len() == 1 && view.shows(&path)));
                self.apply(call, &path, &edit);
                (format!("{shown}, as written"), edit.new.clone())
            } else if self.apply(call, &path, &edit) {
                continue;
            } else {
                (format!("{shown}, the lines written"), edit.new.clone() + "\n")
            };
            // No checkpoint has room for more, and each edit is held against every view.
            if added.len() < tuning::MAX_COMPARED && text.len() <= tuning::MAX_TEXT_BYTES {
                added.push(View::new(call, title, vec![path], text));
            }
        }
        self.list.append(&mut added);
    }

    /// Makes the change in each view that has the old lines, and says whether any had.
    fn apply(&mut self, call: &Source<'_>, path: &str, edit: &Edit) -> bool {
        let old = edit.old.as_deref().unwrap_or_default();
        let mut is_applied = false;
        for view in self.list.iter_mut().filter(|view| view.may_show(path)) {
            let places = if old.is_empty() || !view.shows(path) { 0 } else { view.text.matches(old).count() };
            let fits = view.text.len().saturating_add(places.saturating_mul(edit.new.len())) <= tuning::MAX_TEXT_BYTES;
            if fits && (places == 1 || (places > 1 && edit.everywhere)) {
                view.text = view.text.replace(old, &edit.new);
                view.age = call.age;
                view.edited_at = Some(call.reference);
                is_applied = true;
            } else if places > 0 || old.is_empty() || telling_lines(old).any(|line| view.text.contains(line)) {
                view.doubt.get_or_insert(Doubt::Changed(call.reference));
            }
        }
        is_applied
    }

    /// Marks the views that a command may have outdated.
    fn cast_doubt(&mut self, call: &Source<'_>, action: &Action) {
        let leaves_branch = action.rewrites_files && action.switches.iter().any(|switch| switch.folder.is_none());
        let runs = action.purpose == Purpose::Run && action.program() != "git";
        let commands = action.step.iter().flat_map(|step| &step.cells).map(|(_, command)| command.as_str());
        let commands = commands.chain(call.passage.pieces.list.len().gt(&2).then(|| call.passage.pieces.all_text()));
        let is_named = |file: &String| runs && commands.clone().any(|command| command.contains(paths::file_name(file)));
        let changed = if action.purpose == Purpose::Write { &[] } else { action.changed.as_slice() };
        for view in &mut self.list {
            if leaves_branch {
                view.doubt = Some(Doubt::BranchLeft(call.reference));
            } else if action.rewrites_files
                || view.files.iter().any(is_named)
                || changed.iter().any(|path| view.may_show(path))
            {
                view.doubt.get_or_insert(Doubt::Changed(call.reference));
            }
        }
    }
}

/// The lines that an edit would take out and put in.
fn as_diff(edit: &Edit) -> String {
    let old = edit.old.as_deref().unwrap_or_default();
    let only_in = |one: &str, other: &str, mark: &str| {
        let others: FxHashSet<_> = other.lines().collect();
        one.lines().filter(|line| !others.contains(line)).flat_map(|line| [mark, line, "\n"]).collect::<String>()
    };
    only_in(old, &edit.new, "- ") + &only_in(&edit.new, old, "+ ")
}

/// The text without the numbers that a viewer put before its lines, and the first of them.
pub(crate) fn without_numbers(text: &str) -> (String, Option<usize>) {
    fn split(line: &str) -> (Option<usize>, &str) {
        let bare = without_line_number(line, &['\t', '→', ':', '|']);
        let lead = &line[..line.len() - bare.len()];
        let number = lead.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
        (number, if lead.ends_with(':') { bare.strip_prefix(' ').unwrap_or(bare) } else { bare })
    }
    let mut numbers = text.trim_start_matches('\n').lines().map(|line| split(line).0);
    let first = numbers.next().flatten();
    // A table's first column may be numbers too, but seldom those in a row.
    if first.is_none() || numbers.next().flatten() != first.and_then(|first| first.checked_add(1)) {
        return (text.replace("\r\n", "\n") + "\n", None);
    }
    (text.lines().flat_map(|line| [split(line).1, "\n"]).collect(), first)
}

/// A shorter line, such as a brace, says nothing about where it is from.
pub(super) fn telling_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.len() >= tuning::MANY)
}
