//! Where the work stands: folder, branch, changed files, the last test result and open tasks.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, internal::text, redact};

use super::entries::Entries;
use crate::{
    Brief,
    excerpt::{
        candidates::{Candidates, Source},
        read::{
            Traits,
            action::{Action, Purpose, TaskChange},
            names::NameKind,
        },
    },
    kit::frame,
};

const MAX_FILES: usize = 10;
const MAX_TASKS: usize = 12;
const MAX_LINE_BYTES: usize = 200;
/// The folder is told from this many of the newest steps.
const FOLDER_HORIZON: usize = 300;

/// The working folder as the log names it, else as the calls do, else as their paths show.
pub(crate) fn folder(brief: &Brief<'_>, candidates: &Candidates<'_>) -> Option<String> {
    let named = brief.folder.map(|folder| redact(folder).into_owned());
    named.or_else(|| actions(candidates).rev().find_map(|(_, action)| action.folder.clone())).or_else(|| {
        let is_used = |source: &&Source<'_>| {
            source.origin() == Origin::Call || matches!(source.purpose, Some(Purpose::Run | Purpose::Test))
        };
        let recent = candidates.sources.iter().rev().take_while(|source| source.age < FOLDER_HORIZON).filter(is_used);
        let names = recent.flat_map(|source| source.passage.names.iter());
        let paths =
            names.filter(|(_, name, kind)| *kind == NameKind::Path && name.contains('/')).map(|(_, name, _)| name);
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
        let likely = counts
            .into_iter()
            .filter(|(_, (bases, holds))| *bases > 1 || (*holds > 2 && holds * 4 >= absolute.len() * 3));
        likely.max_by_key(|(folder, (bases, _))| (*bases, folder.len(), *folder)).map(|(folder, _)| folder.to_owned())
    })
}

/// The lines of the state, the most needed first.
pub(crate) fn lines(
    brief: &Brief<'_>,
    candidates: &Candidates<'_>,
    folder: Option<&str>,
    entries: &Entries<'_>,
) -> Vec<String> {
    let fields = [
        ("Folder (./ below)", folder.map(str::to_owned)),
        ("Branch", brief.branch.map(|branch| redact(branch).into_owned()).or_else(|| branch(candidates))),
        ("Tasks left open", tasks(candidates)),
        ("Last test run", last_test(candidates).map(|test| entries.shorten(&test).into_owned())),
        ("Files changed, latest first", changed(candidates).map(|files| entries.shorten(&files).into_owned())),
    ];
    let line = |(title, value): (&str, Option<String>)| {
        let mut line = String::new();
        frame::field(&mut line, title, &value?);
        Some(line)
    };
    fields.into_iter().filter_map(line).collect()
}

fn actions<'a>(candidates: &'a Candidates<'a>) -> impl DoubleEndedIterator<Item = (&'a Source<'a>, &'a Action)> {
    candidates.sources.iter().filter_map(|source| Some((source, source.passage.action.as_ref()?)))
}

fn texts<'a>(source: &Source<'a>) -> impl DoubleEndedIterator<Item = (&'a str, Traits)> {
    let pieces = &source.passage.pieces;
    pieces.list.iter().map(|piece| (pieces.text(piece), piece.traits))
}

/// The branch that git last named.
fn branch(candidates: &Candidates<'_>) -> Option<String> {
    let named = |line: &str| {
        let marks = ["On branch ", "Switched to a new branch ", "Switched to branch "];
        let committed = || {
            let (branch, commit) = line.strip_prefix('[')?.split_once("] ")?.0.split_once(' ')?;
            (commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(branch)
        };
        let branch = marks.iter().find_map(|mark| line.strip_prefix(mark)).or_else(committed)?;
        (!branch.contains(' ')).then(|| branch.trim_matches('\'').to_owned())
    };
    let runs = candidates
        .sources
        .iter()
        .rev()
        .filter(|source| source.origin() == Origin::Tool && source.purpose == Some(Purpose::Run));
    runs.take(FOLDER_HORIZON).find_map(|source| {
        texts(source)
            .rev()
            .find_map(|(line, _)| named(line))
            .map(|branch| format!("{branch} (as of #{})", source.reference))
    })
}

fn changed(candidates: &Candidates<'_>) -> Option<String> {
    let succeeded =
        |source: &Source<'_>| source.partner.is_some_and(|result| !candidates.sources[result].passage.failed);
    let mut seen = FxHashSet::default();
    let paths =
        actions(candidates).rev().filter(|(source, _)| succeeded(source)).flat_map(|(_, action)| &action.changed);
    let paths: Vec<_> =
        paths.filter(|path| seen.insert(*path)).map(|path| text::tail(path, MAX_LINE_BYTES).to_owned()).collect();
    listed(paths, MAX_FILES, " ")
}

fn last_test(candidates: &Candidates<'_>) -> Option<String> {
    let mut tests = actions(candidates).rev().filter(|(_, action)| action.purpose == Purpose::Test);
    let (call, result) = tests.find_map(|(call, _)| Some((call, &candidates.sources[call.partner?])))?;
    let is_verdict = |(_, traits): &(&str, Traits)| {
        traits.has(Traits::OUTCOME | Traits::FAILURE) && !traits.has(Traits::ROUTINE | Traits::CODE)
    };
    let mut verdict: Vec<_> = texts(result).rev().take(12).filter(is_verdict).take(2).collect();
    if verdict.is_empty() {
        verdict.extend(texts(result).next_back());
    }
    let verdict: Vec<_> = verdict.iter().rev().map(|(line, _)| text::head(line, MAX_LINE_BYTES)).collect();
    let failed = if result.passage.failed { " (failed)" } else { "" };
    Some(format!("#{} {}{failed} → … {}", result.reference, texts(call).next()?.0, verdict.join(" … ")))
}

fn tasks(candidates: &Candidates<'_>) -> Option<String> {
    let mut tasks = Vec::<(Option<&str>, &str, &str)>::new();
    let mut as_of = None;
    for (source, change) in actions(candidates).filter_map(|(source, action)| Some((source, action.tasks.as_ref()?))) {
        match change {
            TaskChange::List(list) => tasks = list.iter().map(|(task, status)| (None, &**task, &**status)).collect(),
            TaskChange::Add(task) => {
                let reply = source.partner.and_then(|result| texts(&candidates.sources[result]).next());
                let id = reply.and_then(|(line, _)| {
                    line.split(|letter: char| !letter.is_ascii_digit()).find(|id| !id.is_empty())
                });
                tasks.retain(|task| task.0 != id);
                tasks.extend(id.map(|id| (Some(id), &**task, "pending")));
            }
            TaskChange::Status { id, status } => {
                tasks.iter_mut().filter(|task| task.0 == Some(id)).for_each(|task| task.2 = status);
                tasks.retain(|task| is_open(task.2));
            }
        }
        as_of = Some(source.reference);
    }
    let open = tasks.iter().filter(|task| is_open(task.2));
    let open =
        open.map(|(_, task, status)| format!("{} ({})", text::head(task, MAX_LINE_BYTES), text::head(status, 20)));
    Some(format!("as of #{}: {}", as_of?, listed(open.collect(), MAX_TASKS, "; ")?))
}

fn is_open(status: &str) -> bool {
    !["completed", "done", "cancelled", "deleted"].contains(&status)
}

fn listed(mut items: Vec<String>, most: usize, separator: &str) -> Option<String> {
    if items.len() > most {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    (!items.is_empty()).then(|| items.join(separator))
}
