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

/// What tools returned longer ago than this many steps is not looked at.
const RESULT_HORIZON: usize = 400;
const KINDS: [(NameKind, &str); 4] =
    [(NameKind::Path, "Paths"), (NameKind::Symbol, "Symbols"), (NameKind::Id, "Ids"), (NameKind::Link, "Links")];
const KIND_TOKENS: usize = 3;

/// Names in the order of their worth for each token.
pub(super) struct Anchors<'a> {
    ranked: Vec<(&'a str, NameKind, usize)>,
}

impl<'a> Anchors<'a> {
    /// The best names that `view` does not hold, up to `room` tokens.
    pub fn rank(board: &Board<'a>, view: &str, room: usize, counter: &dyn TokenCounter) -> Self {
        let mut heat: FxHashMap<u64, (f32, &str, NameKind)> = FxHashMap::default();
        for source in
            board.sources.iter().filter(|source| source.origin() != Origin::Tool || source.age < RESULT_HORIZON)
        {
            let weight = weight(source);
            for (hash, name, kind) in source.passage.names.iter() {
                let is_listed = matches!(source.origin(), Origin::Tool | Origin::Injected);
                let by_kind = match kind {
                    NameKind::Path if is_listed => k!(A_LPATH, 1.0),
                    NameKind::Path => k!(A_PATH, 2.0),
                    NameKind::Symbol => 1.0,
                    _ if is_listed => k!(A_LID, 0.5),
                    _ => k!(A_ID, 1.5),
                };
                heat.entry(hash).or_insert((0.0, name, kind)).0 += weight * by_kind;
            }
        }
        let by_density = |a: &(f32, &str, NameKind, usize), b: &(f32, &str, NameKind, usize)| {
            let density = |one: &(f32, &str, NameKind, usize)| one.0 / (one.3 as f32).powf(k!(A_COST, 1.0));
            density(b).total_cmp(&density(a)).then(a.1.cmp(b.1))
        };
        let shown: FxHashSet<_> = names::find(view).map(|(name, _)| name).collect();
        let unseen = heat.into_values().filter(|(heat, name, _)| *heat > 0.0 && !shown.contains(name));
        let mut best: Vec<_> = unseen.map(|(heat, name, kind)| (heat, name, kind, name.len() / 5 + 1)).collect();
        if best.len() > room / 2 {
            best.select_nth_unstable_by(room / 2, by_density);
            best.truncate(room / 2);
        }
        best.iter_mut().for_each(|(_, name, _, tokens)| *tokens = counter.count(&format!(" {name}")));
        best.sort_unstable_by(by_density);

        // A name that is a part of a longer one in view needs no place of its own.
        let mut known = shown.into_iter().collect::<Vec<_>>().join(" ");
        let (mut ranked, mut used) = (Vec::<(&str, NameKind, usize)>::new(), KINDS.len() * KIND_TOKENS);
        for (_, name, kind, tokens) in best {
            if used + tokens > room || memmem::find(known.as_bytes(), name.as_bytes()).is_some() {
                continue;
            }
            if name.len() > 12 {
                let parts = ranked.extract_if(.., |(part, ..)| part.len() < name.len() && name.contains(*part));
                used -= parts.map(|(.., tokens)| tokens).sum::<usize>();
            }
            known.extend([" ", name]);
            ranked.push((name, kind, tokens));
            used += tokens;
        }
        Self { ranked }
    }

    /// Drops the least of them, for at least this many tokens, and gives how many are still to be found.
    pub fn shed(&mut self, mut tokens: usize) -> usize {
        while tokens > 0
            && let Some((.., dropped)) = self.ranked.pop()
        {
            tokens = tokens.saturating_sub(dropped.max(1));
        }
        tokens
    }

    /// A line for each kind of name.
    pub fn lines(&self) -> String {
        let mut out = String::new();
        for (kind, title) in KINDS {
            let names: Vec<_> = self.ranked.iter().filter(|anchor| anchor.1 == kind).map(|anchor| anchor.0).collect();
            if !names.is_empty() {
                frame::field(&mut out, title, &names.join(" "));
            }
        }
        out
    }
}

/// What one mention adds. Recent use counts most, and the agent's own use more than a listing.
fn weight(source: &Source<'_>) -> f32 {
    let by_origin = match (source.origin(), source.purpose) {
        (_, Some(Purpose::Recall)) => 0.0,
        (Origin::Call, Some(Purpose::Write)) => k!(A_WRITE, 1.0),
        (Origin::Call, _) => 1.0,
        (Origin::User, _) => k!(A_USER, 1.0),
        (Origin::Assistant, _) => k!(A_SAID, 0.7),
        (Origin::Tool, Some(Purpose::Look)) => k!(A_LOOK, 0.5),
        (Origin::Tool, _) => k!(A_RESULT, 0.25),
        _ => 0.1,
    };
    let crowding = (1.0 + source.passage.names.len() as f32 / 10.0).powf(k!(A_CROWD, 0.3));
    by_origin / crowding / (1.0 + source.age as f32 / k!(A_HALF, 10.0)).powf(k!(A_DECAY, 1.0))
}
