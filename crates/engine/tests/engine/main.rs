//! The engine on real codecs, stores and indexes.

mod counting;
mod faults;
mod fuzzed;
mod identity;
mod lineage;
mod model;
mod pins;
mod proxied;
mod recovery;
mod support;
mod timing;
mod validity;
