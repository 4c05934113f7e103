//! Finds the faults in a Chat Completions history, then sends it on in Anthropic's format.

use throughline_core::{Format, Result};
use throughline_formats::{check, convert, read};

const HISTORY: &str = r#"[
  {"role": "system", "content": "Be brief."},
  {"role": "user", "content": "Run the tests."},
  {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"name": "test", "arguments": "{}"}}]},
  {"role": "user", "content": "Stop, fix the build first."}
]"#;

fn main() -> Result<()> {
    let transcript = read(HISTORY.as_bytes())?;
    for fault in check(&transcript) {
        eprintln!("{fault}");
    }
    println!("{}", convert(&transcript, Some(Format::Anthropic))?.json);
    Ok(())
}
