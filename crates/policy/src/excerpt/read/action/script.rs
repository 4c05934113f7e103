//! The commands and patches in a script that calls tools, as some agents write them in JavaScript. Only its string literals
//! are read: what it computes is not known.

use std::sync::LazyLock;

use regex::Regex;

use super::{Arguments, COMMAND_KEYS, FOLDER_KEYS, edits::PATCH_START};

const CALLS: &[&str] = &["tools.exec_command(", "tools.apply_patch(", "tools.shell_command("];

/// A string in any of the three quotes, after its key if it has one.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?s)(?:["']?([A-Za-z_]+)["']?[ \t]*:[ \t\n]*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Script {
    commands: Vec<String>,
    patches: Vec<String>,
    folder: Option<String>,
}

impl Script {
    /// `None` unless it is a script with a command or a patch.
    pub fn parse(source: &str) -> Option<Self> {
        if source.starts_with(PATCH_START) || !CALLS.iter().any(|call| source.contains(call)) {
            return None;
        }
        let mut script = Self::default();
        for found in LITERAL.captures_iter(source) {
            let key = found.get(1).map_or("", |key| key.as_str());
            let text = text_of(&found[2]);
            if COMMAND_KEYS.contains(&key) {
                script.commands.push(text);
            } else if FOLDER_KEYS.contains(&key) {
                script.folder = Some(text);
            } else if text.trim_start().starts_with(PATCH_START) {
                script.patches.push(text);
            }
        }
        (!script.commands.is_empty() || !script.patches.is_empty()).then_some(script)
    }

    /// The arguments of one call that does all of it.
    pub fn into_arguments(self) -> Arguments {
        let given = [
            ("cmd", self.commands.join("\n")),
            ("patch", self.patches.join("\n")),
            ("workdir", self.folder.unwrap_or_default()),
        ];
        given.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key.into(), text.into())).collect()
    }
}

/// What a literal with its quotes says.
fn text_of(literal: &str) -> String {
    serde_json::from_str(literal).unwrap_or_else(|_| {
        let mut letters = literal[1..literal.len() - 1].chars();
        let next = || match letters.next()? {
            '\\' => match letters.next()? {
                'n' => Some('\n'),
                't' => Some('\t'),
                other => Some(other),
            },
            letter => Some(letter),
        };
        std::iter::from_fn(next).collect()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn keys_may_be_bare_or_quoted_and_strings_in_any_quotes() {
        let source = r#"await tools.exec_command({cmd: 'echo \'a\'', "workdir": "/srv"});
            await tools.apply_patch(`*** Begin Patch\n*** End Patch`); tools.exec_command({"cmd":"make"})"#;
        let expected = json!({"cmd": "echo 'a'\nmake", "patch": "*** Begin Patch\n*** End Patch", "workdir": "/srv"});
        assert_eq!(Value::from(Script::parse(source).unwrap().into_arguments()), expected);
    }
}
