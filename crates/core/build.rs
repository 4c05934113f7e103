//! Lays out the o200k vocabulary and its classes of characters as tables that need no loading.

#[path = "src/o200k/layout.rs"]
mod layout;

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use layout::{SLOTS, Slot, probe};
use regex_syntax::hir::{Class, HirKind};

/// The ordinary tokens. The special ones follow them.
const TOKENS: u32 = 199_998;

const CLASSES: [(&str, &str); 6] = [
    ("Upper", r"[\p{Lu}\p{Lt}]"),
    ("Lower", r"\p{Ll}"),
    ("Caseless", r"[\p{Lm}\p{Lo}]"),
    ("Mark", r"\p{M}"),
    ("Number", r"\p{N}"),
    ("Space", r"\s"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/o200k/layout.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);

    let vocabulary = tiktoken_rs::o200k_base()?;
    let mut slots = vec![Slot::default(); SLOTS];
    let mut bytes = Vec::new();
    for rank in 0..TOKENS {
        let token = &vocabulary.decode_bytes(&[rank]).map_err(|error| error.to_string())?;
        let (tag, mut places) = probe(token);
        let free = places.find(|&at| slots[at].length == 0).ok_or("the table is full")?;
        slots[free] = Slot { tag, rank, offset: bytes.len(), length: token.len() };
        assert_eq!(Slot::decode(slots[free].encode()), slots[free], "a field overflows");
        bytes.extend_from_slice(token);
    }
    fs::write(out.join("o200k.slots"), slots.iter().flat_map(|slot| slot.encode()).collect::<Vec<_>>())?;
    fs::write(out.join("o200k.bytes"), bytes)?;

    let mut ranges = Vec::new();
    for (name, pattern) in CLASSES {
        let HirKind::Class(Class::Unicode(class)) = regex_syntax::parse(pattern)?.into_kind() else {
            return Err(format!("{pattern} is not a class").into());
        };
        ranges.extend(class.iter().map(|range| (u32::from(range.start()), u32::from(range.end()), name)));
    }
    ranges.sort_unstable();
    let mut table = String::new();
    for (first, last, name) in ranges {
        writeln!(table, "({first}, {last}, Class::{name}),")?;
    }
    Ok(fs::write(out.join("classes.rs"), format!("&[{table}]"))?)
}
