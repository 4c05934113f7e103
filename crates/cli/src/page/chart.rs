//! The history's size and the context's, message by message.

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
    let (mut history, mut context) = (0, 0);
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

pub fn render(inspection: &Inspection) -> String {
    let moments = moments(inspection);
    let sizes = moments.iter().flat_map(|at| [at.history, at.context, at.request.map_or(0, |request| request.tokens)]);
    let top = sizes.max().unwrap_or(0).max(1);
    let x = |count: usize| LEFT + (WIDTH - LEFT - RIGHT) * count as f64 / moments.len().max(1) as f64;
    let y = |tokens: usize| HEIGHT - MARGIN - (HEIGHT - 2.0 * MARGIN) * tokens as f64 / top as f64;
    let point = |count, tokens| format!("{:.1},{:.1} ", x(count), y(tokens));
    let (mut axes, mut marks, mut labelled) = (String::new(), String::new(), f64::MIN);
    for tokens in (0..=top).step_by(grid_step(top)) {
        let (level, end) = (y(tokens), WIDTH - RIGHT);
        axes += &format!("<path class=\"grid\" d=\"M{LEFT} {level:.1}H{end}\"/>");
        axes += &format!("<text class=\"size\" x=\"{}\" y=\"{level:.1}\">{}</text>", LEFT - 8.0, Grouped(tokens));
    }
    let (mut history, mut context) = (point(0, 0), point(0, 0));
    for (count, moment) in (1..).zip(&moments) {
        let at = x(count);
        if count % grid_step(moments.len()) == 0 {
            axes += &format!("<text x=\"{at:.1}\" y=\"{}\">#{}</text>", HEIGHT - 6.0, moment.reference);
        }
        history += &point(count, moment.history);
        context += &point(count, moment.context);
        let Some(request) = moment.request else { continue };
        context += &point(count, request.tokens);
        if !request.sections.is_empty() {
            let (gate, level) = (request.decision.gate, y(moment.context));
            let title = format!(
                "#{}: {gate}, {} to {} tokens",
                moment.reference,
                Grouped(moment.context),
                Grouped(request.tokens)
            );
            marks += &format!("<circle cx=\"{at:.1}\" cy=\"{level:.1}\" r=\"4\"><title>{title}</title></circle>");
            if at - labelled >= LABEL_WIDTH {
                marks += &format!("<text class=\"gate\" x=\"{at:.1}\" y=\"{:.1}\">{gate}</text>", level - 9.0);
                labelled = at;
            }
        }
    }
    format!(
        "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"Tokens of history and of context, by message\">\
         {axes}<polyline class=\"history\" points=\"{history}\"/><polyline class=\"context\" points=\"{context}\"/>{marks}</svg>\
         <p class=\"legend\"><span><i class=\"history\"></i>the whole history</span><span><i class=\"c0\"></i>the context</span></p>"
    )
}
