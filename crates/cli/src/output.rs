//! Results go to stdout; notes and progress go to stderr.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use throughline_core::Repair;

/// More than this many repairs are summed up, since the report has them all.
const REPAIRS_SHOWN: usize = 5;

/// Prints exactly this text, unless a terminal would obey it. A reader that has left, as `head` does, stops no work
/// and hides no failure.
pub fn text(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = if stdout.is_terminal() {
        stdout.write_all(harmless(text).as_bytes())
    } else {
        stdout.write_all(text.as_bytes())
    };
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed,
    }
}

pub fn line(line: impl Display) -> io::Result<()> {
    text(&format!("{line}\n"))
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(line(serde_json::to_string(value)?)?)
}

/// A closed stderr must not stop the work.
pub fn note(note: impl Display) {
    writeln!(io::stderr(), "{}", harmless(&note.to_string())).ok();
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|text| note(format_args!("note: {text}")));
}

pub fn repairs(repairs: &[Repair]) {
    for repair in repairs.iter().take(REPAIRS_SHOWN) {
        note(format_args!("repaired #{}: {}", repair.reference, repair.detail));
    }
    if repairs.len() > REPAIRS_SHOWN {
        note(format_args!("and {} more repairs", repairs.len() - REPAIRS_SHOWN));
    }
}

/// Shown only on a terminal, and gone when it is dropped.
pub fn spinner(doing: &'static str) -> ProgressBar {
    progress(ProgressBar::new_spinner().with_message(doing), "{spinner} {msg} {elapsed}")
}

/// Shows what is being done beside a spinner, or as a note where there is no terminal.
pub fn status_of(spinner: &ProgressBar) -> impl Fn(&str) + use<> {
    let spinner = spinner.downgrade();
    move |doing| match spinner.upgrade().filter(|spinner| !spinner.is_hidden()) {
        Some(spinner) => spinner.set_message(doing.to_owned()),
        None => note(doing),
    }
}

/// A bar over this many bytes. Shown only on a terminal, and gone when it is dropped.
pub fn bar(bytes: u64) -> ProgressBar {
    progress(ProgressBar::new(bytes), "{bar:30} {bytes}/{total_bytes} {wide_msg}")
}

/// A bar over things of this name, whose number is set later.
pub fn counter(things: &'static str) -> ProgressBar {
    progress(ProgressBar::new(0).with_message(things), "{bar:30} {pos}/{len} {msg}")
}

fn progress(bar: ProgressBar, template: &str) -> ProgressBar {
    if bar.is_hidden() {
        return bar;
    }
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

/// Writes control characters as JSON does, so that JSON stays valid. Line ends and tabs stay.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            shown.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Text from a log or a model, made safe for one line of a terminal.
pub fn one_line(text: &str) -> String {
    let escaped = |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(escaped).collect()
}
