use std::fmt::{self, Display, Formatter};

/// Text that stays text, in an element or a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let is_unprintable = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t' | '\r');
        out.write_str(&html_escape::encode_quoted_attribute(&self.0.replace(is_unprintable, "\u{fffd}")))
    }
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
