//! The files of the plugins that the `throughline` command installs. They are a package of their own so that the
//! command can be built from its packages. This is no part of the API.

/// The name and the text of each file of the Hermes plugin.
#[doc(hidden)]
pub const HERMES_PLUGIN: &[(&str, &str)] = &[
    ("plugin.yaml", include_str!("hermes/throughline_hermes/plugin.yaml")),
    ("__init__.py", include_str!("hermes/throughline_hermes/__init__.py")),
    ("client.py", include_str!("hermes/throughline_hermes/client.py")),
    ("engine.py", include_str!("hermes/throughline_hermes/engine.py")),
    ("hooks.py", include_str!("hermes/throughline_hermes/hooks.py")),
    ("messages.py", include_str!("hermes/throughline_hermes/messages.py")),
];
