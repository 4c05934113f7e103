//! The flags for the user's own patterns and words. Each can be given several times, and its variable holds one a line.

use clap::Args;
use throughline::{Cues, Result};

/// Parts the values in a variable, and those of a list in the configuration file.
pub const SEPARATOR: char = '\n';

type Add = fn(Cues, &str) -> Result<Cues>;

#[derive(Args, Clone)]
#[command(next_help_heading = "Your own patterns and words")]
pub struct CuesArgs {
    /// A regular expression for names that must stay exact, such as 'ORD-\d+'
    #[arg(long, env = "THROUGHLINE_ANCHORS", value_name = "PATTERN", value_delimiter = SEPARATOR, allow_hyphen_values = true, value_parser = parser(Cues::with_anchor))]
    anchors: Vec<Cue>,
    /// A regular expression for lines that a checkpoint leaves out
    #[arg(long, env = "THROUGHLINE_IGNORE", value_name = "PATTERN", value_delimiter = SEPARATOR, allow_hyphen_values = true, value_parser = parser(Cues::with_ignored))]
    ignore: Vec<Cue>,
    /// A word or phrase that marks a standing rule, as "never" does
    #[arg(long, env = "THROUGHLINE_RULE_WORDS", value_name = "WORD", value_delimiter = SEPARATOR, value_parser = parser(Cues::with_rule_word))]
    rule_words: Vec<Cue>,
    /// A word or phrase that marks a correction, as "actually" does
    #[arg(long, env = "THROUGHLINE_CORRECTION_WORDS", value_name = "WORD", value_delimiter = SEPARATOR, value_parser = parser(Cues::with_correction_word))]
    correction_words: Vec<Cue>,
    /// A tool whose calls change nothing
    #[arg(long, env = "THROUGHLINE_READ_ONLY_TOOLS", value_name = "NAME", value_delimiter = SEPARATOR)]
    read_only_tools: Vec<String>,
}

/// One value, read.
#[derive(Clone)]
struct Cue(Cues);

fn parser(add: Add) -> impl Fn(&str) -> Result<Cue> + Clone {
    move |line| match line.trim_end_matches('\r') {
        "" => Ok(Cue(Cues::default())),
        value => add(Cues::default(), value).map(Cue),
    }
}

impl CuesArgs {
    pub fn cues(&self) -> Cues {
        let given = [&self.anchors, &self.ignore, &self.rule_words, &self.correction_words].into_iter().flatten();
        let tools = Cues::default().with_read_only_tools(self.read_only_tools.iter().map(|name| name.trim()));
        given.fold(tools, |all, Cue(one)| all.with_all(one))
    }
}
