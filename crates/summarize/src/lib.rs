//! Model clients, and summarizers that cannot harm a compaction.
