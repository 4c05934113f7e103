use crate::excerpt::score::part_of;

/// The tokens that are left for a section and those after it.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub left: usize,
    /// What shares are taken of.
    pub basis: usize,
}

impl Space {
    pub fn share(self, share: f32) -> usize {
        part_of(self.basis, share).min(self.left)
    }
}

/// What is left of a checkpoint's room.
pub(crate) struct Room {
    pub tokens: usize,
}

impl Room {
    /// Writes as many of the ranked items as fit, and takes their room. Their own `tokens` are only near the truth.
    pub fn fit<T>(
        &mut self,
        ranked: &mut Vec<T>,
        tokens: impl Fn(&T) -> usize,
        count: &dyn Fn(&str) -> usize,
        write: impl Fn(&[T]) -> String,
    ) -> (String, usize) {
        loop {
            let text = write(ranked);
            let used = count(&text);
            let mut excess = used.saturating_sub(self.tokens);
            if excess == 0 || ranked.is_empty() {
                self.tokens = self.tokens.saturating_sub(used);
                return (text, used);
            }
            while excess > 0
                && let Some(least) = ranked.pop()
            {
                excess = excess.saturating_sub(tokens(&least));
            }
        }
    }
}
