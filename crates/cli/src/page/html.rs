use std::fmt::{self, Display, Formatter, Write};

/// Text that stays text, in an element or a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(character)),
            '\n' | '\t' | '\r' => out.write_char(character),
            _ if character.is_control() => out.write_char(char::REPLACEMENT_CHARACTER),
            _ => out.write_char(character),
        })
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
