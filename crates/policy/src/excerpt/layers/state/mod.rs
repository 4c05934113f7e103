//! Where the work stands: folder, branch, open tasks, running jobs and changed files. A line that cannot be told for sure
//! is left out.

mod jobs;
mod place;
mod tasks;

use rustc_hash::FxHashSet;
use throughline_core::{Item, ToolOutcome, text};

use self::tasks::Tasks;
pub(super) use self::{jobs::goes_on, place::Place};
use super::{Context, texts};
use crate::{
    excerpt::{
        paths,
        read::action::step::cell,
        timeline::{Source, Timeline},
        tuning,
    },
    kit::frame,
};

const TITLE: &str = "\n## State";

/// The lines that fit in `room` tokens, the most needed first.
pub(super) fn section(context: &Context<'_>, room: usize) -> String {
    let Context { timeline, place, .. } = context;
    let tasks = Tasks::of(timeline);
    let elsewhere = place.elsewhere.as_ref().map(|(folder, call)| format!("{folder} (as of #{call})"));
    let fields = [
        ("Folder", place.main.clone()),
        ("Latest commands ran in", elsewhere),
        (if place.elsewhere.is_some() { "Branch there" } else { "Branch" }, place.branch.clone()),
        ("Tasks left open", tasks.open(timeline)),
        ("Started and not seen to end", jobs::running(timeline)),
        ("Skill last loaded", texts::skill(timeline).map(|skill| skill.line)),
        ("Files changed, latest first", changed(timeline, place)),
        ("Pictures and documents, latest first", attachments(timeline)),
        ("Tasks done, latest first", tasks.done()),
    ];
    let lines = fields.into_iter().filter_map(|(title, value)| Some(line(title, &value?)));
    frame::section(TITLE, lines.collect(), room, &|text| context.brief.counter.count(text))
}

fn line(title: &str, value: &str) -> String {
    let mut line = String::new();
    frame::field(&mut line, title, value);
    line
}

/// The others that a call may have changed are among the steps.
fn changed(timeline: &Timeline<'_>, place: &Place) -> Option<String> {
    let mut seen = FxHashSet::default();
    let worked = timeline.calls().rev().filter(|(call, _)| call.outcome == ToolOutcome::Worked);
    let files = worked.flat_map(|(call, action)| action.changed.iter().map(|path| (path, call.reference)));
    let files = files.filter(|(path, _)| seen.insert(paths::resolved(place.main.as_deref(), path)));
    listed(files.map(|(path, call)| format!("{} (#{call})", text::tail(path, tuning::ROW_BYTES))), tuning::MANY)
}

fn attachments(timeline: &Timeline<'_>) -> Option<String> {
    let line = |source: &Source<'_>| {
        let own = |item: &Item| match item {
            Item::Image(_) => Some("a picture".to_owned()),
            Item::Opaque(opaque) if opaque.extra_tokens > 0 => Some("a document".to_owned()),
            _ => None,
        };
        let what = match source.result() {
            Some(result) if result.images.is_empty() => return None,
            Some(_) => format!("from {}", cell(timeline.partner(source)?.headline())),
            None if source.is_request() => {
                format!("{} from the user", source.original.message.items().iter().find_map(own)?)
            }
            None => return None,
        };
        Some((source.reference, what))
    };
    let mut found: Vec<_> = timeline.folded().rev().filter_map(|(_, source)| line(source)).collect();
    found.dedup();
    // The older ones have only their references, so that a long series of screenshots takes little room.
    let named = found.into_iter().enumerate().map(|(newer, (reference, what))| match newer < tuning::MANY {
        true => format!("#{reference} {what}"),
        false => format!("#{reference}"),
    });
    listed(named, tuning::RECENT_STEPS)
}

/// At most this many items, and how many more there are.
fn listed(mut items: impl Iterator<Item = String>, most: usize) -> Option<String> {
    let mut shown: Vec<_> = items.by_ref().take(most).collect();
    let more = items.count();
    shown.extend((more > 0).then(|| format!("and {more} more")));
    (!shown.is_empty()).then(|| shown.join("; "))
}
