//! Every line of the archive that a regular expression matches.
//!
//! It is matched against the redacted text, so what matches tells nothing about a secret.
//!
//! - It is a regular expression, without look-around or backreferences. Case counts unless it starts with `(?i)`. A
//!   match stays within a line, unless the pattern has `\n`.
//! - A page has 4,000 tokens by default. The answer says how many lines match in all, and the offset of the next page.
//! - Of a line longer than 400 bytes, that much is shown around a match. A match further on in it counts as another
//!   line.
//! - It reads the archive, not the index. A pattern of over 2,000 bytes, one that compiles to over 4 MiB, and a search
//!   that takes over 15 seconds are errors that say so.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use regex::{Regex, RegexBuilder};
use throughline_core::{Archive, ArchiveId, Document, Error, Hit, Query, Reference, Result};

use super::{References, Search, search::Matches};
use crate::runtime;

const MAX_PATTERN_BYTES: usize = 2_000;
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// Plugins wait 20 seconds for a tool.
const PATIENCE: Duration = Duration::from_secs(15);

/// Of a longer line, this much is shown around a match, of which that much before it.
const SHOWN_BYTES: usize = 400;
const BEFORE_MATCH: usize = 100;
/// A long text is matched in slices that overlap, so that the time is looked at in between.
const SLICE_BYTES: usize = 16 << 10;
const OVERLAP_BYTES: usize = 2 << 10;

/// The lines that match the query's text, in order: at most its limit of them, after the search's offset.
pub(super) async fn lines(archives: &[Arc<dyn Archive>], query: &Query, search: &Search) -> Result<Matches> {
    let mut scan = Scan::new(query, search.offset)?;
    let span = search.range.as_ref().map_or(0..=u64::MAX, References::span);
    for archive in archives {
        let mut after = Reference(span.start().saturating_sub(1));
        while after < archive.newest() && after.0 < *span.end() {
            let mut documents = archive.documents(after).await?;
            let Some(last) = documents.last() else { break };
            after = last.reference;
            documents.retain(|document| archive.admits(document.reference));
            let id = archive.id();
            scan = runtime::blocking(move || {
                documents.iter().try_for_each(|document| scan.read(id, document))?;
                Ok(scan)
            })
            .await?;
        }
    }
    Ok(scan.lines)
}

struct Scan {
    regex: Regex,
    query: Query,
    skipped: usize,
    deadline: Instant,
    lines: Matches,
}

impl Scan {
    fn new(query: &Query, skipped: usize) -> Result<Self> {
        let too_costly = || Error::usage("the pattern is too costly; shorten it, or use fewer counted repeats");
        if query.text.len() > MAX_PATTERN_BYTES {
            return Err(too_costly());
        }
        let regex = RegexBuilder::new(&query.text).multi_line(true).crlf(true).size_limit(MAX_COMPILED_BYTES).build();
        let regex = regex.map_err(|cause| match cause {
            regex::Error::Syntax(shown) => {
                let fault = shown.rsplit("error: ").next().unwrap_or_default();
                Error::usage(format!("the pattern is no regex: {fault}; put \\ before a sign that is meant as itself"))
            }
            _ => too_costly(),
        })?;
        Ok(Self {
            regex,
            query: query.clone(),
            skipped,
            deadline: Instant::now() + PATIENCE,
            lines: Matches::default(),
        })
    }

    fn read(&mut self, archive: ArchiveId, document: &Document) -> Result<()> {
        for passages in document.passages().chunk_by(|_, next| next.continues) {
            let first = &passages[0];
            if !self.query.wants(first.origin, first.call.as_deref()) {
                continue;
            }
            let text: String = passages.iter().map(|passage| passage.text.as_str()).collect();
            // As with grep a match stays within a line, unless the pattern asks for a line break.
            let spans_lines = self.query.text.contains('\n') || self.query.text.contains(r"\n");
            let units: Vec<&str> = if spans_lines { vec![&text] } else { text.lines().collect() };
            for unit in units {
                for (shown, focus) in self.matches_in(unit)? {
                    self.lines.count += 1;
                    if self.lines.count <= self.skipped || self.lines.hits.len() >= self.query.limit {
                        continue;
                    }
                    let mut hit = Hit::new(archive, document.reference, first.origin, unit[shown.clone()].into(), 0.0);
                    hit.focus = focus - shown.start;
                    hit.cut_before = shown.start > 0 && !unit[..shown.start].ends_with('\n');
                    hit.cut_after = shown.end < unit.len() && !unit[shown.end..].starts_with('\n');
                    hit.call.clone_from(&first.call);
                    hit.time = document.message.provenance().time;
                    self.lines.hits.push(hit);
                }
            }
        }
        Ok(())
    }

    /// What to show for each match that an earlier one does not show already, and where that match starts.
    fn matches_in(&self, text: &str) -> Result<Vec<(Range<usize>, usize)>> {
        let mut found = Vec::<(Range<usize>, usize)>::new();
        let mut from = 0;
        while from < text.len() {
            if Instant::now() > self.deadline {
                return Err(Error::usage(
                    "the pattern is too costly here; simplify it, or give a tool, a role or a range",
                ));
            }
            let slice_end = text.ceil_char_boundary(from + SLICE_BYTES);
            let slice = &text[..text.ceil_char_boundary(slice_end + OVERLAP_BYTES)];
            let in_slice = |start| start < slice_end || slice_end == text.len();
            let Some(matched) = self.regex.find_at(slice, from).filter(|matched| in_slice(matched.start())) else {
                from = slice_end;
                continue;
            };
            let shown = around(text, matched.range());
            from = text.ceil_char_boundary(matched.end().min(shown.end).max(matched.start() + 1));
            if shown.end == text.len() {
                from = text.len();
            }
            if found.last().is_none_or(|(last, _)| matched.end() > last.end) {
                found.push((shown, matched.start()));
            }
        }
        Ok(found)
    }
}

/// The lines of a match, or of long ones the part around it.
fn around(text: &str, matched: Range<usize>) -> Range<usize> {
    let earliest = text.floor_char_boundary(matched.start.saturating_sub(SHOWN_BYTES));
    let latest = text.ceil_char_boundary(matched.start + SHOWN_BYTES);
    let match_end = matched.end.min(latest);
    let start = text[earliest..matched.start].rfind('\n').map_or(earliest, |at| earliest + at + 1);
    let end = text[match_end..latest].find('\n').map_or(latest, |at| match_end + at);
    if end - start <= SHOWN_BYTES {
        return start..end;
    }
    let start = start.max(text.floor_char_boundary(matched.start.saturating_sub(BEFORE_MATCH)));
    start..end.min(text.ceil_char_boundary(start + SHOWN_BYTES)).max(match_end)
}
