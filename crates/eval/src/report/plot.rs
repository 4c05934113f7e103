//! Line charts as SVG, side by side under one legend.

use maud::{Markup, html};

/// Okabe and Ito's palette, which stays distinct for colour-blind readers.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const PANEL_WIDTH: f64 = 330.0;
const HEIGHT: f64 = 320.0;
/// The edges of the axes within a panel.
const LEFT: f64 = 46.0;
const RIGHT: f64 = 312.0;
const TOP: f64 = 58.0;
const BOTTOM: f64 = 274.0;
/// A line with this many points is drawn without dots.
const MANY_POINTS: usize = 20;

pub struct Plot {
    pub file: &'static str,
    pub description: &'static str,
    pub x_label: &'static str,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: &'static str,
    /// The top of the scale, where it does not follow the points.
    pub y_max: Option<f64>,
    /// A dashed level to compare with, and its name.
    pub level: Option<(&'static str, f64)>,
    pub points: Vec<Point>,
}

pub struct Point {
    /// Points of one name are joined.
    pub line: String,
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
}

impl Plot {
    pub fn svg(&self) -> Markup {
        let mut names: Vec<&str> = Vec::new();
        for point in self.panels.iter().flat_map(|panel| &panel.points) {
            if !names.contains(&point.line.as_str()) {
                names.push(&point.line);
            }
        }
        let lines: Vec<(&str, &str)> = names.into_iter().zip(COLOURS.into_iter().cycle()).collect();
        let width = PANEL_WIDTH * self.panels.len().max(2) as f64;
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(HEIGHT) viewBox={ "0 0 " (width) " " (HEIGHT) }
                role="img" font-family="sans-serif" font-size="12" fill="#222"
            {
                title { (self.description) }
                rect width="100%" height="100%" fill="#fff" {}
                @for (at, (name, colour)) in lines.iter().enumerate() {
                    @let x = LEFT + 100.0 * at as f64;
                    rect x=(x) y="12" width="16" height="4" fill=(colour) {}
                    (label(x + 21.0, 18.0, "start", name))
                }
                @for (at, panel) in self.panels.iter().enumerate() {
                    g transform={ "translate(" (PANEL_WIDTH * at as f64) ")" } {
                        (panel.draw(&lines))
                        (label((LEFT + RIGHT) / 2.0, HEIGHT - 10.0, "middle", self.x_label))
                    }
                }
            }
        }
    }
}

impl Panel {
    fn draw(&self, lines: &[(&str, &str)]) -> Markup {
        let largest = |of: fn(&Point) -> f64| self.points.iter().map(of).fold(1.0, f64::max);
        let x_ticks = ticks(largest(|it| it.x));
        let y_ticks = ticks(self.y_max.unwrap_or(largest(|it| it.y)));
        let x = |value: f64| (LEFT + (RIGHT - LEFT) * value / x_ticks[x_ticks.len() - 1]).round();
        let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / y_ticks[y_ticks.len() - 1]).round();
        let across = |value: f64| format!("M{LEFT} {}H{RIGHT}", y(value));
        html! {
            text x=(LEFT) y="44" font-weight="bold" { (self.title) }
            @for &tick in &y_ticks {
                path d=(across(tick)) stroke="#ddd" {}
                (label(LEFT - 6.0, y(tick) + 4.0, "end", &tick.to_string()))
            }
            @for &tick in &x_ticks { (label(x(tick), BOTTOM + 16.0, "middle", &tick.to_string())) }
            @if let Some((name, level)) = self.level {
                path d=(across(level)) stroke="#555" stroke-dasharray="4" {}
                (label(RIGHT, y(level) - 5.0, "end", name))
            }
            @for (name, colour) in lines {
                @let points: Vec<&Point> = self.points.iter().filter(|point| point.line == *name).collect();
                @let path: Vec<String> = points.iter().map(|point| format!("{},{}", x(point.x), y(point.y))).collect();
                polyline points=(path.join(" ")) fill="none" stroke=(colour) stroke-width="2" {}
                @for point in &points {
                    @if let Some((low, high)) = point.interval {
                        path d={ "M" (x(point.x)) " " (y(low)) "V" (y(high)) } stroke=(colour) {}
                    }
                    @if points.len() < MANY_POINTS { circle cx=(x(point.x)) cy=(y(point.y)) r="3" fill=(colour) {} }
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
