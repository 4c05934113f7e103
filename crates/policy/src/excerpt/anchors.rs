//! The anchor index: the exact names that the agent is most likely to need again and cannot see.

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, TokenCounter};

use super::{
    action::Purpose,
    board::{Board, Source},
    names::{self, NameKind},
};
use crate::frame;

/// From longer ago than this many steps, only what the agent or the user named among few others counts.
const HORIZON: usize = 400;
const FEW_NAMES: usize = 20;
const KINDS: [(NameKind, &str); 4] =
    [(NameKind::Path, "Paths"), (NameKind::Symbol, "Names"), (NameKind::Id, "Ids"), (NameKind::Link, "Links")];
const KIND_TOKENS: usize = 3;

const TITLE: &str = "\n## Exact names not shown above, the working set first";

pub(super) struct Anchor<'a> {
    name: &'a str,
    kind: NameKind,
    heat: f32,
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

/// The best names that `view` does not hold, up to `room` tokens, best first.
pub(super) fn rank<'a>(board: &Board<'a>, view: &str, room: usize, counter: &dyn TokenCounter) -> Vec<Anchor<'a>> {
    let by_density = |a: &Anchor<'_>, b: &Anchor<'_>| {
        let density = |anchor: &Anchor<'_>| anchor.heat / (anchor.tokens as f32 + 1.0);
        density(b).total_cmp(&density(a)).then(a.name.cmp(b.name))
    };
    let shown: FxHashSet<_> = names::find(view).map(|(name, _)| name).collect();
    let mut best: Vec<_> = heat(board).filter(|anchor| anchor.heat > 0.0 && !shown.contains(anchor.name)).collect();
    if best.len() > room / 2 {
        best.select_nth_unstable_by(room / 2, by_density);
        best.truncate(room / 2);
    }
    best.iter_mut().for_each(|anchor| anchor.tokens = counter.count(&format!(" {}", anchor.name)));
    best.sort_unstable_by(by_density);

    // A name that is a part of a longer one in view needs no place of its own.
    let mut known = shown.into_iter().collect::<Vec<_>>().join(" ");
    let (mut ranked, mut used) = (Vec::<Anchor<'_>>::new(), counter.count(TITLE) + KINDS.len() * KIND_TOKENS);
    for anchor in best {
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

/// A line for each kind of name.
pub(super) fn section(anchors: &[Anchor<'_>]) -> String {
    let mut lines = String::new();
    for (kind, title) in KINDS {
        let names: Vec<_> = anchors.iter().filter(|anchor| anchor.kind == kind).map(|anchor| anchor.name).collect();
        if !names.is_empty() {
            frame::field(&mut lines, title, &names.join(" "));
        }
    }
    frame::titled(TITLE, lines)
}

/// Every name, with the sum of what its mentions add, in no order.
fn heat<'a>(board: &Board<'a>) -> impl Iterator<Item = Anchor<'a>> {
    let mut anchors: FxHashMap<u64, Anchor<'a>> = FxHashMap::default();
    for source in &board.sources {
        let is_listed = matches!(source.origin(), Origin::Tool | Origin::Injected);
        if source.age > HORIZON && (is_listed || source.passage.names.len() > FEW_NAMES) {
            continue;
        }
        let weight = weight(source);
        for (hash, name, kind) in source.passage.names.iter() {
            let (by_kind, kind) = match kind {
                NameKind::Words => (0.3, NameKind::Symbol),
                NameKind::Path if !is_listed => (2.5, kind),
                NameKind::Id | NameKind::Link => (if is_listed { 0.5 } else { 2.0 }, kind),
                _ => (1.0, kind),
            };
            anchors.entry(hash).or_insert(Anchor { name, kind, heat: 0.0, tokens: name.len() / 5 + 1 }).heat +=
                weight * by_kind;
        }
    }
    anchors.into_values()
}

/// What one mention adds. Recent use counts most, and the agent's own use more than a listing.
fn weight(source: &Source<'_>) -> f32 {
    let by_origin = match (source.origin(), source.purpose) {
        (_, Some(Purpose::Recall)) => 0.0,
        (Origin::Call | Origin::User, _) => 1.0,
        (Origin::Assistant, _) => 0.7,
        (Origin::Tool, Some(Purpose::Look)) => 0.5,
        (Origin::Tool, _) => 0.25,
        _ => 0.1,
    };
    let crowding = (1.0 + source.passage.names.len() as f32 / 10.0).sqrt().sqrt();
    by_origin / crowding / (1.0 + source.age as f32 / 10.0)
}
