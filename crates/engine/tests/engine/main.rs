//! The engine on real codecs, stores and indexes.

mod acceptable;
mod clients;
mod cost;
mod counting;
mod cues;
mod damage;
mod faults;
mod fuzzed;
mod identity;
mod in_force;
mod lineage;
mod logs;
mod lookups;
mod model;
mod own_index;
mod own_planner;
mod pins;
mod privacy;
mod proxied;
mod recovery;
mod released;
mod sliding;
mod support;
mod timing;
mod validity;
