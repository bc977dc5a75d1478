//! A line chart over epochs.

use maud::{Markup, html};

// The picture, in SVG units. Two fit side by side on the page.
const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 230.0;

// The edges of the plot within it. The labels go to its left and below it.
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 12.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 34.0;

// Where the labels stand. SVG places text by its baseline, so a value's label is lowered to centre it on its line.
const VALUE_LABEL_X: f64 = LEFT - 6.0;
const VALUE_LABEL_DROP: f64 = 4.0;
const EPOCH_LABEL_Y: f64 = BOTTOM + 16.0;
const AXIS_TITLE_X: f64 = (WIDTH + LEFT) / 2.0;
const AXIS_TITLE_Y: f64 = HEIGHT - 3.0;

// As many labels as stay easy to read at this size.
const GRID_INTERVALS: u32 = 4;
const MAX_EPOCH_LABELS: usize = 10;

/// Maps epochs and values to places in the plot.
struct ChartScale {
    epochs: usize,
    low: f64,
    high: f64,
}

impl ChartScale {
    fn fitting(values: &[f64]) -> Self {
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Self { epochs: values.len(), low, high }
    }

    /// Epochs count from one.
    fn x(&self, epoch: usize) -> f64 {
        let intervals = self.epochs.max(2) - 1;
        LEFT + (RIGHT - LEFT) * (epoch - 1) as f64 / intervals as f64
    }

    fn y(&self, value: f64) -> f64 {
        // The floor keeps a flat curve from dividing by zero.
        let range = (self.high - self.low).max(1e-12);
        BOTTOM - (BOTTOM - TOP) * (value - self.low) / range
    }
}

/// The value of each epoch, with a dot on `marked_epoch`, which counts from one. Nothing if there are no values.
pub fn curve(title: &str, values: &[f64], marked_epoch: usize) -> Markup {
    if values.is_empty() {
        return html! {};
    }
    let scale = ChartScale::fitting(values);
    let mut points = Vec::new();
    for (epoch, &value) in (1..).zip(values) {
        points.push(format!("{:.1},{:.1}", scale.x(epoch), scale.y(value)));
    }
    let marked_value = marked_epoch.checked_sub(1).and_then(|index| values.get(index));
    html! {
        figure {
            figcaption { (title) }
            svg viewBox=(format!("0 0 {WIDTH} {HEIGHT}")) role="img" aria-label=(title) {
                (value_axis(&scale))
                (epoch_axis(&scale))
                polyline points=(points.join(" ")) fill="none" stroke="#2563b0" stroke-width="2" {}
                @if let Some(&value) = marked_value {
                    circle cx=(scale.x(marked_epoch)) cy=(scale.y(value)) r="4" fill="#c2410c" {}
                }
            }
        }
    }
}

/// The horizontal grid lines, with their values.
fn value_axis(scale: &ChartScale) -> Markup {
    // Large values have no room for decimals.
    let decimals = if scale.high.abs() < 100.0 { 3 } else { 0 };
    html! {
        @for step in 0..=GRID_INTERVALS {
            @let value = scale.low + (scale.high - scale.low) * f64::from(step) / f64::from(GRID_INTERVALS);
            @let y = scale.y(value);
            line x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) stroke="#e3e7ee" {}
            text x=(VALUE_LABEL_X) y=(y + VALUE_LABEL_DROP) text-anchor="end" { (format!("{value:.decimals$}")) }
        }
    }
}

fn epoch_axis(scale: &ChartScale) -> Markup {
    let stride = scale.epochs.div_ceil(MAX_EPOCH_LABELS);
    html! {
        @for epoch in (1..=scale.epochs).step_by(stride) {
            text x=(scale.x(epoch)) y=(EPOCH_LABEL_Y) text-anchor="middle" { (epoch) }
        }
        text x=(AXIS_TITLE_X) y=(AXIS_TITLE_Y) text-anchor="middle" { "epoch" }
    }
}
