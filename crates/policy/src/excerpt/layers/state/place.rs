//! The folder and the branch that the agent works in.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, Reference, redact};

use crate::{
    Brief,
    excerpt::{
        paths::{is_absolute, is_within, resolved},
        read::{action::Purpose, names::NameKind},
        timeline::{Source, Timeline},
    },
};

/// The agent has moved once this many of its latest commands agree.
const MOVED_AFTER: usize = 2;

/// Where the work goes on.
pub(crate) struct Place {
    /// The folder that paths are shown from.
    pub main: Option<String>,
    /// The folder of the latest commands and the last of them, where that is outside the main one.
    pub elsewhere: Option<(String, Reference)>,
    pub branch: Option<String>,
}

impl Place {
    pub fn of(brief: &Brief<'_>, timeline: &Timeline<'_>) -> Self {
        // As the log names it, else as the calls do, else as their paths show.
        let named = brief.folder.map(|folder| redact(folder).into_owned());
        place(brief, timeline, named.or_else(|| of_calls(timeline)).or_else(|| of_paths(timeline)))
    }

    pub fn current(&self) -> Option<&str> {
        self.elsewhere.as_ref().map(|(folder, _)| folder).or(self.main.as_ref()).map(String::as_str)
    }
}

/// The folder that most of the recent calls name.
fn of_calls(timeline: &Timeline<'_>) -> Option<String> {
    let recent = timeline.calls().rev().take_while(|(call, _)| !call.is_old());
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    for folder in recent.filter_map(|(_, action)| action.folder.as_deref()).filter(|folder| is_absolute(folder)) {
        *counts.entry(folder).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(folder, count)| (*count, *folder)).map(|(folder, _)| folder.to_owned())
}

fn of_paths(timeline: &Timeline<'_>) -> Option<String> {
    let is_used = |source: &&Source<'_>| source.origin() == Origin::Call || source.purpose() == Some(Purpose::Run);
    let recent = timeline.sources.iter().rev().take_while(|source| source.is_current()).filter(is_used);
    let names = recent.flat_map(|source| source.passage.names.iter());
    let paths = names.filter(|name| name.kind == NameKind::Path && name.text.contains('/')).map(|name| name.text);
    let (absolute, relative): (Vec<_>, Vec<_>) = paths.partition(|path| path.starts_with('/'));
    let relative: FxHashSet<_> = relative.into_iter().map(|path| path.trim_start_matches("./")).collect();
    // For each folder: how many paths also occur relative to it, and how many lie in it.
    let mut counts: FxHashMap<&str, (usize, usize)> = FxHashMap::default();
    for path in &absolute {
        for (end, _) in path.match_indices('/').skip(1) {
            let (bases, holds) = counts.entry(&path[..end]).or_default();
            *bases += usize::from(relative.contains(&path[end + 1..]));
            *holds += 1;
        }
    }
    let likely =
        counts.into_iter().filter(|(_, (bases, holds))| *bases > 1 || (*holds > 2 && holds * 4 >= absolute.len() * 3));
    likely.max_by_key(|(folder, (bases, _))| (*bases, folder.len(), *folder)).map(|(folder, _)| folder.to_owned())
}

fn place(brief: &Brief<'_>, timeline: &Timeline<'_>, main_folder: Option<String>) -> Place {
    let main = main_folder.as_deref().unwrap_or(".");
    // For each checkout, its branch when that was last known. The main one is first.
    let mut checkouts = vec![(main.to_owned(), brief.branch.map(|branch| redact(branch).into_owned()))];
    let mut latest = Vec::new();
    for (call, action) in timeline.calls().filter(|(call, _)| call.headline().starts_with('$')) {
        let runs_git = action.purpose != Purpose::Look && call.passage.pieces.all_text().contains("git ");
        let folder = resolved(Some(main), action.folder.as_deref().unwrap_or("."));
        latest.push((folder.clone(), call.reference));
        let Some(result) = timeline.partner(call) else { continue };
        let dated = |branch: &str| format!("{branch} (as of #{})", result.reference);
        for switch in &action.switches {
            // Of a line that failed, some steps may have run.
            let branch = switch.branch.as_deref().filter(|_| !result.failed()).map(dated);
            match &switch.folder {
                Some(worktree) => checkouts.push((resolved(Some(main), worktree), branch)),
                None => *branch_of(&mut checkouts, &folder) = branch,
            }
        }
        if let Some(branch) = result.lines().rev().filter(|_| runs_git).find_map(|(line, _)| branch_in(line)) {
            *branch_of(&mut checkouts, &folder) = Some(dated(branch));
        }
    }

    let last = &latest[latest.len().saturating_sub(MOVED_AFTER)..];
    let is_worktree = |folder: &str| checkouts[1..].iter().any(|(worktree, _)| is_within(folder, worktree));
    let has_moved = |folder: &str| last.iter().all(|(other, _)| other == folder) && !is_within(folder, main);
    let elsewhere = last.last().filter(|(folder, _)| is_worktree(folder) || has_moved(folder)).cloned();
    let current = elsewhere.as_ref().map_or(main, |(folder, _)| folder);
    let branch = branch_of(&mut checkouts, current).take();
    Place { main: main_folder, elsewhere, branch }
}

/// The branch of the innermost checkout that holds a folder. A folder outside them all is a new one.
fn branch_of<'c>(checkouts: &'c mut Vec<(String, Option<String>)>, folder: &str) -> &'c mut Option<String> {
    let holding = (0..checkouts.len()).filter(|&at| is_within(folder, &checkouts[at].0));
    let at = holding.max_by_key(|&at| checkouts[at].0.len()).unwrap_or_else(|| {
        checkouts.push((folder.to_owned(), None));
        checkouts.len() - 1
    });
    &mut checkouts[at].1
}

/// The branch that a line of git's names as the current one.
fn branch_in(line: &str) -> Option<&str> {
    let marks = ["On branch ", "Switched to a new branch ", "Switched to branch ", "Already on "];
    let committed = || {
        let (branch, commit) = line.strip_prefix('[')?.split_once("] ")?.0.split_once(' ')?;
        (commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(branch)
    };
    let tracked = || Some(line.strip_prefix("## ")?.split_once("...")?.0);
    let branch = marks.iter().find_map(|mark| line.strip_prefix(mark)).or_else(committed).or_else(tracked)?;
    (!branch.contains(' ')).then(|| branch.trim_matches('\''))
}
