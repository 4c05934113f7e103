//! The jobs and subagents that were started and not seen to end.

use throughline_core::{Origin, ToolResult, redact, text};
use throughline_hosts::wordings;

use super::listed;
use crate::{
    excerpt::{
        timeline::{Source, Timeline},
        tuning,
    },
    outcome,
};

struct Job<'a> {
    id: &'a str,
    call: &'a Source<'a>,
}

pub(super) fn running(timeline: &Timeline<'_>) -> Option<String> {
    let mut jobs = Vec::<Job<'_>>::new();
    let tells_of_end = |notice: &str| wordings::all(|it| it.job_ends).any(|mark| notice.contains(mark));
    for source in timeline.sources.iter().filter(|source| !source.is_old()) {
        if source.origin() == Origin::Injected && !jobs.is_empty() {
            let notices = source.original.message.texts().map(|(text, _)| text::head(text, tuning::SHORT_BYTES));
            notices.filter(|notice| tells_of_end(notice)).for_each(|notice| jobs.retain(|job| !names(notice, job.id)));
        }
        let Some((call, result)) = source.call().zip(timeline.partner(source).and_then(Source::result)) else {
            continue;
        };
        let is_poll = wordings::names(&call.name, |it| it.polling_tools);
        if wordings::names(&call.name, |it| it.stopping_tools) || (is_poll && tells_of_end(notice(result))) {
            // An answer that names some jobs is about those alone.
            let names_some =
                is_poll && jobs.iter().any(|job| names(notice(result), job.id) && job.id.len() > tuning::MANY);
            jobs.retain(|job| !names(if names_some { notice(result) } else { &call.arguments }, job.id));
        } else if !is_poll {
            jobs.extend(started(result).map(|id| Job { id, call: source }));
        }
    }
    // A host that numbers its jobs names every command that outlasts a short wait, and the agent leaves most of those behind.
    jobs.retain(|job| job.call.age < tuning::RECENT_STEPS || job.id.parse::<u64>().is_err());
    let line = |job: &Job<'_>| format!("id {} (#{} {})", redact(job.id), job.call.reference, job.call.headline());
    listed(jobs.iter().rev().map(line), tuning::MANY)
}

/// Whether a call had not ended when its result came.
pub(crate) fn goes_on(result: &ToolResult) -> bool {
    result.is_running || started(result).is_some()
}

/// What the host says over a result's output, or else its start.
fn notice(result: &ToolResult) -> &str {
    let header = &result.text[..result.text.len() - outcome::output_of(&result.text).len()];
    if header.is_empty() { text::head(&result.text, tuning::SHORT_BYTES) } else { header }
}

/// The id of the job that a result tells of.
fn started(result: &ToolResult) -> Option<&str> {
    let notice = notice(result);
    let mut starts = wordings::all(|it| it.job_starts).filter(|(start, _)| notice.starts_with(start));
    ids(starts.find_map(|(_, mark)| notice.split_once(mark))?.1).next()
}

fn names(text: &str, id: &str) -> bool {
    ids(text).any(|word| word == id)
}

fn ids(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_')).filter(|word| !word.is_empty())
}
