//! The exact names that the agent is most likely to need again and cannot see.

use indexmap::IndexMap;
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::Origin;

use super::{
    Context,
    room::{fitted, part_of},
};
use crate::{
    Brief,
    excerpt::{
        read::{
            action::Purpose,
            names::{self, Name, NameKind},
        },
        timeline::{Source, Timeline},
        tuning,
    },
    kit::frame,
};

const TITLE: &str = "\n## Exact names not shown elsewhere";

struct Anchor<'a> {
    name: Name<'a>,
    /// Whether the agent or the user has named it, and not only a tool.
    is_used: bool,
    /// Whether one of the latest records has it.
    is_in_record: bool,
    score: f32,
    tokens: usize,
}

/// The room that is kept for anchors. The user's own patterns get more, and so do the ids of records in use.
pub(super) fn room(context: &Context<'_>, left: usize) -> usize {
    let timeline = context.timeline;
    let mut firsts = timeline.folded().filter_map(|(_, source)| source.passage.names.iter().next());
    if firsts.any(|name| name.kind == NameKind::Users) {
        return part_of(left, tuning::LARGE_ANCHORS_SHARE);
    }
    let names =
        timeline.sources.iter().filter(|source| is_latest_record(source)).flat_map(|it| it.passage.names.iter());
    // No token is shorter than a byte.
    let for_records = names.map(|name| name.text.len()).sum::<usize>().min(tuning::RECORD_IDS_TOKENS);
    part_of(left, tuning::LARGE_ANCHORS_SHARE).min(for_records)
}

fn is_latest_record(source: &Source<'_>) -> bool {
    source.age < tuning::RECORD_STEPS && source.purpose() == Some(Purpose::Other) && source.passage.pieces.has_records()
}

/// The names that say what they name. An id needs a subject, and must be of a kind that calls take, or one of few.
pub(super) fn section(context: &Context<'_>, view: &str, room: usize) -> String {
    let anchors: Vec<_> = scored(context.timeline).collect();
    let passed: FxHashSet<_> =
        anchors.iter().filter(|anchor| anchor.is_used).map(|anchor| anchor.name.subject).collect();
    let mut alike = FxHashMap::<&str, usize>::default();
    anchors.iter().for_each(|anchor| *alike.entry(anchor.name.subject).or_default() += 1);
    let speaks = |&Anchor { name, is_used, is_in_record, .. }: &Anchor<'_>| match name.kind {
        NameKind::Users | NameKind::Path => true,
        NameKind::Symbol | NameKind::Words => is_used || !name.text.contains(|letter: char| letter.is_ascii_digit()),
        NameKind::Link => is_used,
        NameKind::Id | NameKind::Code if name.subject.is_empty() => false,
        NameKind::Id | NameKind::Code => {
            is_used || (is_in_record && (passed.contains(name.subject) || alike[name.subject] <= tuning::FEW_IDS))
        }
    };
    write(context.brief, anchors.into_iter().filter(speaks), view, room)
}

/// Names of every kind.
pub(super) fn index<'a>(brief: &Brief<'_>, timeline: &Timeline<'a>, view: &str, room: usize) -> String {
    let bare = |anchor: Anchor<'a>| Anchor { name: Name { subject: "", ..anchor.name }, ..anchor };
    write(brief, scored(timeline).map(bare), view, room)
}

fn write<'a>(brief: &Brief<'_>, anchors: impl Iterator<Item = Anchor<'a>>, view: &str, room: usize) -> String {
    let shown: FxHashSet<_> = names::find(view).map(|name| name.text).chain(brief.cues.anchors_in(view)).collect();
    let mut anchors: Vec<_> =
        anchors.filter(|anchor| anchor.score > 0.0 && !shown.contains(anchor.name.text)).collect();
    let rank = |anchor: &Anchor<'_>| {
        (anchor.name.kind == NameKind::Users, (anchor.score / (anchor.tokens as f32 + 1.0)).to_bits())
    };
    anchors.sort_unstable_by(|a, b| rank(b).cmp(&rank(a)).then(a.name.text.cmp(b.name.text)));

    // A name that is a part of a longer one in view needs no place of its own.
    let mut known = shown.into_iter().collect::<Vec<_>>().join(" ");
    let mut chosen = Vec::<Anchor<'_>>::new();
    let mut left = room;
    for anchor in anchors.into_iter().take(room / 2) {
        if anchor.name.kind != NameKind::Users && memmem::find(known.as_bytes(), anchor.name.text.as_bytes()).is_some()
        {
            continue;
        }
        let tokens = brief.counter.count(&format!(" {}", anchor.name.text));
        if tokens <= left {
            let parts = chosen.extract_if(.., |part| {
                part.name.kind == anchor.name.kind && anchor.name.text.ends_with(part.name.text)
            });
            left = left + parts.map(|part| part.tokens).sum::<usize>() - tokens;
            known.extend([" ", anchor.name.text]);
            chosen.push(Anchor { tokens, ..anchor });
        }
    }
    fitted(&mut chosen, room, brief.counter, |anchor| anchor.tokens, lines)
}

/// A line for each kind of name. Ids stand under their subjects.
fn lines(anchors: &[Anchor<'_>]) -> String {
    let mut kinds = IndexMap::<&str, IndexMap<&str, Vec<&str>>>::new();
    for Anchor { name, .. } in anchors {
        let title = match name.kind {
            NameKind::Users => "Keys",
            NameKind::Path => "Paths",
            NameKind::Symbol | NameKind::Words => "Names in code",
            NameKind::Id | NameKind::Code => "Values",
            NameKind::Link => "Links",
        };
        kinds.entry(title).or_default().entry(name.subject).or_default().push(name.text);
    }
    let mut lines = String::new();
    for (title, subjects) in kinds {
        // What the user's patterns find may hold spaces.
        let separator = if title == "Keys" { ", " } else { " " };
        let group = |(subject, names): (&&str, &Vec<&str>)| {
            format!("{subject} {}", names.join(separator)).trim_start().to_owned()
        };
        frame::field(&mut lines, title, &subjects.iter().map(group).collect::<Vec<_>>().join("; "));
    }
    frame::titled(TITLE, lines)
}

/// Every name, with the sum of what its mentions add, in no order.
fn scored<'a>(timeline: &Timeline<'a>) -> impl Iterator<Item = Anchor<'a>> {
    let mut anchors: FxHashMap<&str, Anchor<'a>> = FxHashMap::default();
    for source in &timeline.sources {
        let is_used = !matches!(source.origin(), Origin::Tool | Origin::Injected);
        let weight = weight(source);
        // What the user's patterns found comes first in each list, and never fades.
        for name in source.passage.names.iter().take_while(|name| !source.is_old() || name.kind == NameKind::Users) {
            let guessed_tokens = name.text.len() / 5 + 1;
            let new = Anchor { name, is_used, is_in_record: false, score: 0.0, tokens: guessed_tokens };
            let anchor = anchors.entry(name.text).or_insert(new);
            anchor.score += weight;
            anchor.is_used |= is_used;
            anchor.is_in_record |= is_latest_record(source);
            // The key of an argument says best what it is.
            if !name.subject.is_empty() && (source.origin() == Origin::Call || anchor.name.subject.is_empty()) {
                anchor.name.subject = name.subject;
            }
        }
    }
    anchors.into_values()
}

/// What one mention adds. Recent use counts most, and the agent's own use more than a listing.
fn weight(source: &Source<'_>) -> f32 {
    let by_origin = match (source.origin(), source.purpose()) {
        (_, Some(Purpose::Repeat)) => 0.0,
        (Origin::Tool | Origin::Injected, _) => tuning::LISTED_NAME,
        _ => 1.0,
    };
    let crowding = (1.0 + source.passage.names.len() as f32 / tuning::MANY as f32).sqrt().sqrt();
    by_origin / crowding / (1.0 + source.age as f32 / tuning::LATEST_STEPS as f32)
}
