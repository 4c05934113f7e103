//! The index, through its public interface.

mod tokens;
