//! Line charts as SVG, side by side under one legend.

use maud::{Markup, html};

/// Okabe and Ito's palette, which stays distinct for colour-blind readers.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 320.0;
/// The edges of the axes within a panel. The right one is counted from its end.
const LEFT: f64 = 46.0;
const RIGHT: f64 = 24.0;
const TOP: f64 = 58.0;
const BOTTOM: f64 = 274.0;
/// A line with this many points is drawn without dots.
const MANY_POINTS: usize = 20;
/// Where marks stand closer than this, only their tooltips name them.
const MARK_WIDTH: f64 = 64.0;

/// Panels that share a legend and the meaning of x.
#[derive(Debug)]
pub struct Chart {
    pub(crate) description: &'static str,
    pub(crate) x_label: &'static str,
    pub(crate) panels: Vec<Panel>,
}

#[derive(Debug)]
pub(crate) struct Panel {
    pub title: &'static str,
    /// The top of the scale, where it does not follow the points.
    pub y_max: Option<f64>,
    /// A dashed level to compare with, and its name.
    pub level: Option<(&'static str, f64)>,
    pub points: Vec<Point>,
}

/// A point of a line.
#[derive(Debug)]
pub struct Point {
    line: String,
    x: f64,
    y: f64,
    pub(crate) interval: Option<(f64, f64)>,
    /// A word to write above it.
    pub mark: Option<String>,
}

impl Point {
    /// Points of one line are joined in their order.
    pub fn new(line: &str, x: f64, y: f64) -> Self {
        Self { line: line.to_owned(), x, y, interval: None, mark: None }
    }
}

impl Chart {
    /// A chart of one panel.
    pub fn new(title: &'static str, x_label: &'static str, points: Vec<Point>) -> Self {
        Self { description: title, x_label, panels: vec![Panel::new(title, points)] }
    }

    /// The SVG for a page of HTML, whose colour its text takes.
    pub fn inline(&self) -> String {
        self.svg().into_string()
    }

    fn svg(&self) -> Markup {
        let mut names: Vec<&str> = Vec::new();
        for point in self.panels.iter().flat_map(|panel| &panel.points) {
            if !names.contains(&point.line.as_str()) {
                names.push(&point.line);
            }
        }
        let lines: Vec<(&str, &str)> = names.into_iter().zip(COLOURS.into_iter().cycle()).collect();
        let width = WIDTH / self.panels.len() as f64;
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) }
                role="img" font-family="sans-serif" font-size="12" fill="currentColor"
            {
                title { (self.description) }
                @for (at, (name, colour)) in lines.iter().enumerate() {
                    @let x = LEFT + 100.0 * at as f64;
                    rect x=(x) y="12" width="16" height="4" fill=(colour) {}
                    (label(x + 21.0, 18.0, "start", name))
                }
                @for (at, panel) in self.panels.iter().enumerate() {
                    g transform={ "translate(" (width * at as f64) ")" } {
                        (panel.draw(&lines, width - RIGHT))
                        (label(width / 2.0, HEIGHT - 10.0, "middle", self.x_label))
                    }
                }
            }
        }
    }
}

impl Panel {
    pub fn new(title: &'static str, points: Vec<Point>) -> Self {
        Self { title, y_max: None, level: None, points }
    }

    fn draw(&self, lines: &[(&str, &str)], right: f64) -> Markup {
        let largest = |of: fn(&Point) -> f64| self.points.iter().map(of).fold(1.0, f64::max);
        let x_ticks = ticks(largest(|it| it.x));
        let y_ticks = ticks(self.y_max.unwrap_or(largest(|it| it.y)));
        let x = |value: f64| (LEFT + (right - LEFT) * value / x_ticks[x_ticks.len() - 1]).round();
        let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / y_ticks[y_ticks.len() - 1]).round();
        let across = |value: f64| format!("M{LEFT} {}H{right}", y(value));
        let mut last_mark = f64::MIN;
        let mut has_room = |x: f64| {
            let is_free = x - last_mark >= MARK_WIDTH;
            if is_free {
                last_mark = x;
            }
            is_free
        };
        html! {
            text x=(LEFT) y="44" font-weight="bold" { (self.title) }
            @for &tick in &y_ticks {
                path d=(across(tick)) stroke="#8884" {}
                (label(LEFT - 6.0, y(tick) + 4.0, "end", &tick.to_string()))
            }
            @for &tick in &x_ticks { (label(x(tick), BOTTOM + 16.0, "middle", &tick.to_string())) }
            @if let Some((name, level)) = self.level {
                path d=(across(level)) stroke="#888" stroke-dasharray="4" {}
                (label(right, y(level) - 5.0, "end", name))
            }
            @for (name, colour) in lines {
                @let points: Vec<&Point> = self.points.iter().filter(|point| point.line == *name).collect();
                @let path: Vec<String> = points.iter().map(|point| format!("{},{}", x(point.x), y(point.y))).collect();
                polyline points=(path.join(" ")) fill="none" stroke=(colour) stroke-width="2" {}
                @for point in &points {
                    @if let Some((low, high)) = point.interval {
                        path d={ "M" (x(point.x)) " " (y(low)) "V" (y(high)) } stroke=(colour) {}
                    }
                    @if let Some(mark) = &point.mark {
                        circle cx=(x(point.x)) cy=(y(point.y)) r="4" fill=(colour) { title { (mark) } }
                        @if has_room(x(point.x)) { (label(x(point.x), y(point.y) - 9.0, "middle", mark)) }
                    } @else if points.len() < MANY_POINTS { circle cx=(x(point.x)) cy=(y(point.y)) r="3" fill=(colour) {} }
                }
                "\n"
            }
        }
    }
}

fn label(x: f64, y: f64, anchor: &str, content: &str) -> Markup {
    html! { text x=(x) y=(y) text-anchor=(anchor) { (content) } "\n" }
}

/// At most seven round numbers, from 0 to `largest` or just beyond.
fn ticks(largest: f64) -> Vec<f64> {
    let steps = (0..18).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    let step = steps.into_iter().find(|step| step * 6.0 >= largest).unwrap_or(largest);
    (0..=(largest / step).ceil() as u32).map(|at| f64::from(at) * step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_data() {
        assert_eq!(ticks(49.7), [0.0, 10.0, 20.0, 30.0, 40.0, 50.0]);
        assert_eq!(ticks(100.0), [0.0, 20.0, 40.0, 60.0, 80.0, 100.0]);
        assert_eq!(ticks(1.0), [0.0, 1.0]);
    }
}
