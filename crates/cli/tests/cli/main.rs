//! The binary, used as people use it.

mod compacting;
mod configuration;
mod corpus;
mod files;
mod ingesting;
mod looking_after;
mod measuring;
mod page;
mod summarizing;
mod support;
