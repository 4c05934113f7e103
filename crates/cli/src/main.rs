//! Lets an LLM agent work for ever in a finite context.
fn main() {}
