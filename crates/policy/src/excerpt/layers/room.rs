//! Sharing a checkpoint's tokens among its layers.

use throughline_core::TokenCounter;

/// What is left of a checkpoint's room. A layer leaves what it does not need to those after it.
pub(super) struct Room<'a> {
    counter: &'a dyn TokenCounter,
    /// What shares are taken of.
    whole: usize,
    pub left: usize,
}

/// A layer's text, counted.
#[derive(Default)]
pub(super) struct Layer {
    pub text: String,
    pub tokens: usize,
}

impl<'a> Room<'a> {
    pub fn new(tokens: usize, counter: &'a dyn TokenCounter) -> Self {
        Self { counter, whole: tokens, left: tokens }
    }

    pub fn share(&self, share: f32) -> usize {
        part_of(self.whole, share).min(self.left)
    }

    pub fn spend(&mut self, text: String) -> Layer {
        let tokens = self.counter.count(&text);
        self.left = self.left.saturating_sub(tokens);
        Layer { text, tokens }
    }
}

/// A share of some tokens.
pub(crate) fn part_of(tokens: usize, share: f32) -> usize {
    (tokens as f64 * f64::from(share)) as usize
}

/// The text of as many of the ranked items as fit in `room` tokens, and drops the others. Their own `tokens` are only near the truth.
pub(super) fn fitted<T>(
    ranked: &mut Vec<T>,
    room: usize,
    counter: &dyn TokenCounter,
    tokens: impl Fn(&T) -> usize,
    write: impl Fn(&[T]) -> String,
) -> String {
    loop {
        let text = write(ranked);
        let mut excess = counter.count(&text).saturating_sub(room);
        if excess == 0 {
            return text;
        }
        if ranked.is_empty() {
            return String::new();
        }
        while excess > 0
            && let Some(least) = ranked.pop()
        {
            excess = excess.saturating_sub(tokens(&least));
        }
    }
}
