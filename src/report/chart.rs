//! A line chart over epochs.

use maud::{Markup, html};

const SIZE: [f64; 2] = [500.0, 230.0];
const MARGIN: [f64; 2] = [56.0, 34.0];

/// The value of each epoch, with a dot on the `marked` one. Nothing without values.
pub fn curve(title: &str, values: &[f64], marked: usize) -> Markup {
    let (low, high) =
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| (low.min(value), high.max(value)));
    let x =
        |epoch: usize| MARGIN[0] + (SIZE[0] - MARGIN[0] - 12.0) * (epoch - 1) as f64 / (values.len().max(2) - 1) as f64;
    let y = |value: f64| SIZE[1] - MARGIN[1] - (SIZE[1] - MARGIN[1] - 10.0) * (value - low) / (high - low).max(1e-12);
    let points: Vec<String> =
        (1..).zip(values).map(|(epoch, &value)| format!("{:.1},{:.1}", x(epoch), y(value))).collect();
    let digits = if high.abs() < 100.0 { 3 } else { 0 };
    html! {
        @if !values.is_empty() {
            figure {
                figcaption { (title) }
                svg viewBox=(format!("0 0 {} {}", SIZE[0], SIZE[1])) role="img" aria-label=(title) {
                    @for level in (0..=4).map(|step| low + (high - low) * f64::from(step) / 4.0) {
                        line x1=(MARGIN[0]) x2=(SIZE[0] - 12.0) y1=(y(level)) y2=(y(level)) stroke="#e3e7ee" {}
                        text x=(MARGIN[0] - 6.0) y=(y(level) + 4.0) text-anchor="end" { (format!("{level:.digits$}")) }
                    }
                    @for epoch in (1..=values.len()).step_by(values.len().div_ceil(10)) {
                        text x=(x(epoch)) y=(SIZE[1] - MARGIN[1] + 16.0) text-anchor="middle" { (epoch) }
                    }
                    text x=((SIZE[0] + MARGIN[0]) / 2.0) y=(SIZE[1] - 3.0) text-anchor="middle" { "epoch" }
                    polyline points=(points.join(" ")) fill="none" stroke="#2563b0" stroke-width="2" {}
                    @if let Some(&value) = marked.checked_sub(1).and_then(|at| values.get(at)) {
                        circle cx=(x(marked)) cy=(y(value)) r="4" fill="#c2410c" {}
                    }
                }
            }
        }
    }
}
