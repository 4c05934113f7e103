//! A session's last compaction, in words.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use throughline_core::{EntryKind, Original, Pairing, redact, text::counted};
use throughline_engine::{Inspection, SentRequest};

use crate::output;

const LARGEST_SHOWN: usize = 5;
const GLIMPSE_CHARS: usize = 70;

pub fn compactions(session: &Inspection) -> impl DoubleEndedIterator<Item = &SentRequest> {
    session.requests.iter().filter(|request| !request.sections.is_empty())
}

/// Such as `950`, `69K` or `1.2M`.
pub fn tokens(count: usize) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..999_500 => format!("{}K", (count + 500) / 1_000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn ago(time: SystemTime) -> String {
    let seconds = time.elapsed().unwrap_or_default().as_secs();
    let unit = [86_400, 3_600, 60].into_iter().find(|&unit| seconds >= unit).unwrap_or(1);
    format!("{} ago", humantime::format_duration(Duration::from_secs(seconds / unit * unit)))
}

/// The start of a text, redacted, for one line.
pub fn glimpse(text: &str) -> String {
    let words = redact(text).split_whitespace().take(GLIMPSE_CHARS).collect::<Vec<_>>().join(" ");
    match words.char_indices().nth(GLIMPSE_CHARS) {
        Some((end, _)) => output::one_line(&words[..end]) + "…",
        None => output::one_line(&words),
    }
}

pub fn of(session: &Inspection) -> String {
    let originals = &session.originals;
    let mut lines = vec![format!(
        "Session {}: {} archived, {} tokens; {}.",
        output::one_line(&session.session.key.id),
        counted(originals.len(), "message"),
        tokens(originals.iter().map(|original| original.tokens).sum()),
        counted(compactions(session).count(), "compaction"),
    )];
    if let Some(last) = compactions(session).next_back() {
        let when = ago(UNIX_EPOCH + Duration::from_secs(last.time));
        lines.push(format!(
            "The last was {when}, at {} tokens: {}.",
            tokens(last.decision.tokens),
            last.decision.reason
        ));
        lines.extend(kept(session, last));
        lines.extend(left_out(session, last));
    }
    lines.join("\n")
}

fn is_kept(session: &Inspection, original: &Original) -> bool {
    let mut messages = session.context.iter().map(|sent| &sent.entry).filter(|it| it.kind != EntryKind::Checkpoint);
    messages.any(|entry| (entry.first..=entry.last).contains(&original.reference))
}

fn kept(session: &Inspection, last: &SentRequest) -> Vec<String> {
    let whole = session.originals.iter().filter(|it| it.reference <= last.leaf && is_kept(session, it)).count();
    let mut lines = vec![format!("Kept: {} as they were", counted(whole, "message"))];
    for sent in session.context.iter().filter(|sent| sent.entry.kind == EntryKind::Checkpoint) {
        lines[0] += &format!(", and a checkpoint of {} tokens with", tokens(sent.tokens));
        let checkpoint = sent.entry.message.readable();
        lines.extend(checkpoint.lines().filter_map(|line| Some(format!("  {}", glimpse(line.strip_prefix("## ")?)))));
    }
    lines
}

fn left_out(session: &Inspection, last: &SentRequest) -> Vec<String> {
    let originals = &session.originals;
    let is_left_out = |&at: &usize| originals[at].reference <= last.leaf && !is_kept(session, &originals[at]);
    let mut left: Vec<usize> = (0..originals.len()).filter(is_left_out).collect();
    left.sort_by_key(|&at| std::cmp::Reverse(originals[at].tokens));

    let exchanges = Pairing::of(originals).exchanges;
    let mut lines =
        vec![format!("Left out, but for the checkpoint's quotes: {}. The largest:", counted(left.len(), "message"))];
    for &at in left.iter().take(LARGEST_SHOWN) {
        // A result is known best by its call.
        let answered = exchanges.iter().find(|exchange| exchange.result.is_some_and(|result| result.message == at));
        let call = answered.and_then(|exchange| originals[exchange.call.message].message.calls().next());
        let words = match call {
            Some(call) => format!("result of {} {}", call.name, call.arguments),
            None => originals[at].message.readable(),
        };
        lines.push(format!("  #{} ({}) {}", originals[at].reference, tokens(originals[at].tokens), glimpse(&words)));
    }
    lines
}
