use std::fmt::{self, Display, Formatter};

/// The text with a mark for each control character, which a browser would drop or take for the end.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t' | '\r'), "\u{fffd}")
}

/// A number with its thousands set apart.
#[derive(Clone, Copy)]
pub struct Grouped(pub usize);

impl Display for Grouped {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 / 1_000 {
            0 => write!(out, "{}", self.0),
            thousands => write!(out, "{},{:03}", Self(thousands), self.0 % 1_000),
        }
    }
}
