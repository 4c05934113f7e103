//! Whether a call worked. Only a flag, an exit code or a host's known wording settles that.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use throughline_core::{ToolOutcome, ToolResult};
use throughline_hosts::wordings;

/// What became of a call.
pub(crate) fn of(result: &ToolResult) -> ToolOutcome {
    let text = result.text.trim();
    // A host may flag a command as run, whatever its exit code.
    let verdicts = [result.outcome, by_exit_code(text), by_fields(text)];
    let says_so = [text, output_of(text)].into_iter().any(|text| wordings::opens(text, |it| it.failed));
    if verdicts.contains(&ToolOutcome::Failed) || says_so {
        ToolOutcome::Failed
    } else if verdicts.contains(&ToolOutcome::Worked) && !result.is_running {
        ToolOutcome::Worked
    } else {
        ToolOutcome::Unknown
    }
}

/// Whether a host says that it made the edit which this is the result of.
pub(crate) fn confirms_edit(result: &ToolResult) -> bool {
    let first_line = result.text.lines().next().unwrap_or_default();
    wordings::all(|it| it.edited).any(|(start, within)| result.text.starts_with(start) && first_line.contains(within))
}

/// Hosts give the code on a line of its own: first, last, or in a header over the output.
fn by_exit_code(result: &str) -> ToolOutcome {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let line =
            r"^(?:[Ee]xit [Cc]ode:? |(?:Process|Command) exited with code |<returncode>)(-?\d+)(?:</returncode>)?$";
        Regex::new(line).expect("the pattern is valid")
    });
    let header = &result[..result.len() - output_of(result).len()];
    let own_lines = match header {
        "" => [result.lines().next(), result.lines().next_back()].into_iter().flatten().collect(),
        _ => header.lines().rev().collect::<Vec<_>>(),
    };
    match own_lines.into_iter().find_map(|line| CODE.captures(line)) {
        Some(code) if &code[1] == "0" => ToolOutcome::Worked,
        Some(_) => ToolOutcome::Failed,
        None => ToolOutcome::Unknown,
    }
}

/// The fields by which a result in JSON says how it went.
#[derive(Default, Deserialize)]
struct Verdict {
    ok: Option<Value>,
    success: Option<Value>,
    error: Option<Value>,
    exit_code: Option<i64>,
    metadata: Option<Value>,
}

fn by_fields(result: &str) -> ToolOutcome {
    if !result.starts_with('{') {
        return ToolOutcome::Unknown;
    }
    let verdict: Verdict = serde_json::from_str(result).unwrap_or_default();
    let code = verdict.exit_code.or(verdict.metadata.and_then(|metadata| metadata["exit_code"].as_i64()));
    let flag = verdict.ok.or(verdict.success).and_then(|flag| flag.as_bool());
    let has_error = match verdict.error {
        Some(Value::String(error)) => !error.is_empty(),
        Some(Value::Object(error)) => !error.is_empty(),
        _ => false,
    };
    match code.map(|code| code == 0).or(flag) {
        Some(true) if !has_error => ToolOutcome::Worked,
        Some(false) => ToolOutcome::Failed,
        None if has_error => ToolOutcome::Failed,
        _ => ToolOutcome::Unknown,
    }
}

/// A result without the header that a host puts over a command's output.
pub(crate) fn output_of(result: &str) -> &str {
    if !wordings::opens(result, |it| it.output_headers) {
        return result;
    }
    let parts = result.split_once("Output:\n").or(result.strip_suffix("Output:").map(|header| (header, "")));
    match parts {
        Some((header, output)) if header.lines().any(|line| line.starts_with("Wall time")) => output,
        _ => result,
    }
}

#[cfg(test)]
mod tests {
    use throughline_core::ToolOutcome::{Failed, Unknown, Worked};

    use super::*;

    fn of_text(text: &str) -> ToolOutcome {
        of(&ToolResult::new("a", text))
    }

    #[test]
    fn every_hosts_exit_code_is_read_at_either_end() {
        let output = "a line of output\n".repeat(40);
        let shapes = [
            format!("Exit code N\n{output}"),
            format!("Wall time: 1 s\nProcess exited with code N\nOutput:\n{output}"),
            format!("{output}\nCommand exited with code N"),
            format!("<returncode>N</returncode>\n<output>\n{output}</output>"),
            serde_json::json!({"output": output, "metadata": {"exit_code": "N"}}).to_string().replace("\"N\"", "N"),
        ];
        for shape in shapes {
            let outcomes = ["0", "2", "-9"].map(|code| of_text(&shape.replace('N', code)));
            assert_eq!(outcomes, [Worked, Failed, Failed], "{shape:.40}");
        }
    }

    #[test]
    fn a_flag_in_json_counts_at_its_top_only() {
        let results = [r#"{"ok": true}"#, r#"{"success": false}"#, r#"{"error": "no"}"#, r#"{"job": {"error": "no"}}"#];
        assert_eq!(results.map(of_text), [Worked, Failed, Failed, Unknown]);
        assert_eq!(of_text(r#"{"error": null, "status": "pending"}"#), Unknown);
    }

    #[test]
    fn a_tools_own_words_settle_nothing() {
        for text in ["It stops with exit code 3 when the disk is full.", "ok", "Done.", "Error: try again"] {
            assert!(of_text(text) == Unknown && !confirms_edit(&ToolResult::new("a", text)), "{text}");
        }
    }
}
