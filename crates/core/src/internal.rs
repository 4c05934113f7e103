//! Old paths, until their last users have moved.

pub use crate::{
    Fingerprint, Ties, digest,
    effects::{Directive, DirectiveKind, Effects, Media, Span, Tie, TiePart},
    json::{mend_surrogates, to_json},
    lock, paired_rounds, replies,
    text::{self, day_of, runs},
    tools, words,
};
