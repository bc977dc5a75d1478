//! The section with a 2-D map of the most popular items.

use super::{
    colors::{self, Legend},
    layout,
    subject::Subject,
};
use crate::{Matrix, Result, base::job::Job, kernels::float};
use maud::{Markup, html};

/// Bounds the size of the page and the time of the layout, however large the catalog is.
const MAX_ITEMS: usize = 3000;
/// Fewer points than this always lie on a line.
const MIN_ITEMS: usize = 3;

// The picture, in SVG units, and the empty border within it.
const WIDTH: f32 = 1000.0;
const HEIGHT: f32 = 620.0;
const MARGIN: f32 = 20.0;

// A dot's radius grows with the logarithm of its item's users, so that bestsellers don't cover their neighbours.
const MIN_RADIUS: f32 = 1.5;
const RADIUS_PER_LOG_USERS: f32 = 0.5;

/// The characters of a name in a label, and about half the width that they take.
const LABEL_CHARS: usize = 30;
const LABEL_HALF_WIDTH: f32 = 100.0;
// Two labels must be this far apart along one axis or the other, so that they leave most dots uncovered.
const LABEL_SPACING_X: f32 = 220.0;
const LABEL_SPACING_Y: f32 = 60.0;
/// How far a label stands above its dot.
const LABEL_RISE: f32 = 5.0;
/// The characters of a name in a tooltip, which has a whole line to itself.
const TOOLTIP_CHARS: usize = 120;

struct MapDot {
    item: u32,
    x: f32,
    y: f32,
    /// In degrees; `None` is grey.
    hue: Option<f32>,
}

struct MapLabel {
    item: u32,
    x: f32,
    y: f32,
}

/// Nothing if there are too few items, or their vectors are too narrow, to fill a plane.
pub fn section(subject: &Subject, job: &Job) -> Result<Markup> {
    let items = subject.most_popular(MAX_ITEMS);
    if items.len() < MIN_ITEMS || subject.vector(0).len() < 2 {
        return Ok(html! {});
    }
    let legend = Legend::choose(subject, items);
    let dots = place_dots(subject, items, legend.as_ref(), job)?;
    Ok(html! {
        h2 { "Map of the items" }
        p {
            "The " (items.len()) " most popular items, near those with similar vectors. "
            "Larger dots have more users. Point at one for its name."
        }
        @if let Some(legend) = &legend {
            (legend.render())
        } @else {
            p {
                "A dot's colour shows the direction of its vector, so items of a like colour appeal to like users, "
                "even where the flat map has had to put them apart."
            }
        }
        svg viewBox=(format!("0 0 {WIDTH} {HEIGHT}")) role="img" aria-label="Map of the items" {
            @for dot in &dots {
                (draw_dot(subject, dot))
            }
            @for label in place_labels(&dots) {
                (draw_label(subject, &label))
            }
        }
    })
}

fn place_dots(subject: &Subject, items: &[u32], legend: Option<&Legend>, job: &Job) -> Result<Vec<MapDot>> {
    let mut unit_vectors = Matrix::zeros(items.len(), subject.vector(0).len())?;
    for (unit_vector, &item) in unit_vectors.iter_mut().zip(items) {
        float::add_direction(unit_vector, 1.0, subject.vector(item));
    }
    let components = layout::leading_components(&unit_vectors, job)?;
    let mut points = layout::arrange(&unit_vectors, &components, job)?;
    stretch(&mut points, 0, WIDTH);
    stretch(&mut points, 1, HEIGHT);

    let mut dots = Vec::new();
    for (index, &item) in items.iter().enumerate() {
        let [x, y] = points[index];
        // The angle of the two leading components gives similar items similar colours.
        let [first, second] = components[index];
        let hue = legend.map_or(Some(second.atan2(first).to_degrees()), |legend| legend.hue(item));
        dots.push(MapDot { item, x, y, hue });
    }
    Ok(dots)
}

/// Scales the points along one axis so that they fill `length`, less the margins.
fn stretch(points: &mut [[f32; 2]], axis: usize, length: f32) {
    let low = points.iter().map(|point| point[axis]).fold(f32::MAX, f32::min);
    let high = points.iter().map(|point| point[axis]).fold(f32::MIN, f32::max);
    // The floor keeps points that all coincide from dividing by zero.
    let range = (high - low).max(1e-6);
    let room = length - 2.0 * MARGIN;
    for point in points {
        point[axis] = MARGIN + room * (point[axis] - low) / range;
    }
}

/// Labels each dot that has room for it. The dots come most popular first, so those get the labels.
fn place_labels(dots: &[MapDot]) -> Vec<MapLabel> {
    let mut labels: Vec<MapLabel> = Vec::new();
    for dot in dots {
        let x = dot.x.clamp(LABEL_HALF_WIDTH, WIDTH - LABEL_HALF_WIDTH);
        let y = dot.y;
        let is_clear_of =
            |other: &MapLabel| (other.x - x).abs() > LABEL_SPACING_X || (other.y - y).abs() > LABEL_SPACING_Y;
        if labels.iter().all(is_clear_of) {
            labels.push(MapLabel { item: dot.item, x, y });
        }
    }
    labels
}

fn draw_dot(subject: &Subject, dot: &MapDot) -> Markup {
    let radius = MIN_RADIUS + RADIUS_PER_LOG_USERS * subject.popularity(dot.item).ln_1p();
    html! {
        circle
            cx=(format!("{:.1}", dot.x))
            cy=(format!("{:.1}", dot.y))
            r=(format!("{radius:.1}"))
            fill=(colors::fill(dot.hue))
        {
            title { (subject.name(dot.item, TOOLTIP_CHARS)) }
        }
    }
}

fn draw_label(subject: &Subject, label: &MapLabel) -> Markup {
    html! {
        text.label x=(format!("{:.0}", label.x)) y=(format!("{:.0}", label.y - LABEL_RISE)) {
            (subject.name(label.item, LABEL_CHARS))
        }
    }
}
