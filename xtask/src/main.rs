//! Evaluation, benchmarks and other chores.
fn main() {}
