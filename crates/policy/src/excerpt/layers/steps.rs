//! Every call that may have had an effect, with what came of it, so that the agent does none of it twice.

use std::{cmp::Reverse, fmt::Write};

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, ToolOutcome, quote, text};

use super::{Context, room::fitted, state::goes_on};
use crate::{
    excerpt::{
        read::{
            Traits,
            action::{
                Purpose,
                step::{Hint, SHELL, Step, cell},
            },
            pieces::Piece,
            words::{self, Term},
        },
        render,
        timeline::{Source, Timeline},
        tuning,
    },
    kit::frame,
};

const TITLE: &str = "\n## Steps: other calls that may have had an effect → what came back";
const GAP: &str = "…";

/// Which rows get room first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// It acts, and it failed or was answered unlike the others of its tool.
    Exception,
    /// It is minor, but tells that a request which is shown again was taken up.
    Response,
    Acts,
    /// A build, a test, or a step of long ago.
    Minor,
    /// Its name suggests that it only reads.
    Lookup,
}

/// One call, or several that are the same.
struct Row<'a> {
    call: &'a Source<'a>,
    step: &'a Step,
    times: usize,
    /// What is known of how it ended.
    mark: &'static str,
    /// For a failure, where it was made again.
    sequel: String,
    /// All of a short result, or the verdict of a long one.
    answer: Vec<&'a str>,
    is_whole: bool,
    /// Whether it was answered as most calls of its tool were.
    is_usual: bool,
    rank: Rank,
    /// How many later rows are of its kind.
    newer: usize,
}

/// The rows of one tool, newest first.
#[derive(Default)]
struct Table<'a> {
    rows: Vec<Row<'a>>,
    /// The keys, where all rows have the same.
    columns: Option<String>,
    /// The newest of the usual answers.
    usual: Vec<&'a str>,
}

/// The rows that have room.
pub(super) struct Steps<'a> {
    tables: Vec<Table<'a>>,
    chosen: Vec<Chosen>,
    /// Whether usual answers show what differs between them.
    with_details: bool,
}

/// A row's table, its index there, and its tokens.
type Chosen = (usize, usize, usize);

impl<'a> Steps<'a> {
    /// None is chosen yet.
    pub fn of(context: &Context<'a>) -> Self {
        Self { tables: tables(context), chosen: Vec::new(), with_details: false }
    }

    /// The calls that have a row, each with whether that says all of its result.
    pub fn listed(&self) -> impl Iterator<Item = (&Source<'_>, bool)> {
        let rows = self.chosen.iter().map(|&(at, row, _)| &self.tables[at].rows[row]);
        rows.map(|row| (row.call, row.is_whole))
    }

    /// The section in `room` tokens. A minor call that `is_shown` elsewhere with its answer needs no row.
    pub fn write(&self, context: &Context<'_>, room: usize, is_shown: impl Fn(&Source<'_>, &[&str]) -> bool) -> String {
        let is_elsewhere = |row: &Row<'_>| {
            let is_minor = row.rank >= Rank::Minor || row.rank == Rank::Response;
            is_minor && row.times == 1 && !row.is_whole && is_shown(row.call, &row.answer)
        };
        let calls_of =
            |table: &Table<'_>| table.rows.iter().filter(|row| !is_elsewhere(row)).map(|row| row.times).sum();
        let calls: Vec<usize> = self.tables.iter().map(calls_of).collect();
        let chosen = self.chosen.iter().filter(|&&(at, row, _)| !is_elsewhere(&self.tables[at].rows[row]));
        let write = |chosen: &[Chosen]| write(&self.tables, &calls, chosen, self.with_details);
        fitted(&mut chosen.copied().collect(), room, context.brief.counter, |(_, _, tokens)| *tokens, write)
    }

    /// Chooses the rows for `room` tokens. Minor steps get at most `minor_room`, and all but lookups `spare` more.
    pub fn choose(&mut self, context: &Context<'_>, room: usize, minor_room: usize, spare: usize) {
        let tables = &self.tables;
        let places = |at: usize| (0..tables[at].rows.len()).map(move |row| (at, row));
        let mut ranked: Vec<_> = (0..tables.len()).flat_map(places).collect();
        // A long list of lookups without their answers says nothing.
        ranked.retain(|&(at, row)| {
            let row = &tables[at].rows[row];
            row.rank != Rank::Lookup || !row.answer.is_empty() || row.newer < tuning::FEW
        });
        // The kinds take turns, so that a rare one is not crowded out, and each thins from its old end.
        ranked.sort_by_key(|&(at, row)| {
            let row = &tables[at].rows[row];
            (row.rank, row.newer, row.call.age)
        });
        let choose = |with_details: bool| {
            let mut chosen = Vec::<Chosen>::new();
            let mut used = 0;
            let mut used_by_minor = 0;
            for &(at, row) in &ranked {
                let rank = tables[at].rows[row].rank;
                let tokens = context.brief.counter.count(&tables[at].line(row, with_details)) + 1;
                used += tokens;
                used_by_minor += if rank >= Rank::Minor { tokens } else { 0 };
                if used > room || used_by_minor > minor_room + if rank == Rank::Lookup { 0 } else { spare } {
                    return (chosen, rank >= Rank::Minor);
                }
                chosen.push((at, row, tokens));
            }
            (chosen, true)
        };
        // What differs between the usual answers, such as a receipt's number, stays for all of them or for none.
        (self.chosen, self.with_details) = match choose(true) {
            (chosen, true) => (chosen, true),
            _ => (choose(false).0, false),
        };
    }
}

/// `calls` says how many calls of each table must be listed or counted.
fn write(tables: &[Table<'_>], calls: &[usize], chosen: &[Chosen], with_details: bool) -> String {
    let mut shown = vec![Vec::new(); tables.len()];
    chosen.iter().for_each(|&(at, row, _)| shown[at].push(row));
    let mut lines = String::new();
    let mut left_out = Vec::new();
    for ((table, calls), mut rows) in tables.iter().zip(calls).zip(shown) {
        let missing = calls - rows.iter().map(|&row| table.rows[row].times).sum::<usize>();
        left_out.extend((missing > 0).then(|| (missing, table.name())));
        if rows.is_empty() {
            continue;
        }
        rows.sort_unstable_by_key(|&row| Reverse(row));
        let has_usual = rows.iter().any(|&row| table.rows[row].is_usual);
        let body: String = rows.iter().map(|&row| table.line(row, with_details)).collect();
        lines.push_str("\n- ");
        quote(&mut lines, &(table.heading(has_usual) + &body));
    }
    if !left_out.is_empty() {
        left_out.sort_by_key(|(calls, _)| Reverse(*calls));
        let others: usize = left_out.iter().skip(tuning::MANY).map(|(calls, _)| calls).sum();
        left_out.truncate(tuning::MANY);
        left_out.extend((others > 0).then_some((others, "other tools")));
        let counts: Vec<_> = left_out.iter().map(|(calls, tool)| format!("{calls} of {tool}")).collect();
        frame::field(&mut lines, "Further calls, not listed here", &counts.join(", "));
    }
    frame::titled(TITLE, lines)
}

impl Table<'_> {
    fn name(&self) -> &str {
        let tool = self.rows[0].step.tool.as_str();
        if tool == SHELL { "the shell" } else { tool }
    }

    fn heading(&self, has_usual: bool) -> String {
        let columns = self.columns.as_ref().map(|columns| format!(" ({columns})")).unwrap_or_default();
        let usual = if has_usual {
            format!(", each answered like this unless it has a →: {}", self.usual.join(", "))
        } else {
            String::new()
        };
        format!("{}{columns}{usual}", self.name())
    }

    fn line(&self, row: usize, with_details: bool) -> String {
        let row = &self.rows[row];
        let cell = |(key, value): &(String, String)| match self.columns.is_some() || key.is_empty() {
            true => value.clone(),
            false => format!("{key}={value}"),
        };
        let cells: Vec<_> = row.step.cells.iter().map(cell).collect();
        let mut line =
            format!("\n#{} {}", row.call.reference, cells.join(if self.columns.is_some() { " | " } else { "; " }));
        line.truncate(line.trim_end().len());
        if !row.step.aim.is_empty() {
            let _ = write!(line, " (for: {})", row.step.aim);
        }
        if row.times > 1 {
            let _ = write!(line, " (and {} like it)", text::counted(row.times - 1, "earlier call"));
        }
        line.extend([row.mark, &row.sequel]);
        let is_echo =
            |field: &str| row.step.cells.iter().any(|(key, value)| field.split_once(": ") == Some((key, value)));
        if !row.is_usual && !row.answer.is_empty() {
            let answer: Vec<_> = row
                .answer
                .iter()
                .filter(|line| row.answer.len() == 1 || !is_echo(line))
                .map(|line| self::cell(line))
                .collect();
            let _ =
                write!(line, " → {}{}", if row.is_whole { "" } else { "… " }, answer.join(" ¦ ").replace("¦ … ¦", GAP));
        } else if with_details {
            let varies = |detail: &&&str| {
                self.rows.iter().take(tuning::MANY).any(|other| other.is_usual && !other.answer.contains(detail))
            };
            row.answer
                .iter()
                .filter(varies)
                .filter(|detail| !is_echo(detail))
                .for_each(|detail| line.extend(["; ", detail]));
        }
        line
    }
}

fn tables<'a>(context: &Context<'a>) -> Vec<Table<'a>> {
    let timeline = context.timeline;
    let mut tables = IndexMap::<&str, Table<'a>>::new();
    let mut places = FxHashMap::default();
    let mut kinds = FxHashMap::<&str, usize>::default();
    let calls = timeline.folded().filter(|(_, source)| source.origin() == Origin::Call);
    // The first steps after a request that is shown again tell that it was taken up.
    let after_request = calls.clone().filter(|(_, call)| context.repeated_request.is_some_and(|at| call.message > at));
    let responses: Vec<_> = after_request.take(tuning::FEW).map(|(at, _)| at).collect();
    for (at, call) in calls.rev() {
        let Some((action, step)) = call.action.and_then(|action| Some((action, action.step.as_ref()?))) else {
            continue;
        };
        // The state lists the files that were changed.
        if action.purpose == Purpose::Write && call.outcome == ToolOutcome::Worked && step.tool != SHELL {
            continue;
        }
        let mut row = Row::of(timeline, call, step);
        if responses.contains(&at) && step.hint != Hint::Reads {
            row.rank = if row.rank < Rank::Minor { Rank::Exception } else { Rank::Response };
        }
        // Of a minor command, only the last run matters.
        let answer = (row.rank < Rank::Minor).then(|| (row.mark, row.answer.clone()));
        let table = tables.entry(&step.tool).or_default();
        let place = *places.entry((&step.tool, &action.folder, &step.cells, answer)).or_insert(table.rows.len());
        match table.rows.get_mut(place) {
            Some(same) => same.times += 1,
            None => {
                let newer = kinds.entry(&action.kind).or_default();
                table.rows.push(Row { newer: *newer, ..row });
                *newer += 1;
            }
        }
    }
    tables.into_values().rev().map(with_what_rows_share).collect()
}

impl<'a> Row<'a> {
    fn of(timeline: &'a Timeline<'a>, call: &'a Source<'a>, step: &'a Step) -> Self {
        let result = timeline.partner(call);
        let mark = match result {
            None => " (no result)",
            Some(result) if result.result().is_some_and(goes_on) => " (had not ended yet)",
            // The part that failed may be another.
            Some(_) if call.failed() && step.tool == SHELL => " (its command line failed)",
            Some(_) if call.failed() => " (failed)",
            Some(_) => "",
        };
        let pieces = result.map(|result| &result.passage.pieces);
        let is_short = pieces.is_none_or(|pieces| pieces.all_text().len() <= tuning::ROW_BYTES && !pieces.is_partial);
        // A tool that answers at length was most likely called for its answer.
        let acts = match step.hint {
            Hint::Changes => true,
            Hint::None if step.tool == SHELL || (call.failed() && call.purpose() == Some(Purpose::Write)) => false,
            Hint::None => is_short && pieces.is_none_or(|pieces| !pieces.list.is_empty() || mark.is_empty()),
            Hint::Reads => false,
        };
        let lines = result.into_iter().flat_map(Source::lines);
        let answer: Vec<_> = if is_short && ((acts && step.tool != SHELL) || lines.clone().count() <= 1) {
            let with_gap = |(line, piece): (&'a str, &Piece)| {
                [if piece.traits.has(Traits::AFTER_GAP) { GAP } else { "" }, line.trim()]
            };
            lines.flat_map(with_gap).filter(|line| !line.is_empty()).collect()
        } else if acts || call.failed() || step.tool == SHELL {
            let verdict = pieces.and_then(|pieces| pieces.verdict(call.failed()));
            let is_id = |at: usize, traits: Traits| at == 0 && traits.has(Traits::RECORD) && acts && step.tool != SHELL;
            let telling = lines.enumerate().filter(|(at, (_, piece))| Some(*at) == verdict || is_id(*at, piece.traits));
            telling.map(|(_, (line, _))| without_echo(line.trim(), step)).collect()
        } else {
            Vec::new()
        };
        let rank = match acts && !call.is_old() {
            true if !mark.is_empty() && call.repeated_by.is_none() && step.tool != SHELL => Rank::Exception,
            true => Rank::Acts,
            false if step.hint == Hint::Reads => Rank::Lookup,
            false => Rank::Minor,
        };
        let is_whole = pieces.is_some_and(|pieces| pieces.list.len() <= answer.len())
            && answer.iter().all(|line| line.len() <= tuning::CELL_BYTES);
        let sequel = if call.failed() { render::later_run(timeline, call) } else { String::new() };
        Self { call, step, times: 1, mark, sequel, answer, is_whole, is_usual: false, rank, newer: 0 }
    }

    /// The same for answers that differ only in their values, and in what they echo of their calls.
    fn form_of_answer(&self) -> Term {
        let given = self.call.passage.pieces.all_terms();
        let terms: Vec<_> = [self.mark].iter().chain(&self.answer).flat_map(|line| words::terms(line)).collect();
        Term::of_all(terms.iter().filter(|term| !term.is_value() && !given.contains(term)))
    }
}

/// Git repeats a commit's message after its hash.
fn without_echo<'a>(line: &'a str, step: &Step) -> &'a str {
    let is_given =
        |rest: &str| step.cells.iter().any(|(_, given)| given.contains(text::head(rest, tuning::SENTENCE_BYTES / 2)));
    line.split_once("] ").filter(|(_, rest)| is_given(rest)).map_or(line, |(hash, _)| &line[..=hash.len()])
}

/// Finds a table's columns, and its usual answer.
fn with_what_rows_share(mut table: Table<'_>) -> Table<'_> {
    let rows = &mut table.rows;
    if rows.len() < tuning::FEW || rows[0].step.tool == SHELL {
        return table;
    }
    let keys = |row: &Row<'_>| row.step.cells.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>();
    let fits = |row: &Row<'_>| {
        keys(row) == keys(&rows[0]) && row.step.cells.iter().all(|(key, value)| !key.is_empty() && !value.contains('|'))
    };
    table.columns = (rows.iter().all(fits) && !keys(&rows[0]).is_empty()).then(|| keys(&rows[0]).join(" | "));

    let forms: Vec<_> = rows.iter().map(Row::form_of_answer).collect();
    let usual_form = held_by_most(forms.iter(), rows.len()).into_iter().next();
    // A line that most answers have word for word, such as `code: 200`, must be in a usual one.
    let usual_lines = held_by_most(rows.iter().flat_map(|row| row.answer.iter().copied()), rows.len());
    for (row, form) in rows.iter_mut().zip(&forms) {
        let has_usual_lines = usual_lines.iter().all(|line| row.answer.contains(line));
        row.is_usual = Some(form) == usual_form && has_usual_lines && row.mark.is_empty() && !row.answer.is_empty();
    }
    table.usual = rows.iter().find(|row| row.is_usual).map(|row| row.answer.clone()).unwrap_or_default();
    for row in rows.iter_mut().filter(|row| !row.is_usual && !table.usual.is_empty()) {
        row.rank = if row.rank == Rank::Acts { Rank::Exception } else { row.rank };
        // Without an arrow it would read as usual.
        row.answer.extend(row.answer.is_empty().then_some("(not shown)"));
    }
    table
}

/// The items that over half of so many rows have.
fn held_by_most<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>, rows: usize) -> FxHashSet<T> {
    let mut counts = FxHashMap::<T, usize>::default();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().filter(|(_, count)| count * 2 > rows).map(|(item, _)| item).collect()
}
