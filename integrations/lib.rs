//! The files of the plugins that the `throughline` command installs. They are a package of their own so that the
//! command can be built from its packages. This is no part of the API.

#[path = "hermes/files.rs"]
mod hermes;

pub use hermes::HERMES_PLUGIN;
