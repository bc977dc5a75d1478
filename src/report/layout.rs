//! Placing vectors in the plane, so that similar ones lie close together.
//!
//! Points start at their first two principal components. Then, as in UMAP, each is pulled toward its nearest neighbours
//! and pushed away from random others. The constants shape only the look of the map.

use crate::{
    Matrix, Result,
    base::{job::Job, linalg, random},
    search::{self, Index, Usage},
};
use rand::RngExt;

/// The neighbours that pull each point. With few, the layout keeps small groups apart.
const NEIGHBORS: usize = 8;
/// Passes over all pairs of neighbours, as UMAP makes by default on large data.
const ROUNDS: usize = 200;
/// The step size of the first round. It falls linearly to zero, so that the points settle.
const INITIAL_RATE: f32 = 0.5;
/// The components of unit vectors lie within ±1, and the forces reach about one unit, so the start is spread out.
const INITIAL_SCALE: f32 = 20.0;
/// The random points that push a point away each time that a neighbour pulls it.
const PUSHES_PER_PULL: usize = 3;
/// The weight of a push against that of a pull. More leaves wider gaps between groups.
const PUSH_WEIGHT: f32 = 3.0;
/// Added to the squared distance in a push, which is otherwise infinite for points in the same place.
const PUSH_SOFTENING: f32 = 0.05;
/// The longest move along an axis, so that a push from very near can't throw a point far away.
const MAX_MOVE: f32 = 2.0;

/// The first two principal components of each row.
pub fn leading_components(vectors: &Matrix, job: &Job) -> Result<Vec<[f32; 2]>> {
    let axes = linalg::principal_axes(vectors, 2, job)?;
    let components = linalg::product(vectors.view(), axes.view())?;
    Ok(components.iter().map(|row| [row[0], row[1]]).collect())
}

/// A point for each of the unit vectors, starting from their [`leading_components`]. The scale is arbitrary.
pub fn arrange(unit_vectors: &Matrix, components: &[[f32; 2]], job: &Job) -> Result<Vec<[f32; 2]>> {
    let index = Index::build(unit_vectors.clone().into(), Usage::Once, job)?;
    let is_another = |query: usize, row: u32| query != row as usize;
    let neighbors = search::each(&index, unit_vectors, |_| NEIGHBORS, is_another, job)?;

    let mut points: Vec<_> = components.iter().map(|[x, y]| [INITIAL_SCALE * x, INITIAL_SCALE * y]).collect();
    let mut random = random::stream(0, "map", 0);
    for round in 0..ROUNDS {
        job.check()?;
        let rate = INITIAL_RATE * (1.0 - round as f32 / ROUNDS as f32);
        let pull = |squared: f32| -rate / (1.0 + squared);
        let push = |squared: f32| PUSH_WEIGHT * rate / ((PUSH_SOFTENING + squared) * (1.0 + squared));
        for (point, hits) in neighbors.iter().enumerate() {
            for hit in hits {
                let neighbor = hit.row as usize;
                apply_force(&mut points, point, neighbor, pull);
                apply_force(&mut points, neighbor, point, pull);
                for _ in 0..PUSHES_PER_PULL {
                    let other = random.random_range(0..points.len());
                    apply_force(&mut points, point, other, push);
                }
            }
        }
    }
    Ok(points)
}

/// Moves one point away from another, or toward it if the force is negative.
///
/// `force` maps their squared distance to the move, as a multiple of the offset between them.
fn apply_force(points: &mut [[f32; 2]], moved: usize, other: usize, force: impl Fn(f32) -> f32) {
    let dx = points[moved][0] - points[other][0];
    let dy = points[moved][1] - points[other][1];
    let factor = force(dx * dx + dy * dy);
    points[moved][0] += (factor * dx).clamp(-MAX_MOVE, MAX_MOVE);
    points[moved][1] += (factor * dy).clamp(-MAX_MOVE, MAX_MOVE);
}
