//! Whether a command failed. Not every format has a flag for that, so hosts write the exit code into the result.

use throughline_core::{ToolResult, text};

/// Hosts write their line among this many at the top, or last.
const HEADER_LINES: usize = 4;
/// A longer line is the program's own.
const MAX_LINE_BYTES: usize = 40;
const LINE_MARKS: &[&str] = &["xit code", "exited with code", "<returncode>"];
const HEADER_STARTS: &[&str] = &["Command: ", "Chunk ID: ", "Exit code: ", "Wall time", "Script "];
/// A result in JSON has the code near one of its ends.
const JSON_MARK: &str = "\"exit_code\":";
const JSON_END_BYTES: usize = 300;

/// Whether the host's flag or exit code says that the call failed. `None` where the result has neither.
pub(crate) fn failed(result: &ToolResult) -> Option<bool> {
    if result.is_error() {
        return Some(true);
    }
    let output = result.text.trim();
    let lines = output.lines().take(HEADER_LINES).chain(output.lines().next_back());
    // Codex may echo a long command first.
    let header = &output[..output.len() - output_of(output).len()];
    let lines = lines.chain(header.lines().rev().take(HEADER_LINES));
    let in_lines = lines
        .filter(|line| line.len() < MAX_LINE_BYTES && line.contains("code"))
        .flat_map(|line| LINE_MARKS.iter().filter_map(|mark| is_nonzero(line.split_once(mark)?.1)));
    let ends = [text::head(output, JSON_END_BYTES), text::tail(output, JSON_END_BYTES)];
    let in_json = ends.into_iter().filter(|_| output.starts_with('{'));
    in_lines.chain(in_json.filter_map(|end| is_nonzero(end.split_once(JSON_MARK)?.1))).max()
}

/// A result without the header that Codex puts over a command's output.
pub(crate) fn output_of(result: &str) -> &str {
    if !HEADER_STARTS.iter().any(|start| result.starts_with(start)) {
        return result;
    }
    let Some((header, output)) =
        result.split_once("Output:\n").or(result.strip_suffix("Output:").map(|header| (header, "")))
    else {
        return result;
    };
    let mut lines = header.lines().rev().take(HEADER_LINES + 1);
    let is_header = lines.any(|line| line.starts_with("Wall time"));
    if is_header { output } else { result }
}

/// Of the number that a text starts with.
fn is_nonzero(text: &str) -> Option<bool> {
    let first = text.trim_start_matches([' ', ':', '-']).chars().next()?;
    first.is_ascii_digit().then_some(first != '0')
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let verdicts = ["0", "2", "-9"].map(|code| failed(&ToolResult::new("a", shape.replace('N', code))));
            assert_eq!(verdicts, [Some(false), Some(true), Some(true)], "{shape:.40}");
        }
    }

    #[test]
    fn a_programs_own_words_are_no_exit_code() {
        let texts =
            ["The installer stops with exit code 3 when the disk is full.", "assert reply == {\"exit_code\": 1}"];
        assert_eq!(texts.map(|text| failed(&ToolResult::new("a", text))), [None, None]);
    }
}
