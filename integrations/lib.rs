//! The files of the plugins that the `throughline` command installs. They are a package of their own so that the
//! command can be built from its packages. This is no part of the API.

#[path = "hermes/files.rs"]
mod hermes;

/// The path and the text of each file of an agent's plugin.
#[doc(hidden)]
pub fn plugin_of(agent: &str) -> &'static [(&'static str, &'static str)] {
    match agent {
        "claude-code" => CLAUDE_CODE_PLUGIN,
        "hermes" => hermes::HERMES_PLUGIN,
        "opencode" => OPENCODE_PLUGIN,
        "pi" => PI_PLUGIN,
        _ => &[],
    }
}

/// Claude Code's, without `hooks/hooks.json`, which names the program.
const CLAUDE_CODE_PLUGIN: &[(&str, &str)] = &[
    (".claude-plugin/plugin.json", include_str!("claude-code/.claude-plugin/plugin.json")),
    ("types/index.d.ts", include_str!("claude-code/types/index.d.ts")),
    ("hooks/client.ts", include_str!("claude-code/hooks/client.ts")),
    ("hooks/notes.ts", include_str!("claude-code/hooks/notes.ts")),
    ("hooks/timing.ts", include_str!("claude-code/hooks/timing.ts")),
    ("hooks/reminders.ts", include_str!("claude-code/hooks/reminders.ts")),
    ("hooks/register.ts", include_str!("claude-code/hooks/register.ts")),
];

/// pi's, within its folder of extensions.
const PI_PLUGIN: &[(&str, &str)] = &[
    ("throughline.ts", "export { default } from \"./throughline/pi/index.ts\";\n"),
    ("throughline/pi/index.ts", include_str!("pi/index.ts")),
    ("throughline/pi/notes.ts", include_str!("pi/notes.ts")),
    CLIENT,
];

/// opencode's, within its folder of plugins.
const OPENCODE_PLUGIN: &[(&str, &str)] = &[
    ("throughline.ts", "export { Throughline } from \"./throughline/opencode/index.ts\";\n"),
    ("throughline/opencode/index.ts", include_str!("opencode/index.ts")),
    ("throughline/opencode/screen.ts", include_str!("opencode/screen.ts")),
    ("throughline/opencode/view.ts", include_str!("opencode/view.ts")),
    CLIENT,
];

const CLIENT: (&str, &str) = ("throughline/shared/client.ts", include_str!("shared/client.ts"));
