use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use throughline_core::{
    Reference, Transcript,
    text::{counted, day_of},
    tools,
};
use throughline_engine::{Address, AskedNote, Engine, Inspection};
use throughline_eval::{
    report::table::{MISSING, Table},
    savings::{Assumptions, Bill, Comparison, against_host_alone},
};

use crate::{args::Global, output, overview, settings};

pub const USUAL_DAYS: u64 = 30;
pub const USUAL_PRICE: f64 = 3.0;
/// The median of the summaries in the Claude Code logs that we measured.
const SUMMARY_SECONDS: u64 = 99;
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Args)]
#[command(after_help = "Examples:\n  throughline stats\n  throughline stats --days 7 --input-price 5 --json")]
pub struct Stats {
    /// How far to look back
    #[arg(long, value_name = "N", default_value_t = USUAL_DAYS)]
    days: u64,
    /// Dollars for a million tokens of plain input
    #[arg(long, value_name = "DOLLARS", default_value_t = USUAL_PRICE, value_parser = settings::price)]
    input_price: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One project on one day, in UTC.
#[derive(Default, Serialize)]
pub struct Row {
    day: String,
    project: String,
    compactions: u64,
    seconds_avoided: u64,
    searches: usize,
    /// The model calls for hand-over notes.
    notes: usize,
    /// Their input and output, as far as the provider reported it.
    note_tokens: usize,
    /// The input that the provider reported, that of the notes included.
    tokens: usize,
    tokens_saved: i64,
    dollars: f64,
    dollars_saved: f64,
}

impl Stats {
    pub async fn run(self, global: &Global) -> Result<()> {
        let engine = global.engine_for_reading().await?;
        let rows = rows(&engine, &global.address(None), None, self.days, self.input_price).await?;
        if self.json { output::json(&rows) } else { Ok(output::line(text(&rows, self.input_price))?) }
    }
}

/// What a session was billed, beside what its agent alone would have sent.
pub fn comparisons(session: &Inspection) -> Vec<Comparison> {
    let mut assumptions = Assumptions::default();
    let agent = throughline_hosts::named(&session.session.key.host).and_then(|host| host.requests.as_ref());
    if let Some((agent, newest)) = agent.zip(session.originals.last()) {
        let mut log =
            Transcript::new(newest.message.format(), session.originals.iter().map(|it| it.message.clone()).collect());
        log.model = session.requests.last().and_then(|request| request.model.clone());
        assumptions.agents_limit = Some((agent.limit)(&log, &Default::default()));
    }
    against_host_alone(session, &assumptions)
}

/// Of all sessions at the address, or of those within a folder.
pub async fn rows(engine: &Engine, address: &Address, within: Option<&str>, days: u64, price: f64) -> Result<Vec<Row>> {
    let since =
        SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs().saturating_sub(days.saturating_mul(DAY.as_secs()));
    let mut rows = BTreeMap::new();
    for session in engine.sessions(address).await? {
        let project = session.project.as_deref().unwrap_or(MISSING);
        if session.updated >= since && within.is_none_or(|folder| Path::new(project).starts_with(folder)) {
            let session = engine.inspect(&Address::from(&session.key)).await?;
            for (time, event) in events(&session, price).into_iter().filter(|(time, _)| *time >= since) {
                let day = day_of(time).unwrap_or_default();
                let empty = || Row { day: day.clone(), project: project.to_owned(), ..Row::default() };
                rows.entry((day.clone(), project.to_owned())).or_insert_with(empty).add(&event);
            }
        }
    }
    Ok(rows.into_values().collect())
}

/// Each compaction, note, search and request with its time. What a session inherits is counted for its parent.
fn events(session: &Inspection, price: f64) -> Vec<(u64, Row)> {
    let inherited = session.session.parent.as_ref().map_or(Reference::default(), |parent| parent.newest);
    let undated = session.session.updated;
    let mut events = Vec::new();
    let mut since = inherited;
    for compaction in overview::compactions(session).filter(|compaction| compaction.leaf > inherited) {
        let note = session.notes.iter().find(|note| since < note.leaf && note.leaf <= compaction.leaf);
        let has_waited = match note {
            Some(note) => note.leaf == compaction.leaf,
            None => compaction.sections.iter().any(|section| section.name == "summary"),
        };
        let seconds_avoided = if has_waited { 0 } else { SUMMARY_SECONDS };
        events.push((compaction.time, Row { compactions: 1, seconds_avoided, ..Row::default() }));
        since = compaction.leaf;
    }
    for note in &session.notes {
        let next_request = session.requests.iter().find(|request| request.leaf >= note.leaf);
        events.push((next_request.map_or(undated, |request| request.time), Row::of_note(note, price)));
    }
    for original in session.originals.iter().filter(|original| original.reference > inherited) {
        let searches = original.message.calls().filter(|call| tools::is_lookup(call)).count();
        if searches > 0 {
            events.push((original.message.provenance().time.unwrap_or(undated), Row { searches, ..Row::default() }));
        }
    }
    for Comparison { time, billed, alone, .. } in comparisons(session).into_iter().filter(|it| it.reply > inherited) {
        let row = Row {
            tokens: billed.input,
            tokens_saved: alone.input as i64 - billed.input as i64,
            dollars: billed.cost * price / 1e6,
            dollars_saved: (alone.cost - billed.cost) * price / 1e6,
            ..Row::default()
        };
        events.push((time.unwrap_or(undated), row));
    }
    events
}

impl Row {
    fn of_note(note: &AskedNote, price: f64) -> Self {
        let bill = Bill::of_spent(note.spent, &Assumptions::default());
        let dollars = bill.cost * price / 1e6;
        Self {
            notes: 1,
            note_tokens: bill.input + bill.output,
            tokens: bill.input,
            tokens_saved: -(bill.input as i64),
            dollars,
            dollars_saved: -dollars,
            ..Self::default()
        }
    }

    fn add(&mut self, other: &Self) {
        self.compactions += other.compactions;
        self.seconds_avoided += other.seconds_avoided;
        self.searches += other.searches;
        self.notes += other.notes;
        self.note_tokens += other.note_tokens;
        self.tokens += other.tokens;
        self.tokens_saved += other.tokens_saved;
        self.dollars += other.dollars;
        self.dollars_saved += other.dollars_saved;
    }

    fn cells(&self) -> Vec<String> {
        let sign = if self.tokens_saved < 0 { "-" } else { "" };
        let billed = [
            overview::tokens(self.tokens),
            format!("{sign}{}", overview::tokens(self.tokens_saved.unsigned_abs() as usize)),
            format!("${:.2}", self.dollars),
            format!("${:.2}", self.dollars_saved),
        ];
        let waiting = format!("{} min", (self.seconds_avoided + 30) / 60);
        let mut cells = vec![self.compactions.to_string(), waiting, self.searches.to_string()];
        cells.extend(billed.map(|cell| if self.tokens == 0 { MISSING.to_owned() } else { cell }));
        cells
    }
}

pub fn text(rows: &[Row], price: f64) -> String {
    let heading = ["Day and project", "Compactions", "Waiting avoided", "Searches", "Input", "Saved", "Cost", "Saved"];
    let mut table = Table::new(heading);
    let mut total = Row::default();
    for row in rows {
        let name =
            Path::new(&row.project).file_name().map_or(row.project.as_str().into(), |name| name.to_string_lossy());
        table.row(format!("{} {name}", row.day), row.cells());
        total.add(row);
    }
    table.row("All", total.cells());
    format!(
        "{}\n\nInput is what the provider reported, and cost takes ${price:.2} a million tokens of it.\n\
         Both include the {} tokens that it reported for {}.\n\
         Saved is an estimate against the agent alone, with the model calls for its own summaries.\n\
         Waiting takes {SUMMARY_SECONDS} s for each summary that nobody had to wait for.",
        table.aligned(),
        overview::tokens(total.note_tokens),
        counted(total.notes, "hand-over note"),
    )
}
