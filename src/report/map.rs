//! A 2-D map of the most popular items: each is pulled to its nearest and pushed from random others.

use super::Subject;
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, random},
    kernels::{Isa, float},
    search::{self, Index},
};
use maud::{Markup, html};
use rand::RngExt;

const SHOWN: usize = 3000;
const NEAREST: usize = 8;
const ROUNDS: usize = 200;
const SIZE: [f32; 2] = [1000.0, 620.0];

/// Moves a point by `factor`, a function of the squared distance, times its offset from another.
fn nudge(points: &mut [[f32; 2]], moved: usize, other: usize, factor: impl Fn(f32) -> f32) {
    let offset = [0, 1].map(|axis| points[moved][axis] - points[other][axis]);
    let factor = factor(offset[0] * offset[0] + offset[1] * offset[1]);
    (0..2).for_each(|axis| points[moved][axis] += (factor * offset[axis]).clamp(-2.0, 2.0));
}

/// Each item's place on the page, and a hue from its leading principal components.
fn layout(subject: &Subject, items: &[u32], job: &Job) -> Result<Vec<([f32; 2], f32)>> {
    let mut units = Matrix::zeros(items.len(), subject.direction(0).len())?;
    units.iter_mut().zip(items).for_each(|(unit, &item)| float::add_direction(unit, 1.0, subject.direction(item)));
    let index = Index::build(units.clone(), &|slot| slot as u32, None, job)?;
    let nearest = search::each(Isa::best(), &index, &units, |_| NEAREST, |query, row| query != row as usize, job)?;
    let leading = linalg::product(units.view(), linalg::principal_axes(&units, 2, job)?.view())?;
    let mut points: Vec<[f32; 2]> = leading.iter().map(|row| [20.0 * row[0], 20.0 * row[1]]).collect();
    let mut random = random::stream(0, "map", 0);
    for rate in (0..ROUNDS).map(|round| 0.5 * (1.0 - round as f32 / ROUNDS as f32)) {
        job.check()?;
        for (item, near) in nearest.pairs().map(|(item, near)| (item as usize, near.row as usize)) {
            nudge(&mut points, item, near, |squared| -rate / (1.0 + squared));
            nudge(&mut points, near, item, |squared| -rate / (1.0 + squared));
            (0..3).for_each(|_| {
                nudge(&mut points, item, random.random_range(0..items.len()), |squared| {
                    3.0 * rate / ((0.05 + squared) * (1.0 + squared))
                })
            });
        }
    }
    for axis in 0..2 {
        let (low, high) = points
            .iter()
            .fold((f32::MAX, f32::MIN), |(low, high), point| (low.min(point[axis]), high.max(point[axis])));
        points
            .iter_mut()
            .for_each(|point| point[axis] = 20.0 + (SIZE[axis] - 40.0) * (point[axis] - low) / (high - low).max(1e-6));
    }
    Ok(points.into_iter().zip(leading.iter().map(|row| row[1].atan2(row[0]).to_degrees())).collect())
}

pub fn section(subject: &Subject, job: &Job) -> Result<Markup> {
    let items = &subject.popular()[..subject.popular().len().min(SHOWN)];
    if items.len() < 3 || subject.direction(0).len() < 2 {
        return Ok(html! {});
    }
    let placed = layout(subject, items, job)?;
    let mut labels: Vec<(u32, [f32; 2])> = Vec::new();
    for (&item, &([x, y], _)) in items.iter().zip(&placed) {
        let x = x.clamp(100.0, SIZE[0] - 100.0);
        if labels.iter().all(|(_, other)| (other[0] - x).abs() > 220.0 || (other[1] - y).abs() > 60.0) {
            labels.push((item, [x, y]));
        }
    }
    let radius = |item| 1.5 + 0.5 * subject.model.artifact.trained.popularity.hit(item).score.ln_1p();
    Ok(html! {
        h2 { "Map of the items" }
        p { "The " (items.len()) " most popular items, near those with similar vectors. Larger dots have more users. Point at one for its name." }
        svg viewBox=(format!("0 0 {} {}", SIZE[0], SIZE[1])) role="img" aria-label="Map of the items" {
            @for (&item, ([x, y], hue)) in items.iter().zip(&placed) {
                circle cx=(format!("{x:.1}")) cy=(format!("{y:.1}")) r=(format!("{:.1}", radius(item))) fill=(format!("hsl({hue:.0} 60% 48% / .55)")) {
                    title { (subject.name(item, 120)) }
                }
            }
            @for (item, [x, y]) in labels { text.label x=(format!("{x:.0}")) y=(format!("{:.0}", y - 5.0)) { (subject.name(item, 30)) } }
        }
    })
}
