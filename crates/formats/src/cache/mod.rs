//! The two ways in which a client marks what a provider should cache, and for how long. More than one API has each.
//!
//! In its own format a request keeps its `cache_control` markers. If compaction removed the client's newest one, the
//! last message gets it, and so does the checkpoint. Where there would be more than four, the oldest in the list go.
//! OpenAI's newest explicit breakpoint is set again in the same way.

mod breakpoints;
mod markers;
mod terms;

pub(crate) use self::{
    breakpoints::keep_breakpoint,
    markers::{MAX_MARKERS, fixed_markers, keep_markers, markers},
    terms::terms,
};
