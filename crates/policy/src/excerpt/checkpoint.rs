//! Sharing a checkpoint's room among its parts, and putting them together.

use throughline_core::redact;

use super::{
    anchors::Anchors,
    board::Board,
    choose::{Chooser, Seen},
    digest::Digests,
    entries::Entries,
    state, words,
    worth::Worth,
};
use crate::{Section, frame, pins, tail::Outline};

/// What a checkpoint is asked to be.
pub(super) struct Order<'a> {
    /// How many messages it stands for.
    pub folded: usize,
    /// What the model will see beside it.
    pub beside: &'a str,
    /// Its first and last words.
    pub frame: [String; 2],
    /// A model's summary, and the most tokens that it may take.
    pub summary: Option<(&'a str, usize)>,
    /// The most tokens that it may take.
    pub room: usize,
    /// The most characters that it may take.
    pub max_chars: usize,
    /// What anchors may take of the room that pins, state and summary leave.
    pub anchor_share: f32,
    /// Whether only the user's words are excerpted.
    pub only_typed: bool,
}

const EXCERPTS: &str = "\n## Excerpts";
const ANCHORS: &str = "\n## Exact names not shown above, the working set first";
const MAX_ANCHOR_TOKENS: usize = 6_000;

/// The text and its sections. `None` if the frame alone is too large.
pub(super) fn write(outline: &Outline<'_>, order: &Order<'_>) -> Option<(String, Vec<Section>)> {
    let (brief, [opening, closing]) = (&outline.brief, &order.frame);
    let count = |text: &str| brief.counter.count(text);
    let mut room = order.room.checked_sub(count(opening) + count(closing) + count(EXCERPTS) + count(ANCHORS))?;
    let digests = brief.memo.map_or(&Digests::default(), |memo| &memo.digests).of(brief.history);
    let board = Board::new(outline, &digests, order.folded);
    let folder = state::folder(brief, &board);

    let pins = pins::section(brief.pins, room / 4 + room.min(400) / 2, brief.counter);
    room = room.saturating_sub(count(&pins));
    let summary = order.summary.map(|(text, most)| summary(text, most.min(room), &count)).unwrap_or_default();
    room = room.saturating_sub(count(&summary));
    // The folder is abbreviated only where the state has room to name it.
    let entries = Entries::new(&board, folder.as_deref().filter(|folder| count(folder) + 16 < room / 5));
    let state =
        frame::section("\n## State", state::lines(brief, &board, folder.as_deref(), &entries), room / 5, &count);
    room = room.saturating_sub(count(&state));

    let mut view = [order.beside, &pins, &state, &summary].join("\n");
    let focus = brief.focus.map(|focus| words::terms(throughline_core::text::head(focus, 1_000))).unwrap_or_default();
    let worth = Worth::new(&board, &focus, !summary.is_empty());
    let mut chooser = Chooser::new(&board, &entries, &worth, Seen::of(&view), brief.counter);
    let for_excerpts = room - ((room as f32 * order.anchor_share) as usize).min(MAX_ANCHOR_TOKENS);
    chooser.fill(if order.only_typed { for_excerpts } else { for_excerpts * 4 / 5 }, |id| worth.is_typed[id]);
    if !order.only_typed {
        chooser.fill(for_excerpts, |_| true);
    }
    let mut bundles = chooser.bundles;
    let excerpts_of = |bundles: &[(Vec<usize>, usize)]| {
        let mut text = String::new();
        entries.write(&mut text, bundles.iter().flat_map(|(pieces, _)| pieces).copied().collect());
        frame::titled(EXCERPTS, text)
    };
    let mut excerpts = excerpts_of(&bundles);
    let mut excerpt_tokens = count(&excerpts);
    view.push_str(&excerpts);
    let for_anchors = (room + count(EXCERPTS)).saturating_sub(excerpt_tokens).min(MAX_ANCHOR_TOKENS);
    let mut anchors = Anchors::rank(&board, &view, for_anchors, brief.counter);

    // Parts were counted apart, and the whole may count otherwise. What was chosen last goes first.
    loop {
        let names = frame::titled(ANCHORS, anchors.lines());
        let text = [opening, &pins, &state, &excerpts, &names, &summary, closing].map(String::as_str).concat();
        let tokens = count(&text);
        let extra_chars = text.chars().count().saturating_sub(order.max_chars);
        let excess = tokens.saturating_sub(order.room).max(extra_chars.div_ceil(6));
        if excess == 0 {
            let parts = [("pins", &pins), ("state", &state), ("anchors", &names), ("summary", &summary)];
            let mut sections = Vec::from(parts.map(|(name, text)| Section::new(name, count(text))));
            sections.insert(2, Section::new("excerpts", excerpt_tokens));
            let frame = tokens.saturating_sub(sections.iter().map(|section| section.tokens).sum());
            sections.push(Section::new("frame", frame));
            sections.retain(|section| section.tokens > 0);
            return Some((text, sections));
        }
        if names.is_empty() && excerpts.is_empty() {
            return None;
        }
        let mut excess = anchors.shed(excess);
        if excess > 0 {
            while excess > 0
                && let Some((_, tokens)) = bundles.pop()
            {
                excess = excess.saturating_sub(tokens);
            }
            excerpts = excerpts_of(&bundles);
            excerpt_tokens = count(&excerpts);
        }
    }
}

/// The summary's section, cut to its room by whole lines where it can be.
fn summary(text: &str, room: usize, count: &dyn Fn(&str) -> usize) -> String {
    let text = redact(text.trim());
    let mut kept = throughline_core::text::head(&text, room.saturating_mul(8));
    while !kept.is_empty() {
        let mut section = "\n## A model's summary of the same history, which may be wrong\n ".to_owned();
        frame::quote(&mut section, kept.trim_end());
        section.push_str(if kept.len() < text.len() { " …" } else { "" });
        let tokens = count(&section);
        if tokens <= room {
            return section;
        }
        kept = throughline_core::text::head(kept, kept.len() * room / tokens);
    }
    String::new()
}
