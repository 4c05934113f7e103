//! How large each part of a design is.

use super::Baseline;
use crate::Trigger;

/// A checkpoint's first and last words, and its titles.
pub(super) const FRAME_TOKENS: usize = 160;

/// In tokens.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sizes {
    pub head: usize,
    pub tail: usize,
    /// What a tail may take beyond its size, to reach its least number of messages.
    pub reserve: usize,
    pub summary: usize,
    pub anchors: usize,
    /// For the user's messages.
    pub typed: usize,
}

/// The most that a design takes in this window, and never more than half of it.
pub(crate) fn natural_size(baseline: Baseline, window: usize) -> usize {
    Sizes::of(baseline, window).total().min(window / 2)
}

impl Sizes {
    pub fn of(baseline: Baseline, window: usize) -> Self {
        let none = Self::default();
        let summary = (window / 20).clamp(2_000, 10_000);
        match baseline {
            Baseline::Lean => {
                Self { tail: (window / 40).clamp(10_000, 25_000), summary, anchors: 2_000, typed: 6_000, ..none }
            }
            Baseline::Legacy => {
                let tail = window / 100 * Trigger::threshold_percent(window) / 5;
                Self { head: 2_000, tail, reserve: tail / 2, summary, ..none }
            }
            // Codex keeps no tail. Ours is the newest round alone, which a valid request may need.
            Baseline::Handoff => Self { tail: 2_000, summary, typed: 20_000, ..none },
        }
    }

    /// The same proportions within a budget.
    pub fn within(self, budget: usize) -> Self {
        let room = budget.saturating_sub(FRAME_TOKENS) as u128;
        let wanted = (self.total() - FRAME_TOKENS) as u128;
        let scaled = |size: usize| (size as u128 * room.min(wanted) / wanted) as usize;
        Self {
            head: scaled(self.head),
            tail: scaled(self.tail),
            reserve: scaled(self.reserve),
            summary: scaled(self.summary),
            anchors: scaled(self.anchors),
            typed: scaled(self.typed),
        }
    }

    /// A summary grows by a tenth in the frame.
    pub fn checkpoint(self) -> usize {
        FRAME_TOKENS + self.summary + self.summary / 10 + self.anchors + self.typed
    }

    fn total(self) -> usize {
        self.head + self.tail + self.reserve + self.checkpoint()
    }
}
