//! Archives, compacts and searches an LLM agent's history.
