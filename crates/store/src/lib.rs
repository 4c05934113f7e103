//! Throughline's archive on SQLite, on PostgreSQL and in memory.
