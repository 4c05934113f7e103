//! The anchor index: the exact names that the agent is most likely to need again and cannot see.

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::Origin;

use crate::{
    Brief,
    excerpt::{
        candidates::{Candidates, Source},
        read::{
            action::Purpose,
            names::{self, NameKind},
        },
        score::WEIGHTS,
    },
    kit::frame,
};

/// From longer ago than this many steps, only what the agent or the user named among few others counts.
const HORIZON: usize = 400;
const LATEST_RESULTS: usize = 30;
const FEW_NAMES: usize = 20;
const KINDS: [(NameKind, &str); 4] =
    [(NameKind::Path, "Paths"), (NameKind::Symbol, "Names"), (NameKind::Id, "Ids"), (NameKind::Link, "Links")];
const PICTURES: [&str; 6] = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg"];
const KIND_TOKENS: usize = 3;
const USERS_TITLE: &str = "Keys";
/// What the user's patterns find comes first, up to this part of the room.
const USERS_PERCENT: usize = 67;

const TITLE: &str = "\n## Exact names not shown above, the working set first";

pub(crate) struct Anchor<'a> {
    name: &'a str,
    kind: NameKind,
    score: f32,
    pub tokens: usize,
}

impl Anchor<'_> {
    /// Whether a shorter name can be read off this one: the end of a path, or either end of a chain such as `this.cart`.
    fn spells_out(&self, part: &str) -> bool {
        let is_path = self.kind == NameKind::Path;
        self.name.strip_suffix(part).is_some_and(|start| is_path || start.ends_with('.'))
            || self.name.strip_prefix(part).is_some_and(|end| !is_path && end.starts_with('.'))
    }
}

/// Whether the user's patterns found anything, so that anchors deserve more room.
pub(crate) fn has_users(candidates: &Candidates<'_>, brief: &Brief<'_>) -> bool {
    let mut names = candidates.sources[..candidates.folded].iter().flat_map(|source| source.passage.names.iter());
    brief.cues != crate::Cues::none() && names.any(|(_, _, kind)| kind == NameKind::Users)
}

/// Whether the latest results are mostly records, whose ids the next calls will need.
pub(crate) fn works_on_records(candidates: &Candidates<'_>) -> bool {
    let results =
        || candidates.sources.iter().rev().filter(|source| source.origin() == Origin::Tool).take(LATEST_RESULTS);
    results().filter(|result| result.passage.pieces.has_records()).count() * 3 > results().count()
}

/// The best names that `view` does not hold, up to `room` tokens, best first.
pub(crate) fn rank<'a>(candidates: &Candidates<'a>, view: &str, room: usize, brief: &Brief<'_>) -> Vec<Anchor<'a>> {
    let counter = brief.counter;
    let shown: FxHashSet<_> = names::find(view).map(|(name, _)| name).chain(brief.cues.anchors_in(view)).collect();
    let wanted = scored(candidates).filter(|anchor| anchor.score > 0.0 && !shown.contains(anchor.name));
    let (users, others): (Vec<_>, Vec<_>) = wanted.partition(|anchor| anchor.kind == NameKind::Users);

    let mut ranked = Vec::<Anchor<'_>>::new();
    let mut used = counter.count(TITLE) + KINDS.len() * KIND_TOKENS;
    for mut anchor in densest(users, room / 2, brief) {
        // A comma parts them, since they may hold spaces.
        anchor.tokens += 1;
        if used + anchor.tokens <= room * USERS_PERCENT / 100 {
            used += anchor.tokens;
            ranked.push(anchor);
        }
    }

    // A name that is a part of a longer one in view needs no place of its own.
    let mut known = shown.into_iter().collect::<Vec<_>>().join(" ");
    for anchor in densest(others, room / 2, brief) {
        if used + anchor.tokens > room || memmem::find(known.as_bytes(), anchor.name.as_bytes()).is_some() {
            continue;
        }
        if anchor.kind == NameKind::Path || anchor.name.contains('.') {
            let parts = ranked.extract_if(.., |part| anchor.spells_out(part.name));
            used -= parts.map(|part| part.tokens).sum::<usize>();
        }
        known.extend([" ", anchor.name]);
        used += anchor.tokens;
        ranked.push(anchor);
    }
    ranked
}

/// The `most` names with the highest score for each token, counted, best first.
fn densest<'a>(mut anchors: Vec<Anchor<'a>>, most: usize, brief: &Brief<'_>) -> Vec<Anchor<'a>> {
    let density = |anchor: &Anchor<'_>| anchor.score / (anchor.tokens as f32 + 1.0);
    let by_density = |a: &Anchor<'_>, b: &Anchor<'_>| density(b).total_cmp(&density(a)).then(a.name.cmp(b.name));
    if anchors.len() > most {
        anchors.select_nth_unstable_by(most, by_density);
        anchors.truncate(most);
    }
    for anchor in &mut anchors {
        anchor.tokens = brief.counter.count(&format!(" {}", anchor.name));
    }
    anchors.sort_unstable_by(by_density);
    anchors
}

/// A line for each kind of name.
pub(crate) fn section(anchors: &[Anchor<'_>]) -> String {
    let mut lines = String::new();
    for (kind, title) in [(NameKind::Users, USERS_TITLE)].into_iter().chain(KINDS) {
        let names: Vec<_> = anchors.iter().filter(|anchor| anchor.kind == kind).map(|anchor| anchor.name).collect();
        if !names.is_empty() {
            frame::field(&mut lines, title, &names.join(if kind == NameKind::Users { ", " } else { " " }));
        }
    }
    frame::titled(TITLE, lines)
}

/// Every name, with the sum of what its mentions add, in no order.
fn scored<'a>(candidates: &Candidates<'a>) -> impl Iterator<Item = Anchor<'a>> {
    let weights = &WEIGHTS.mention;
    let mut anchors: FxHashMap<u64, Anchor<'a>> = FxHashMap::default();
    for source in &candidates.sources {
        let is_listed = matches!(source.origin(), Origin::Tool | Origin::Injected);
        let is_faded = source.age > HORIZON && (is_listed || source.passage.names.len() > FEW_NAMES);
        let weight = weight(source);
        // What the user's patterns found comes first in each list, and never fades.
        let names = source.passage.names.iter().take_while(|(_, _, kind)| !is_faded || *kind == NameKind::Users);
        for (hash, name, kind) in names {
            let (by_kind, kind) = match kind {
                NameKind::Words => (weights.plain_words, NameKind::Symbol),
                NameKind::Code => (weights.code, NameKind::Id),
                NameKind::Path if !is_listed => (weights.used_path, kind),
                NameKind::Link if is_listed && PICTURES.iter().any(|ending| name.ends_with(ending)) => (0.0, kind),
                NameKind::Id | NameKind::Link if is_listed => (weights.listed_id, kind),
                NameKind::Id | NameKind::Link => (weights.used_id, kind),
                _ => (1.0, kind),
            };
            let guessed_tokens = name.len() / 5 + 1;
            let anchor = anchors.entry(hash).or_insert(Anchor { name, kind, score: 0.0, tokens: guessed_tokens });
            anchor.score += weight * by_kind;
        }
    }
    anchors.into_values()
}

/// What one mention adds.
fn weight(source: &Source<'_>) -> f32 {
    let weights = &WEIGHTS.mention;
    let by_origin = match (source.origin(), source.purpose) {
        (_, Some(Purpose::Recall)) => 0.0,
        (Origin::Call | Origin::User, _) => weights.by_user_or_call,
        (Origin::Assistant, _) => weights.by_assistant,
        (Origin::Tool, _) if source.passage.pieces.has_records() => weights.in_record,
        (Origin::Tool, Some(Purpose::Look)) => weights.in_file,
        (Origin::Tool, _) => weights.in_result,
        _ => weights.injected,
    };
    let crowding = (1.0 + source.passage.names.len() as f32 / weights.crowd).sqrt().sqrt();
    by_origin / crowding / (1.0 + source.age as f32 / weights.recency_steps)
}
