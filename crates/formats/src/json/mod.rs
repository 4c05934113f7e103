//! JSON, as text that is read one level at a time and as values.

pub(crate) mod value;

pub(crate) use throughline_core::raw_json::*;
