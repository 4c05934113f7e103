//! Full-text search over an agent's archived history.
