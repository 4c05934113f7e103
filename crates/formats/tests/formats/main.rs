//! The formats, through their public API.

mod aside;
mod codec;
mod corpus;
mod damage;
mod faults;
mod files;
mod foreign;
mod frameworks;
mod fuzz;
mod gemini;
mod gemini_cli;
mod growth;
mod histories;
mod learning;
mod logs;
mod outcomes;
mod properties;
mod replies;
mod samples;
mod support;
mod untyped;
mod valid;
