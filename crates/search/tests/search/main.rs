//! The index, through its public interface.

mod finding;
mod history;
mod keeping;
mod parts;
mod ranking;
