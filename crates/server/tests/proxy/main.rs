//! The proxy between a client and a scripted upstream, over loopback.
#![cfg(feature = "proxy")]

mod acceptable;
mod agents;
mod compaction;
mod conversations;
mod failures;
mod gemini;
mod guards;
mod learning;
mod lookups;
mod media;
mod notes;
mod passing;
mod scale;
mod streams;
mod support;
