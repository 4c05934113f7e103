//! Keeping an archive's segments a whole chain, and a short one.

use std::io;

use rayon::prelude::*;
use throughline_core::{ArchiveId, Document, Reference};

use crate::{
    segment::{Segment, Span},
    storage::{Check, SegmentStorage, WriteLock},
};

/// The bytes of messages for which a segment and a thread of their own pay off, and the most that one takes.
const MIN_BATCH: usize = 256 << 10;
const MAX_BATCH: usize = 8 << 20;
/// How many segments of like size are merged.
const MERGE_FROM: usize = 6;
/// Bounds the pause that a merge causes.
const MAX_MERGED: usize = 8 << 20;

/// The spans that cover the history from its start without a gap. Of two that start alike, the longer counts.
pub(crate) fn chain(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.after, std::cmp::Reverse(span.upto)));
    let mut watermark = Reference::default();
    spans.retain(|span| {
        let follows = span.after == watermark;
        if follows {
            watermark = span.upto;
        }
        follows
    });
    spans
}

/// An archive's segments, up to the first that is missing or found damaged.
pub(crate) fn load(storage: &SegmentStorage, archive: ArchiveId, check: Check) -> Vec<Segment> {
    chain(storage.spans(archive)).into_iter().map_while(|span| storage.load(archive, span, check)).collect()
}

/// Segments for the documents of a span, built on all cores.
pub(crate) fn build(span: Span, documents: &[Document]) -> tantivy::Result<Vec<Segment>> {
    let size = |document: &Document| document.message.raw().len();
    let total: usize = documents.iter().map(size).sum();
    if total < 2 * MIN_BATCH {
        return Ok(vec![Segment::build(span, documents)?]);
    }
    let share = total.div_ceil(rayon::current_num_threads().min(MERGE_FROM - 2)).clamp(MIN_BATCH, MAX_BATCH);
    let mut batches = Vec::new();
    let mut start = 0;
    let mut after = span.after;
    let mut bytes = 0;
    for (at, document) in documents.iter().enumerate() {
        bytes += size(document);
        let is_last = at + 1 == documents.len();
        if is_last || bytes >= share {
            let upto = if is_last { span.upto } else { document.reference };
            batches.push((Span { after, upto }, &documents[start..=at]));
            start = at + 1;
            after = upto;
            bytes = 0;
        }
    }
    batches.into_par_iter().map(|(span, documents)| Segment::build(span, documents)).collect()
}

/// Keeps new segments, unless another writer came first.
pub(crate) fn keep(storage: &SegmentStorage, lock: &WriteLock, new: &[Segment]) -> io::Result<()> {
    let Some(first) = new.first() else { return Ok(()) };
    let archive = lock.archive;
    let writer = storage.writer(lock);
    let intact = |span: &Span| storage.load(archive, *span, Check::AtOnce);
    let mut spans = chain(storage.spans(archive));
    let later = spans.split_off(spans.partition_point(|span| span.upto <= first.span.after));
    let follows = spans.last().map_or(Reference::default(), |span| span.upto) == first.span.after;
    if !follows || later.first().is_some_and(|span| intact(span).is_some()) {
        return Ok(());
    }
    for segment in new {
        writer.put(segment)?;
        spans.push(segment.span);
    }
    let sizes: Vec<_> = spans.iter().map(|&span| storage.size(archive, span)).collect();
    let from = merge_start(&sizes);
    let small: Vec<_> = spans[from..].iter().map_while(intact).collect();
    // A damaged one and all after it go, and are built again when they are next needed.
    spans.truncate(from + small.len());
    if let [first, .., last] = &small[..] {
        let span = Span { after: first.span.after, upto: last.span.upto };
        writer.put(&Segment::merge(span, &small).map_err(io::Error::other)?)?;
        spans.splice(from.., [span]);
    }
    writer.keep_only(&spans);
    Ok(())
}

/// From where the newest segments are merged. None is merged with much less than itself, so that a passage is
/// rewritten only a few times in its life.
fn merge_start(sizes: &[usize]) -> usize {
    let mut start = sizes.len();
    let mut later = 0;
    for (at, &size) in sizes.iter().enumerate().rev() {
        if later + size > MAX_MERGED {
            break;
        }
        if size <= later && sizes.len() - at >= MERGE_FROM {
            start = at;
        }
        later += size;
    }
    start
}
