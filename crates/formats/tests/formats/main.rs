//! The formats, through their public API.

mod codec;
mod corpus;
mod faults;
mod files;
mod fuzz;
mod growth;
mod histories;
mod logs;
mod properties;
mod replies;
mod samples;
mod support;
mod valid;
