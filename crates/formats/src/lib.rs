//! Reads, converts, repairs and checks LLM requests and agents' logs.
