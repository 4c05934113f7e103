//! Cutting a text into the pieces that can stand as excerpts: paragraphs, list items and lines, each with the heading or
//! lead-in that it needs.

use std::sync::LazyLock;

use regex::Regex;
use throughline_core::{text, words::without_line_number};

use super::{
    NUMBER_SEPARATORS, Traits,
    pieces::Pieces,
    shape::{is_prose, shape},
};
use crate::{Cues, excerpt::tuning};

/// A link to a file whose words name that file already.
static FILE_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\] ]+\.[^\] ]+)\]\(/[^) ]+\)").expect("the pattern is valid"));

/// How much of a text's layout matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// The user's words: all of it.
    Verbatim,
    /// The model's: indentation, but not emphasis or padding.
    Markdown,
    /// A tool's: neither, nor line numbers.
    Output,
}

/// Appends the pieces of a text.
pub(crate) fn split(pieces: &mut Pieces, whole: &str, layout: Layout, cues: &Cues) {
    let head = text::head(whole, tuning::MAX_TEXT_BYTES / 2);
    let tail = text::tail(&whole[head.len()..], tuning::MAX_TEXT_BYTES / 2);
    let mut splitter =
        Splitter { pieces, layout, cues, outline: Vec::new(), fenced: false, pending: Traits::default(), file: None };
    if head.len() + tail.len() == whole.len() {
        splitter.read(whole);
    } else {
        splitter.read(head);
        splitter.outline.clear();
        splitter.pending = Traits::AFTER_GAP;
        splitter.read(tail);
    }
}

/// A line that later ones may hang from.
#[derive(Clone, Copy)]
struct Lead {
    piece: u32,
    kind: LeadKind,
    indent: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LeadKind {
    Heading,
    /// A line that introduces a list or a block, or a table's first row.
    Opening,
    Item,
}

struct Splitter<'a> {
    pieces: &'a mut Pieces,
    layout: Layout,
    cues: &'a Cues,
    outline: Vec<Lead>,
    fenced: bool,
    pending: Traits,
    /// The piece that names the file of the last line, if that was a search's.
    file: Option<u32>,
}

impl Splitter<'_> {
    fn read(&mut self, text: &str) {
        let layout = self.layout;
        let cues = self.cues;
        let is_ignored = |line: &str| layout != Layout::Verbatim && cues.ignores(line);
        let unnumbered =
            |line| if layout == Layout::Output { without_line_number(line, NUMBER_SEPARATORS) } else { line };
        let mut lines = text.lines().map(unnumbered).peekable();
        let mut paragraph = String::new();
        while let Some(mut line) = lines.next() {
            if line.trim_start().starts_with("```")
                && line.matches("```").count() == 1
                && line.len() < tuning::SENTENCE_BYTES
            {
                self.fenced = !self.fenced;
                continue;
            }
            let is_blank =
                if layout == Layout::Verbatim { line.trim().is_empty() } else { !line.contains(char::is_alphanumeric) };
            if is_blank {
                continue;
            }
            if is_ignored(line) {
                self.pending = Traits::AFTER_GAP;
                continue;
            }
            if let Some((file, found)) = search_hit(line).filter(|_| layout == Layout::Output) {
                self.add_search_hit(file, found);
                continue;
            }
            self.file = None;
            let indent = line.len() - line.trim_start().len();
            paragraph.clear();
            self.tidy(line, &mut paragraph);
            let may_wrap = layout != Layout::Verbatim && !self.fenced;
            while let Some(next) = lines.next_if(|next| may_wrap && wraps(line, next) && !is_ignored(next)) {
                // The break stays, since the line before it may be a comment.
                paragraph.push('\n');
                self.tidy(next.trim_start(), &mut paragraph);
                line = next;
            }
            // The model's blocks are examples and schemas, whose lines mean little apart.
            let in_block = layout == Layout::Markdown && self.fenced;
            while let Some(next) = lines.next_if(|next| {
                in_block
                    && paragraph.len() + next.len() < tuning::LINE_BYTES
                    && !next.trim().is_empty()
                    && !next.contains("```")
                    && !is_ignored(next)
            }) {
                paragraph.extend(["\n", next.trim_end()]);
            }
            self.add(&paragraph, indent);
        }
    }

    /// A search names the file on every line. Here it stands once, over them.
    fn add_search_hit(&mut self, file: &str, found: &str) {
        let known =
            self.file.filter(|&at| self.pieces.text(&self.pieces.list[at as usize]).strip_suffix(':') == Some(file));
        let heading = known.unwrap_or_else(|| self.pieces.push(&format!("{file}:"), None, Traits::FILLER));
        self.file = Some(heading);
        let (_, content) = found.split_once([':', '-']).unwrap_or_default();
        if content.contains(char::is_alphanumeric) {
            let first = self.pieces.list.len();
            let mut line = String::new();
            self.outline.clear();
            self.tidy(found, &mut line);
            self.add(&line, 0);
            let is_code = shape(content.trim(), false) & Traits::CODE;
            for piece in &mut self.pieces.list[first..] {
                piece.parent.get_or_insert(heading);
                piece.traits |= is_code;
            }
        }
    }

    fn tidy(&self, line: &str, out: &mut String) {
        if self.layout == Layout::Verbatim || (self.layout == Layout::Markdown && self.fenced) {
            return out.push_str(line.trim_end());
        }
        if self.layout == Layout::Markdown {
            out.push_str(&line[..line.len() - line.trim_start().len()]);
        }
        let start = out.len();
        for (at, word) in line.split_ascii_whitespace().enumerate() {
            out.extend([if at == 0 { "" } else { " " }, word]);
        }
        if let Some(plain) = without_emphasis(&out[start..]) {
            out.replace_range(start.., &plain);
        }
        if self.layout == Layout::Markdown && out.contains("](/") {
            *out = FILE_LINK.replace_all(out, "$1").into_owned();
        }
    }

    fn add(&mut self, line: &str, indent: usize) {
        let bare = line.trim_start();
        let traits = shape(bare, self.fenced);
        let is_row = bare.starts_with('|');
        let in_table = self.pieces.list.last().is_some_and(|last| self.pieces.text(last).trim_start().starts_with('|'));
        if traits.has(Traits::HEADING) {
            self.outline.clear();
        }
        let hangs = |lead: &Lead| match lead.kind {
            LeadKind::Heading => true,
            LeadKind::Opening => {
                indent > lead.indent || (indent == lead.indent && traits.has(Traits::ITEM | Traits::FENCED))
            }
            LeadKind::Item => indent > lead.indent,
        };
        while self.outline.last().is_some_and(|lead| !hangs(lead)) {
            self.outline.pop();
        }
        let is_text = self.layout != Layout::Output || !traits.has(Traits::CODE);
        let mut parent = self.outline.last().map(|lead| lead.piece).filter(|_| is_text);
        let by_sentence = traits.has(Traits::PROSE);
        let mut rest = line;
        let mut first = None;
        let mut last = 0;
        while !rest.is_empty() {
            let (text, after) =
                rest.split_at(first_sentence(rest).filter(|_| by_sentence).unwrap_or_else(|| first_cut(rest)));
            let runs_on = Traits::RUNS_ON.when(first.is_some());
            let asks = text.ends_with(['?', '？']) || (self.layout != Layout::Output && text.contains("? "));
            let ending = Traits::QUESTION.when(asks) | Traits::HEADING.when(text.ends_with(':'));
            let piece = self.pieces.push(text, parent, traits | runs_on | ending | std::mem::take(&mut self.pending));
            // The later sentences of a paragraph lean on its first. A user may drop a rule into any remark.
            if first.is_none() && by_sentence && self.layout != Layout::Verbatim {
                parent = Some(piece);
            }
            first.get_or_insert(piece);
            rest = after;
            last = piece;
        }
        let kind = match () {
            () if self.fenced || !is_text => return,
            () if traits.has(Traits::HEADING) => LeadKind::Heading,
            () if traits.has(Traits::ITEM) && !is_row => LeadKind::Item,
            () if bare.ends_with(':') || (is_row && !in_table) => LeadKind::Opening,
            () if self.layout == Layout::Markdown && !is_row && bare.len() < tuning::LINE_BYTES => LeadKind::Opening,
            () => return,
        };
        let piece = if kind == LeadKind::Opening { last } else { first.unwrap_or(last) };
        self.outline.push(Lead { piece, kind, indent });
    }
}

/// The file, and the rest, of a line such as `src/cart.rs:41:text` or `src/cart.rs-42-text`. A compiler's message has a
/// column too, and stays as it is.
fn search_hit(line: &str) -> Option<(&str, &str)> {
    let bytes = line.as_bytes();
    let slash = memchr::memchr2(b' ', b'/', bytes).filter(|&at| bytes[at] == b'/')?;
    let word = &line[..memchr::memchr(b' ', &bytes[slash..]).map_or(line.len(), |length| slash + length)];
    word.match_indices([':', '-']).find_map(|(at, mark)| {
        let (file, found) = (&line[..at], &line[at + 1..]);
        let after_number = found.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let content = after_number.strip_prefix(mark).filter(|_| after_number.len() < found.len())?;
        let has_column = content.starts_with(|letter: char| letter.is_ascii_digit());
        let is_file = file.rsplit('/').next().is_some_and(|name| name.contains('.')) && !file.contains(':');
        (is_file && !has_column).then_some((file, found))
    })
}

/// Whether a sentence was wrapped from one line to the next.
fn wraps(line: &str, next: &str) -> bool {
    (tuning::SENTENCE_BYTES..tuning::LINE_BYTES).contains(&line.len())
        && line.ends_with(|last: char| last.is_alphabetic() || last == ',')
        && next.trim_start().starts_with(char::is_lowercase)
        && is_prose(line.trim_start())
        && next
            .split_ascii_whitespace()
            .next()
            .is_some_and(|word| word.trim_end_matches(['.', ',']).chars().all(char::is_alphabetic))
}

/// The line without paired `**`. Globs and powers keep theirs.
fn without_emphasis(line: &str) -> Option<String> {
    let (before, rest) = line.split_at(memchr::memchr(b'*', line.as_bytes())?);
    let (bullet, rest) = rest.split_at(if before.is_empty() && rest.starts_with("* ") { 2 } else { 0 });
    let rest = rest.strip_prefix("**")?;
    let (inner, after) = rest.split_once("**")?;
    let opens = (before.is_empty() || before.ends_with([' ', '('])) && !inner.starts_with([' ', '/']);
    let closes = !inner.is_empty() && !inner.ends_with([' ', '/']) && !after.starts_with(char::is_alphanumeric);
    (opens && closes && line.len() < tuning::LONG_BYTES)
        .then(|| [before, bullet, inner, without_emphasis(after).as_deref().unwrap_or(after)].concat())
}

/// Where the first sentence ends, unless it is very short or long, or the next one qualifies it.
fn first_sentence(line: &str) -> Option<usize> {
    const QUALIFIERS: &[&str] =
        &["But ", "However", "Unless", "Except", "Actually", "Instead", "That ", "This ", "It ", "So "];
    let starts_anew = |next: &str| {
        next.starts_with(|first: char| first.is_uppercase() || first == '`')
            && !QUALIFIERS.iter().any(|word| next.starts_with(word))
    };
    let window = line.as_bytes().get(tuning::SENTENCE_BYTES..line.len().min(tuning::PIECE_BYTES))?;
    let mut ends = memchr::memchr_iter(b'.', window).map(|at| tuning::SENTENCE_BYTES + at + 1);
    ends.find(|&end| line[end..].strip_prefix(' ').is_some_and(starts_anew))
}

/// Where the first piece of a line ends.
pub(crate) fn first_cut(line: &str) -> usize {
    if line.len() <= tuning::PIECE_BYTES {
        return line.len();
    }
    let window = &line[..line.floor_char_boundary(tuning::PIECE_BYTES)];
    let after =
        |mark: &str| window.rfind(mark).map(|at| at + mark.trim_end().len()).filter(|&at| at > tuning::PIECE_BYTES / 6);
    let sentence = [". ", "? ", "! ", "。"].into_iter().filter_map(after).max();
    sentence.or_else(|| ["\\n", "; ", ",", " "].into_iter().find_map(after)).unwrap_or(window.len())
}
