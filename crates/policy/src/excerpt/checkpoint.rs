//! Sharing a checkpoint's room among its parts, and putting them together.

use throughline_core::{Origin, internal::text};

use super::{
    anchors,
    board::Board,
    choose::Chooser,
    digest::Digests,
    entries::Entries,
    room::Room,
    seen::Seen,
    state,
    words::{self, Traits},
    worth,
};
use crate::{Section, frame, pins, summary::section, tail::Outline};

/// What a checkpoint is asked to be.
pub(super) struct Order<'a> {
    /// How many messages it stands for.
    pub folded: usize,
    /// What the model will see beside it.
    pub beside: &'a str,
    /// Its first and last words.
    pub frame: [&'a str; 2],
    /// A model's summary, and the most tokens that it may take.
    pub summary: Option<(&'a str, usize)>,
    /// The most tokens that it may take.
    pub room: usize,
    /// The most characters that it may take.
    pub max_chars: usize,
    /// What pins may take of the room that the frame leaves, within their share of the budget.
    pub pin_percent: usize,
    /// What anchors may take of the room that pins, state and summary leave.
    pub anchor_percent: usize,
    /// Whether only the user's rules and statements are excerpted.
    pub only_typed: bool,
}

const EXCERPTS: &str = "\n## Excerpts";
/// Sections are counted apart. Where two meet, the whole may count a token more.
const SEAM_TOKENS: usize = 8;
/// The most that the user's words take of the excerpts' room, before they compete with the rest.
const TYPED_PERCENT: usize = 80;
const MAX_FOCUS_BYTES: usize = 1_000;
const MAX_ANCHOR_TOKENS: usize = 6_000;

/// The text and its sections. `None` if the frame alone is too large.
pub(super) fn write(outline: &Outline<'_>, order: &Order<'_>) -> Option<(String, Vec<Section>)> {
    let (brief, [opening, closing]) = (&outline.brief, order.frame);
    let count = |text: &str| brief.counter.count(text);
    let frame_tokens = count(opening) + count(closing);
    let mut room = order.room.checked_sub(frame_tokens + SEAM_TOKENS)?;
    let digests = brief.memo.map_or(&Digests::default(), |memo| &memo.digests).of(brief.history);
    let board = Board::new(outline, &digests, order.folded);
    let folder = state::folder(brief, &board);

    let pins = pins::section(brief.pins, pins::share(brief.budget).min(room * order.pin_percent / 100), brief.counter);
    room = room.saturating_sub(count(&pins));
    let summary = order.summary.map(|(text, most)| section::write(text, most.min(room), &count)).unwrap_or_default();
    room = room.saturating_sub(count(&summary));
    // The folder is abbreviated only where the state has room to name it.
    let entries = Entries::new(&board, folder.as_deref().filter(|folder| count(folder) + 16 < room / 5));
    let state =
        frame::section("\n## State", state::lines(brief, &board, folder.as_deref(), &entries), room / 5, &count);
    room = room.saturating_sub(count(&state));

    let mut view = [order.beside, &pins, &state, &summary].join("\n");
    let focus = brief.focus.map(|focus| words::terms(text::head(focus, MAX_FOCUS_BYTES))).unwrap_or_default();
    let mut worth = worth::of_pieces(&board, &focus, !summary.is_empty());
    // The newest request follows as a message. Its first line is enough to show its place in time.
    let request = outline.request.filter(|_| !order.only_typed).map(|index| brief.history[index].reference);
    for source in board.sources[..board.folded]
        .iter()
        .filter(|source| Some(source.reference) == request && source.origin() == Origin::User)
    {
        worth[source.ids.clone()].iter_mut().skip(1).for_each(|worth| *worth = 0.0);
    }
    let mut chooser = Chooser::new(&board, &entries, &worth, Seen::of(&view), brief.counter);
    let for_excerpts = room - (room * order.anchor_percent / 100).min(MAX_ANCHOR_TOKENS);
    let is_typed = |id| board.piece(id).traits.has(Traits::TYPED);
    if order.only_typed {
        let has = |id, traits| board.piece(id).traits.has(traits);
        let is_fact = |id| !has(id, Traits::QUESTION) && !board.source(id).passage.pieces.is_terse();
        chooser.fill(for_excerpts, |id| is_typed(id) && (has(id, Traits::RULE | Traits::VALUE) || is_fact(id)));
    } else {
        chooser.fill(for_excerpts * TYPED_PERCENT / 100, is_typed);
        chooser.fill(for_excerpts, |_| true);
    }
    let fixed = [opening, &pins, &state, &summary, closing].map(|text: &str| text.chars().count());
    let mut left = Room { tokens: room, chars: order.max_chars.checked_sub(fixed.iter().sum())? };
    let mut bundles = chooser.bundles;
    let (excerpts, excerpt_tokens) = left.fit(
        &mut bundles,
        |bundle| bundle.tokens,
        &count,
        |bundles| {
            let mut lines = String::new();
            entries.write(&mut lines, bundles.iter().flat_map(|bundle| &bundle.pieces).copied().collect());
            frame::titled(EXCERPTS, lines)
        },
    );
    view.push_str(&excerpts);
    let mut ranked = anchors::rank(&board, &view, left.tokens.min(MAX_ANCHOR_TOKENS), brief.counter);
    let (names, name_tokens) = left.fit(&mut ranked, |anchor| anchor.tokens, &count, anchors::section);

    let sizes = [
        ("pins", count(&pins)),
        ("state", count(&state)),
        ("excerpts", excerpt_tokens),
        ("anchors", name_tokens),
        ("summary", count(&summary)),
        ("frame", frame_tokens),
    ];
    let sections = sizes.into_iter().filter(|(_, tokens)| *tokens > 0).map(|(name, tokens)| Section::new(name, tokens));
    Some(([opening, &pins, &state, &excerpts, &names, &summary, closing].concat(), sections.collect()))
}

/// The anchor index alone, for another policy's checkpoint: names that `view` does not hold, in `room` tokens.
pub(crate) fn anchor_section(outline: &Outline<'_>, folded: usize, view: &str, room: usize) -> String {
    let brief = &outline.brief;
    let digests = brief.memo.map_or(&Digests::default(), |memo| &memo.digests).of(brief.history);
    let mut ranked = anchors::rank(&Board::new(outline, &digests, folded), view, room, brief.counter);
    let count = |text: &str| brief.counter.count(text);
    Room { tokens: room, chars: usize::MAX }.fit(&mut ranked, |anchor| anchor.tokens, &count, anchors::section).0
}
