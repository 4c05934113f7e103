//! The history's size and the context's, message by message.

use std::collections::HashMap;

use maud::{Markup, PreEscaped};
use throughline_engine::Inspection;
use throughline_eval::chart::{Chart, Point};

pub fn render(inspection: &Inspection) -> Markup {
    let requests: HashMap<_, _> = inspection.requests.iter().map(|sent| (sent.leaf, sent)).collect();
    let mut points = Vec::new();
    let mut history = 0;
    let mut context = 0;
    for original in &inspection.originals {
        let point = |line, tokens: usize| Point::new(line, original.reference.0 as f64, tokens as f64 / 1e3);
        history += original.tokens;
        context += original.tokens;
        points.push(point("history", history));

        let mut arrived = point("context", context);
        let request = requests.get(&original.reference);
        arrived.mark = request.filter(|sent| !sent.sections.is_empty()).map(|sent| sent.decision.gate.to_string());
        points.push(arrived);
        if let Some(request) = request {
            context = request.tokens;
            points.push(point("context", context));
        }
    }
    PreEscaped(Chart::new("Thousands of tokens", "message", points).inline())
}
