//! What the language packages need of the RPC: confinement, callers, concurrency, and answers by index.

mod concurrency;
mod confinement;
mod requests;
mod support;
mod tenants;
