use throughline_core::{Origin, Passage};

/// What kind of text a passage is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    User,
    Injected,
    Assistant,
    Call,
    Tool,
    Reasoning,
}

impl Source {
    /// Every source, in the order of its number.
    pub const ALL: [Self; 6] = [Self::User, Self::Injected, Self::Assistant, Self::Call, Self::Tool, Self::Reasoning];

    pub fn of(passage: &Passage) -> Self {
        if passage.is_reasoning {
            return Self::Reasoning;
        }
        Self::ALL.into_iter().find(|source| source.origin() == passage.origin).unwrap_or(Self::Injected)
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::User => Origin::User,
            Self::Injected => Origin::Injected,
            Self::Assistant | Self::Reasoning => Origin::Assistant,
            Self::Call => Origin::Call,
            Self::Tool => Origin::Tool,
        }
    }
}
