/// The numbers that blocks or items have for the client, who sees those of all rounds but the hidden ones.
#[derive(Default)]
pub(crate) struct Numbering {
    /// How many the earlier rounds showed.
    before: u64,
    /// How many this round has.
    pub count: u64,
    /// This round's hidden ones, ascending.
    hidden: Vec<u64>,
    is_later_round: bool,
}

impl Numbering {
    pub fn add(&mut self, index: u64, hide: bool) {
        self.count = self.count.max(index.saturating_add(1));
        if let (true, Err(at)) = (hide, self.hidden.binary_search(&index)) {
            self.hidden.insert(at, index);
        }
    }

    /// `None` for a hidden one.
    pub fn shown(&self, index: u64) -> Option<u64> {
        let hidden_before = self.hidden.binary_search(&index).err()?;
        Some(self.before.saturating_add(index - hidden_before as u64))
    }

    /// Whether the client's stream is no longer the upstream's.
    pub fn is_spliced(&self) -> bool {
        self.is_later_round || !self.hidden.is_empty()
    }

    pub fn next_round(&mut self) {
        let before = self.before.saturating_add(self.count.saturating_sub(self.hidden.len() as u64));
        *self = Self { before, is_later_round: true, ..Self::default() };
    }
}
