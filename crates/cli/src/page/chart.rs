//! The history's size and the context's, message by message.

use maud::{Markup, html};
use throughline_core::Reference;
use throughline_engine::{Inspection, SentRequest};

use super::html::Grouped;

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 250.0;
const LEFT: f64 = 70.0;
const RIGHT: f64 = 40.0;
const MARGIN: f64 = 24.0;
/// A gate's name needs this much room; where compactions stand closer, their tooltips and the table have it.
const LABEL_WIDTH: f64 = 64.0;

/// The sizes once one more message has arrived.
struct Moment<'a> {
    reference: Reference,
    history: usize,
    context: usize,
    /// The request that ended on it.
    request: Option<&'a SentRequest>,
}

fn moments(inspection: &Inspection) -> Vec<Moment<'_>> {
    let requests: std::collections::HashMap<_, _> = inspection.requests.iter().map(|sent| (sent.leaf, sent)).collect();
    let mut history = 0;
    let mut context = 0;
    let moment = |original: &throughline_core::Original| {
        let request = requests.get(&original.reference).copied();
        history += original.tokens;
        let arrived = context + original.tokens;
        context = request.map_or(arrived, |request| request.tokens);
        Moment { reference: original.reference, history, context: arrived, request }
    };
    inspection.originals.iter().map(moment).collect()
}

/// A round distance between grid lines.
fn grid_step(top: usize) -> usize {
    let power = 10_usize.pow((top / 4).max(1).ilog10());
    [1, 2, 5, 10].into_iter().map(|factor| factor * power).find(|step| step * 5 >= top).unwrap_or(power * 10)
}

/// From messages and tokens to the picture's coordinates, in tenths of a pixel.
struct Scale {
    messages: usize,
    tokens: usize,
}

impl Scale {
    fn x(&self, count: usize) -> f64 {
        tenths(LEFT + (WIDTH - LEFT - RIGHT) * count as f64 / self.messages.max(1) as f64)
    }

    fn y(&self, tokens: usize) -> f64 {
        tenths(HEIGHT - MARGIN - (HEIGHT - 2.0 * MARGIN) * tokens as f64 / self.tokens as f64)
    }

    /// A line from the origin through the sizes at each moment.
    fn points(&self, moments: &[Moment<'_>], sizes: impl Fn(&Moment<'_>) -> Vec<usize>) -> String {
        let mut points = vec![(0, 0)];
        for (count, moment) in (1..).zip(moments) {
            points.extend(sizes(moment).into_iter().map(|tokens| (count, tokens)));
        }
        points.into_iter().map(|(count, tokens)| format!("{},{} ", self.x(count), self.y(tokens))).collect()
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

pub fn render(inspection: &Inspection) -> Markup {
    let moments = moments(inspection);
    let history = |moment: &Moment<'_>| vec![moment.history];
    let context =
        |moment: &Moment<'_>| [moment.context].into_iter().chain(moment.request.map(|sent| sent.tokens)).collect();
    let top = moments.iter().flat_map(|moment| [history(moment), context(moment)].concat()).max();
    let scale = Scale { messages: moments.len(), tokens: top.unwrap_or(0).max(1) };
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label="Tokens of history and of context, by message" {
            (axes(&moments, &scale))
            polyline.history points=(scale.points(&moments, history)) {}
            polyline.context points=(scale.points(&moments, context)) {}
            (compactions(&moments, &scale))
        }
        p.legend {
            span { i.history {} "the whole history" }
            span { i.c0 {} "the context" }
        }
    }
}

fn axes(moments: &[Moment<'_>], scale: &Scale) -> Markup {
    let numbered = (1..).zip(moments).filter(|(count, _)| count % grid_step(moments.len()) == 0);
    html! {
        @for tokens in (0..=scale.tokens).step_by(grid_step(scale.tokens)) {
            path.grid d={ "M" (LEFT) " " (scale.y(tokens)) "H" (WIDTH - RIGHT) } {}
            text.size x=(LEFT - 8.0) y=(scale.y(tokens)) { (Grouped(tokens)) }
        }
        @for (count, moment) in numbered {
            text x=(scale.x(count)) y=(HEIGHT - 6.0) { "#" (moment.reference) }
        }
    }
}

fn compactions(moments: &[Moment<'_>], scale: &Scale) -> Markup {
    let mut marks = Vec::new();
    let mut last_label = f64::MIN;
    for (count, moment) in (1..).zip(moments) {
        let Some(request) = moment.request.filter(|request| !request.sections.is_empty()) else { continue };
        let gate = request.decision.gate;
        let x = scale.x(count);
        let y = scale.y(moment.context);
        let has_label = x - last_label >= LABEL_WIDTH;
        if has_label {
            last_label = x;
        }
        marks.push(html! {
            circle cx=(x) cy=(y) r="4" {
                title { "#" (moment.reference) ": " (gate) ", " (Grouped(moment.context)) " to " (Grouped(request.tokens)) " tokens" }
            }
            @if has_label { text.gate x=(x) y=(tenths(y - 9.0)) { (gate) } }
        });
    }
    html! { @for mark in marks { (mark) } }
}
