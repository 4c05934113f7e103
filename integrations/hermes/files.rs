//! The Hermes plugin.

/// The name and the text of each file of the Hermes plugin.
#[doc(hidden)]
pub const HERMES_PLUGIN: &[(&str, &str)] = &[
    ("plugin.yaml", include_str!("throughline_hermes/plugin.yaml")),
    ("__init__.py", include_str!("throughline_hermes/__init__.py")),
    ("_child.py", include_str!(concat!(env!("OUT_DIR"), "/_child.py"))),
    ("_rpc.py", include_str!(concat!(env!("OUT_DIR"), "/_rpc.py"))),
    ("errors.py", include_str!(concat!(env!("OUT_DIR"), "/errors.py"))),
    ("client.py", include_str!("throughline_hermes/client.py")),
    ("engine.py", include_str!("throughline_hermes/engine.py")),
    ("hooks.py", include_str!("throughline_hermes/hooks.py")),
    ("notes.py", include_str!("throughline_hermes/notes.py")),
    ("messages.py", include_str!("throughline_hermes/messages.py")),
];
