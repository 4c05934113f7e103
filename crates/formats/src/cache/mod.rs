//! The two ways in which a client marks what a provider should cache, and for how long. More than one API has each.

mod breakpoints;
mod markers;
mod terms;

pub(crate) use self::{
    breakpoints::keep_breakpoint,
    markers::{MAX_MARKERS, fixed_markers, keep_markers, markers},
    terms::terms,
};
