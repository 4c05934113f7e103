//! Prometheus metrics. No label holds anything that a client chose.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use throughline_core::Usage;
use throughline_engine::Report;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled = Family<[(&'static str, String); 1], Counter>;

/// What a proxy has done so far. Clones go on counting with it.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    requests: Counter,
    compactions: Counter,
    notes: Counter,
}

impl Totals {
    /// The requests of conversations that it has read.
    pub fn requests(&self) -> u64 {
        self.requests.get()
    }

    /// How many of them it compacted anew.
    pub fn compactions(&self) -> u64 {
        self.compactions.get()
    }

    /// The hand-over notes that it has asked for.
    pub fn notes(&self) -> u64 {
        self.notes.get()
    }
}

pub(super) struct Metrics {
    registry: Registry,
    requests: Labelled,
    compactions: Labelled,
    retries: Labelled,
    tokens_saved: Counter,
    pub totals: Totals,
    pub lookups: Counter,
    pub store_failures: Counter,
    pub notes: Counter,
    note_input: Counter,
    note_cache_read: Counter,
    note_output: Counter,
    pub notes_pending: Gauge,
    pub added_latency: Histogram,
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("throughline");
        let mut labelled = |name, help| register(&mut registry, name, help, Labelled::default());
        let requests = labelled("requests", "Requests, by how they were handled");
        let compactions = labelled("compactions", "Compactions, by the gate that fired");
        let retries = labelled("retries", "Requests that the upstream refused and got again in another shape");
        let mut counter = |name, help| register(&mut registry, name, help, Counter::default());
        let tokens_saved = counter("tokens_saved", "Tokens that clients sent and the upstream did not get");
        let notes = counter("notes", "Requests for a hand-over note");
        let note_input = counter("note_input_tokens", "Tokens of their prompts, cached or not");
        let note_cache_read = counter("note_cache_read_tokens", "Those of them that were read from the cache");
        let note_output = counter("note_output_tokens", "Tokens of their replies");
        let lookups = counter("lookups", "Calls of the recovery tools");
        let store_failures = counter("store_failures", "Times that the store failed or took too long");
        let notes_pending =
            register(&mut registry, "notes_pending", "Hand-over notes that are being written", Gauge::default());
        let added_latency = register(
            &mut registry,
            "added_latency_seconds",
            "From a request's last byte until its history is ready to send",
            Histogram::new(exponential_buckets(0.001, 2.0, 15)),
        );
        Self {
            registry,
            requests,
            compactions,
            retries,
            tokens_saved,
            totals: Totals { notes: notes.clone(), ..Totals::default() },
            notes,
            note_input,
            note_cache_read,
            note_output,
            notes_pending,
            lookups,
            store_failures,
            added_latency,
        }
    }
}

impl Metrics {
    pub fn request(&self, handling: &str) {
        self.requests.get_or_create(&[("handling", handling.to_owned())]).inc();
    }

    pub fn retry(&self, reason: &str) {
        self.retries.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    pub fn prepared(&self, report: &Report) {
        self.totals.requests.inc();
        if report.compacted {
            self.totals.compactions.inc();
            self.compactions.get_or_create(&[("gate", report.decision.gate.to_string())]).inc();
        }
    }

    pub fn accepted(&self, report: &Report) {
        self.tokens_saved.inc_by(report.tokens_before.saturating_sub(report.tokens_after) as u64);
    }

    pub fn note_cost(&self, usage: Usage) {
        self.note_input.inc_by(usage.input as u64);
        self.note_cache_read.inc_by(usage.cache_read as u64);
        self.note_output.inc_by(usage.output as u64);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
