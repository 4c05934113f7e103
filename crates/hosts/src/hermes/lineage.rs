//! Telling what was said from what a compaction wrote down again.
//!
//! A compaction stores the whole new context: copies of the old one's first messages, a summary, and copies of its
//! last messages. Nothing marks a copy, and once a session has been compacted in place twice, nothing marks where the
//! first compaction's rows begin. So copies are known by their place: a message is never dropped for its text alone.

use std::ops::Range;

use super::row::Row;

/// Bounds the comparisons, far above what Hermes keeps.
const LONGEST_HEAD: usize = 256;
const LONGEST_TAIL: usize = 2000;
/// Hermes stamps the rows of one write a microsecond apart, unless they already have a time.
const SAME_WRITE_SECONDS: f64 = 5e-6;

/// A session's history, with its ancestors'.
#[derive(Default)]
pub(super) struct Lineage<'a> {
    history: Vec<&'a str>,
    /// The session's own rows.
    rows: &'a [Row],
    /// The length of the history after each of those rows.
    lengths: Vec<usize>,
    /// The rows at which a context begins, besides the first.
    starts: Vec<usize>,
}

impl<'a> Lineage<'a> {
    pub(super) fn new(rows: &'a [Row]) -> Self {
        Self { rows, ..Self::default() }.completed()
    }

    /// The lineage of the child that a compaction of this session began.
    pub(super) fn continued(&self, rows: &'a [Row]) -> Self {
        let mut child = Self { history: self.history.clone(), rows, ..Self::default() };
        child.take_compaction(self.context());
        child.completed()
    }

    /// The lineage of a child that began as a copy of one of this session's contexts.
    pub(super) fn branched(&self, rows: &'a [Row]) -> Self {
        let copies =
            [0].iter().chain(&self.starts).map(|&start| start..start + common_start(&self.rows[start..], rows));
        let lengths = self.lengths[copies.max_by_key(Range::len).unwrap_or_default()].to_vec();
        let history = self.history[..lengths.last().copied().unwrap_or_default()].to_vec();
        Self { history, rows, lengths, starts: Vec::new() }.completed()
    }

    pub(super) fn is_summarized_by(&self, rows: &[Row]) -> bool {
        opens_with_summary(rows, self.context())
    }

    pub(super) fn to_json(&self) -> String {
        format!("[{}]", self.history.join(","))
    }

    /// The rows taken since the last compaction began.
    fn context(&self) -> &'a [Row] {
        &self.rows[self.starts.last().copied().unwrap_or_default()..self.lengths.len()]
    }

    fn completed(mut self) -> Self {
        while let rest @ [row, ..] = &self.rows[self.lengths.len()..] {
            let context = self.context();
            let retires_context = !row.is_compacted && context.last().is_some_and(|last| last.is_compacted);
            if retires_context || opens_with_summary(rest, context) {
                self.starts.push(self.lengths.len());
                self.take_compaction(context);
            } else {
                self.take(false);
            }
        }
        self
    }

    fn take(&mut self, is_copy: bool) {
        let row = &self.rows[self.lengths.len()];
        self.history.extend(row.message.as_deref().filter(|_| !is_copy));
        self.lengths.push(self.history.len());
    }

    /// Takes the rows that a compaction of `context` wrote.
    fn take_compaction(&mut self, context: &[Row]) {
        let rows = &self.rows[self.lengths.len()..];
        let head = common_start(rows, context);
        (0..head).for_each(|_| self.take(true));
        let [summary, tail @ ..] = &rows[head..] else { return };
        let copies = tail_copies(tail, written_with(summary, tail), context);
        if summary.message.is_none() || copies.contains(&true) {
            // Another engine's summary, which we do not know by its looks, stays as ordinary text.
            self.take(context.iter().any(|row| row.identity == summary.identity));
            copies.into_iter().for_each(|is_copy| self.take(is_copy));
        } else if head == 0 {
            self.take(false);
        }
    }
}

fn common_start(a: &[Row], b: &[Row]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a.identity == b.identity).count()
}

fn opens_with_summary(rows: &[Row], context: &[Row]) -> bool {
    let head = common_start(rows, &context[..context.len().min(LONGEST_HEAD)]);
    rows.iter().take(head + 1).any(|row| row.message.is_none())
}

/// How many of `rows` were stored in one write with `first`.
fn written_with(first: &Row, rows: &[Row]) -> usize {
    let mut latest = first.time;
    let is_same_write = |row: &&Row| {
        let gap = row.time - latest;
        latest = latest.max(row.time);
        gap < SAME_WRITE_SECONDS
    };
    rows.iter().take(LONGEST_TAIL).take_while(is_same_write).count()
}

/// For the leading rows of `tail`, whether each is a copy from the end of `context`. The first `written` came with the
/// summary; some of those can be new, since a compaction in mid-turn is the first to store that turn.
fn tail_copies(tail: &[Row], written: usize, context: &[Row]) -> Vec<bool> {
    let longest = tail.len().min(context.len()).min(LONGEST_TAIL);
    let overlaps = |length: &usize| common_start(tail, &context[context.len() - length..]) == *length;
    let within_write = (1..=longest.min(written)).rev().find(overlaps);
    if let Some(length) = within_write.or_else(|| (written + 1..=longest).rev().find(overlaps)) {
        return vec![true; length];
    }
    // Hermes changed some of them, or dropped or moved one.
    let is_known = |row: &&Row| context.iter().any(|earlier| earlier.identity == row.identity);
    let candidates = if written > 0 { written } else { tail[..longest].iter().take_while(is_known).count() };
    in_common(&tail[..candidates], &context[context.len().saturating_sub(2 * LONGEST_TAIL)..])
}

/// Which of `rows` are in a longest subsequence that they share with `earlier`.
fn in_common(rows: &[Row], earlier: &[Row]) -> Vec<bool> {
    let mut longest = vec![vec![0_u16; earlier.len() + 1]; rows.len() + 1];
    for (a, row) in rows.iter().enumerate().rev() {
        for (b, other) in earlier.iter().enumerate().rev() {
            let matched = longest[a + 1][b + 1] + u16::from(row.identity == other.identity);
            longest[a][b] = matched.max(longest[a + 1][b]).max(longest[a][b + 1]);
        }
    }
    let mut common = vec![false; rows.len()];
    let mut a = 0;
    let mut b = 0;
    while a < rows.len() && b < earlier.len() {
        if rows[a].identity == earlier[b].identity {
            common[a] = true;
            a += 1;
            b += 1;
        } else if longest[a + 1][b] > longest[a][b + 1] {
            a += 1;
        } else {
            b += 1;
        }
    }
    common
}
