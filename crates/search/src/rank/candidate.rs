//! The second stage: the best passages are read, scored again, and chosen so that each adds something.

use throughline_core::{Hit, Query};

use super::{
    certainty::Certainty,
    scan::{Passages, Scored},
    seen::{Seen, Shingles},
    terms::{Matcher, Term},
    window::{self, SLACK},
};
use crate::{
    schema::{Source, Stored},
    snapshot::Texts,
};

/// The bytes shown of the first hit. Later hits narrow towards `NARROWEST`, so that more of them fit.
const WIDEST: usize = 460;
const NARROWEST: usize = 320;
const NARROWING: usize = 45;

/// What terms in the query's order add, and the factor for the whole query word for word.
const IN_ORDER: f32 = 0.3;
const VERBATIM: f32 = 2.0;
/// What a passage loses when all of it is in view, and when all of it is in better hits.
const SEEN_LOSS: f32 = 0.6;
const REPEAT_LOSS: f32 = 0.8;
/// From this share of its words on, a passage counts as in view.
const MOSTLY: f32 = 0.8;
/// A hit with less than this share of the best score is not worth its tokens.
const WEAKEST: f32 = 0.2;

/// A question among this many first hits is followed by its answer.
const ANSWERED_HITS: usize = 5;

/// What is left of the score of a passage of which this share is in view.
pub(super) fn unseen(share: f32) -> f32 {
    1.0 - SEEN_LOSS * share * share
}

/// A hit, with the text around it and its window still open.
pub(super) struct Candidate {
    hit: Hit,
    shingles: Shingles,
    /// For a question of the user's, what the model answered.
    answer: Option<Hit>,
}

/// Reads passages for one query.
pub(super) struct Reader<'a> {
    terms: &'a [Term],
    matcher: Matcher<'a>,
    /// The whole query in lower case, if it has several terms.
    phrase: Option<String>,
    shown: Seen,
    certainty: Certainty,
    texts: Texts<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(query: &Query, terms: &'a [Term], passages: usize) -> Self {
        let mut shown = Seen::default();
        shown.add(&Shingles::of(&query.shown));
        let phrase = (terms.len() > 1).then(|| query.text.trim().trim_matches(['"', '`', '\'']).to_ascii_lowercase());
        let certainty = Certainty::new(terms, &query.shown, passages);
        Self { terms, matcher: Matcher::new(terms), phrase, shown, certainty, texts: Texts::default() }
    }

    /// Fastest in the order of the history.
    pub fn read(&mut self, passages: &Passages<'a>, scored: Scored) -> tantivy::Result<Candidate> {
        let mut candidate = self.read_one(passages, scored)?;
        let asks = passages.rows[scored.passage].shape.asks();
        if let Some(passage) = asks.then(|| passages.answer_to(scored.passage)).flatten() {
            candidate.answer = Some(self.read_one(passages, Scored { passage, ..scored })?.hit);
        }
        Ok(candidate)
    }

    fn read_one(&mut self, passages: &Passages<'a>, scored: Scored) -> tantivy::Result<Candidate> {
        let snapshot = &passages.indexed.snapshot;
        let number = scored.passage;
        let row = passages.rows[number];
        let mut text = if row.shape.continues() { self.texts.get(snapshot, number - 1)?.text } else { String::new() };
        let Stored { text: own_text, call, time } = self.texts.get(snapshot, number)?;
        let own = text.len()..text.len() + own_text.len();
        text += &own_text;
        if passages.rows.get(number + 1).is_some_and(|next| next.shape.continues()) {
            text += &self.texts.get(snapshot, number + 1)?.text;
        }

        let reach = WIDEST / 2 + SLACK;
        let from = text.floor_char_boundary(own.start.saturating_sub(reach));
        let mut matches = self.matcher.matches(&text[from..text.ceil_char_boundary(own.end + reach)]);
        matches.iter_mut().for_each(|found| found.at += from);
        let focus = text.floor_char_boundary(window::focus(self.terms, &matches, own));
        let window = window::around(&text, focus, WIDEST);
        matches.retain(|found| window.contains(&found.at));

        let shingles = Shingles::of(&text[window.clone()]);
        let seen = if row.in_view { 1.0 } else { self.shown.share(&shingles) };
        // A checkpoint may quote most of a passage, and yet lack the line that matches.
        let is_in_view = row.in_view || (seen >= MOSTLY && self.has_shown(line_at(&text, focus)));
        let is_verbatim = self.phrase.as_ref().is_some_and(|phrase| text[window].to_ascii_lowercase().contains(phrase));
        let relevance = scored.relevance + IN_ORDER * window::in_order(self.terms, &matches);
        let score = relevance * scored.prior * unseen(seen) * if is_verbatim { VERBATIM } else { 1.0 };

        let archive = passages.indexed.archive.id();
        let origin = row.shape.source().origin();
        let mut hit = Hit::new(archive, snapshot.places[number].reference, origin, text, score);
        matches.extend(self.matcher.matches(&call));
        hit.certainty = self.certainty.of(&matches);
        hit.focus = focus;
        hit.in_view = is_in_view;
        hit.is_instruction = row.shape.source() == Source::Instruction;
        hit.call = Some(call).filter(|call| !call.is_empty());
        hit.time = time;
        Ok(Candidate { hit, shingles, answer: None })
    }

    fn has_shown(&self, line: &str) -> bool {
        let shingles = Shingles::of(line);
        // A line of so few words has no run of three to be known by.
        shingles.is_short() || self.shown.share(&shingles) >= MOSTLY
    }
}

fn line_at(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |before| before + 1);
    text[start..].lines().next().unwrap_or_default()
}

/// The best hits, each the best once those before it are known. Of equals, the later candidate goes first.
pub(super) fn choose(mut candidates: Vec<Candidate>, limit: usize) -> Vec<Hit> {
    let best = candidates.iter().map(|candidate| candidate.hit.score).fold(0.0, f32::max);
    candidates.retain(|candidate| candidate.hit.score >= best * WEAKEST || candidate.hit.in_view);
    // A candidate's worth only falls as hits are chosen, so it is looked at again only when it comes to the top.
    let mut worths: Vec<f32> = candidates.iter().map(|candidate| candidate.hit.score).collect();
    let mut hits = Vec::<Hit>::new();
    let mut said = Seen::default();
    while let Some(at) =
        (0..worths.len()).max_by(|&a, &b| worths[a].total_cmp(&worths[b])).filter(|_| hits.len() < limit)
    {
        let worth = candidates[at].hit.score * (1.0 - REPEAT_LOSS * said.share(&candidates[at].shingles).powi(4));
        if worth < worths[at] {
            worths[at] = worth;
            continue;
        }
        worths.remove(at);
        let width = WIDEST.saturating_sub(NARROWING * hits.len()).max(NARROWEST);
        let Candidate { hit, answer, .. } = candidates.remove(at);
        let answer = answer.filter(|answer| hits.len() < ANSWERED_HITS && hits.len() + 1 < limit && !answer.in_view);
        for hit in [hit].into_iter().chain(answer) {
            let mut hit = narrowed(hit, width);
            if !hit.text.is_empty() && !hits.iter().any(|earlier| repeats(&hit, earlier)) {
                hit.score = worth;
                said.add(&Shingles::of(&hit.text));
                hits.push(hit);
            }
        }
    }
    hits
}

fn repeats(hit: &Hit, earlier: &Hit) -> bool {
    let is_within = earlier.reference == hit.reference && earlier.text.contains(&hit.text);
    (earlier.archive, earlier.origin) == (hit.archive, hit.origin) && (is_within || earlier.text == hit.text)
}

fn narrowed(mut hit: Hit, width: usize) -> Hit {
    let window = window::around(&hit.text, hit.focus, width);
    let is_wordy = |rest: Option<&str>| rest.is_some_and(|rest| !rest.trim().is_empty());
    hit.cut_before = is_wordy(hit.text[..window.start].rsplit('\n').next());
    hit.cut_after = is_wordy(hit.text[window.end..].split('\n').next());
    hit.focus = hit.focus.clamp(window.start, window.end) - window.start;
    hit.text = hit.text[window].to_owned();
    hit
}
