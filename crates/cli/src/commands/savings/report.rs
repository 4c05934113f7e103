//! How the savings read.

use serde_json::{Value, json};
use throughline::Trigger;
use throughline_eval::{
    report::table::{MISSING, Table},
    savings::{Assumptions, Bill, Outcome},
};

use super::Tally;

/// A smaller saving is within what a simulation gets wrong.
const WORTH_SWITCHING: f64 = 0.02;

pub struct Report<'a> {
    pub tally: &'a Tally,
    pub assumptions: &'a Assumptions,
    /// In dollars a million tokens.
    pub input_price: f64,
}

impl Report<'_> {
    pub fn text(&self) -> String {
        let hosts: Vec<_> = self.tally.hosts.iter().map(|(host, logs)| format!("{host}: {logs}")).collect();
        let requests = self.tally.savings.logged().requests;
        let opening = format!("A simulation of the {requests} requests in your logs ({}).", hosts.join(", "));
        let advice = match self.command() {
            Some(command) => format!("To turn on the cheapest:\n\n  {command}"),
            None => "No trigger saves much on these logs. Compaction pays in long sessions.".to_owned(),
        };
        [opening, self.table().aligned(), self.method(), advice].join("\n\n") + "\n"
    }

    fn table(&self) -> Table {
        let mut table =
            Table::new(["Trigger", "Input", "Cached", "Compactions", "Cost", "Saved", "Next edit", "Next value"]);
        let cells = |bill: &Bill, shares: [Option<f64>; 3]| {
            let own = [
                format!("{:.1}M", bill.input as f64 / 1e6),
                percent(Some(bill.cached as f64 / bill.input as f64)),
                bill.compactions.to_string(),
                format!("${:.2}", self.dollars(bill)),
            ];
            own.into_iter().chain(shares.map(percent))
        };
        table.row("as logged", cells(&self.tally.savings.logged(), [None; 3]));
        for Outcome { trigger, bill, saved, next_edit, next_value, .. } in self.tally.savings.outcomes() {
            let name = if trigger == Trigger::default() { format!("{trigger} (default)") } else { trigger.to_string() };
            table.row(name, cells(&bill, [Some(saved), next_edit, next_value]));
        }
        table
    }

    fn method(&self) -> String {
        let Assumptions { prices, output_price, counts_notes, .. } = self.assumptions;
        format!(
            "Cost takes ${:.2} a million tokens of input and ${:.2} of output (--input-price, --output-price).\n\
             Reading the cache costs {} times the input's price, and writing it {}. Subscriptions differ.\n\
             Next edit and next value: how much of what the agent used next was in view without a search.\n\
             Those two were measured on {} of the largest logs.\n\
             {} one model call, read from the cache, with 1,500 tokens of output.\n\
             The agent does what it did: no extra search or read is counted.",
            self.input_price,
            self.input_price * output_price,
            prices.cache_read,
            prices.cache_write.map_or("1.25 times, or 2 for an hour".to_owned(), |price| format!("{price} times")),
            self.tally.probed,
            if *counts_notes { "Each of its summaries and our hand-over notes is" } else { "Each of its summaries is" },
        )
    }

    pub fn json(&self) -> Value {
        let bill = |bill: &Bill| {
            json!({
                "requests": bill.requests, "input": bill.input, "cached": bill.cached, "output": bill.output,
                "compactions": bill.compactions, "dollars": self.dollars(bill),
            })
        };
        let trigger = |outcome: &Outcome| {
            json!({
                "trigger": outcome.trigger.name(), "bill": bill(&outcome.bill), "saved": outcome.saved,
                "next_edit": outcome.next_edit, "next_value": outcome.next_value,
            })
        };
        json!({
            "simulation": true,
            "logs": self.tally.hosts,
            "logs_probed": self.tally.probed,
            "logged": bill(&self.tally.savings.logged()),
            "triggers": self.tally.savings.outcomes().iter().map(trigger).collect::<Vec<_>>(),
            "command": self.command(),
        })
    }

    fn dollars(&self, bill: &Bill) -> f64 {
        bill.cost * self.input_price / 1e6
    }

    fn command(&self) -> Option<String> {
        let outcomes = self.tally.savings.outcomes();
        let best = outcomes.iter().min_by(|one, other| one.bill.cost.total_cmp(&other.bill.cost))?;
        let (host, _) = self.tally.hosts.iter().max_by_key(|(_, logs)| **logs)?;
        let program = throughline_hosts::named(host).map_or("YOUR-AGENT", |host| host.program);
        (best.saved >= WORTH_SWITCHING).then(|| format!("throughline run --trigger {} -- {program}", best.trigger))
    }
}

fn percent(share: Option<f64>) -> String {
    share.map_or(MISSING.to_owned(), |share| format!("{}%", (100.0 * share).round() as i64))
}
