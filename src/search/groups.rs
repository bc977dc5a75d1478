//! Balls around items that are nearly alike, so that a scan can rule out many at a time.
//!
//! No member scores more than query·centre + ‖query‖ × radius, which is itself a dot product, one number wider. So the
//! balls are scanned like items, and the members of those that survive go on to the second stage.

use super::{Index, code};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::{Isa, float, linalg},
};
use rayon::prelude::*;

/// A smaller catalog is scanned quickly anyway.
const FEWEST_ITEMS: usize = 25_000;
/// Clustering is quadratic, so a larger catalog is clustered in parts of this size.
const PART: usize = 1 << 20;
const SAMPLE: usize = 32;
/// Items for each pivot, round by round. Those too far from their pivot wait for the next round.
const ROUNDS: [usize; 3] = [24, 8, 3];
/// Radii are stored times this, and queries' lengths over it, so that both are about the size of the other numbers.
pub const BALANCE: f32 = 2.0;

#[derive(Debug)]
pub struct Groups {
    /// Each centre, followed by its radius.
    pub balls: Index,
    /// The slots in each.
    pub members: Lists<u32>,
}

fn distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

/// The `rank`-th highest value of each column.
fn ranked(scores: &Matrix, rank: usize, value: impl Fn(usize, f32) -> f32 + Sync) -> Vec<f32> {
    let of_column = |column: usize| {
        let mut values: Vec<f32> = scores.iter().enumerate().map(|(row, scores)| value(row, scores[column])).collect();
        *values.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
    };
    (0..scores.width()).into_par_iter().map(of_column).collect()
}

/// How far a typical item is from enough others to fill a group, if that is well under its length.
fn tight_reach(vectors: &Matrix) -> Result<Option<f64>> {
    let sample = vectors.select(&linalg::spread(vectors.rows(), SAMPLE))?;
    let squares: Vec<f32> = vectors.par_iter().map(|vector| float::score(vector, vector)).collect();
    let nearness = ranked(&linalg::product(vectors.view(), sample.view().transpose())?, ROUNDS[0], |row, score| {
        2.0 * score - squares[row]
    });
    let mut reaches: Vec<[f32; 2]> = sample
        .iter()
        .zip(nearness)
        .map(|(item, near)| [float::score(item, item) - near, float::score(item, item)])
        .collect();
    reaches.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let [reach, length] = reaches[SAMPLE / 2].map(|square| f64::from(square.max(0.0)).sqrt());
    Ok((reach < 0.5 * length).then_some(reach))
}

/// The nearest of `pivots` to each of `slots`. The nearest is the one with the highest x·p − ‖p‖² / 2.
fn nearest_pivots(vectors: &Matrix, slots: &[u32], pivots: &[u32], job: &Job) -> Result<Vec<u32>> {
    let (width, half_square) = (vectors.width(), |slot: u32| float::length(vectors.row(slot as usize)).powi(2) / 2.0);
    let usual = pivots.iter().map(|&pivot| half_square(pivot)).sum::<f64>() / pivots.len() as f64;
    let input = (usual.sqrt() / 2.0).max(1e-20);
    let widened = |slots: &[u32], last: &dyn Fn(u32) -> f64| {
        let mut rows = Matrix::zeros(slots.len(), width + 1)?;
        for (row, &slot) in rows.iter_mut().zip(slots) {
            row[..width].copy_from_slice(vectors.row(slot as usize));
            row[width] = last(slot) as f32;
        }
        Ok::<_, crate::Error>(rows)
    };
    let index = Index::build(
        widened(pivots, &|pivot| ((usual - half_square(pivot)) / input).clamp(-1e18, 1e18))?,
        &|at| pivots[at],
        None,
        job,
    )?;
    let mut nearest = memory::with_capacity(slots.len())?;
    for slots in slots.chunks(1 << 15) {
        let found = super::each(
            Isa::choose(job.settings.simd)?,
            &index,
            &widened(slots, &|_| input)?,
            |_| 1,
            |_, _| true,
            job,
        )?;
        nearest.extend(found.iter().zip(slots).map(|(hits, &slot)| hits.first().map_or(slot, |hit| hit.row)));
    }
    Ok(nearest)
}

fn cluster(vectors: &Matrix, reach: f64, job: &Job) -> Result<Lists<u32>> {
    let mut leaders = memory::collect(0..vectors.rows() as u32)?;
    for first in (0..vectors.rows()).step_by(PART) {
        let mut waiting = memory::collect(first as u32..vectors.rows().min(first + PART) as u32)?;
        for share in ROUNDS {
            let pivots: Vec<u32> = linalg::spread(waiting.len(), waiting.len() / share)
                .into_iter()
                .map(|at| waiting[at as usize])
                .collect();
            if pivots.is_empty() {
                break;
            }
            let pairs = nearest_pivots(vectors, &waiting, &pivots, job)?.into_par_iter().zip(waiting);
            let (near, far): (Vec<_>, Vec<_>) = pairs.partition(|&(pivot, slot)| {
                distance(vectors.row(pivot as usize), vectors.row(slot as usize)) <= 1.5 * reach
            });
            near.into_iter().for_each(|(pivot, slot)| leaders[slot as usize] = pivot);
            waiting = far.into_iter().map(|(_, slot)| slot).collect();
        }
    }
    let mut groups = Lists::default();
    let by_leader = Lists::group(leaders.len(), leaders.iter().copied().zip(0u32..))?;
    by_leader.iter().filter(|members| !members.is_empty()).try_for_each(|members| groups.push(members))?;
    Ok(groups)
}

impl Groups {
    /// `None` unless typical `queries` would rule out nearly all items by their balls.
    pub fn build(vectors: &Matrix, queries: &Matrix, job: &Job) -> Result<Option<Self>> {
        let (count, width) = (vectors.rows(), vectors.width());
        let Some(reach) = (count >= FEWEST_ITEMS).then(|| tight_reach(vectors)).transpose()?.flatten() else {
            return Ok(None);
        };
        let members = cluster(vectors, reach, job)?;
        let mut balls = Matrix::zeros(members.len(), width + 1)?;
        balls.par_iter_mut().enumerate().for_each(|(group, ball)| {
            let (slots, centre) = (members.get(group), &mut ball[..width]);
            float::add_rows(centre, vectors.values(), slots.iter().map(|&slot| (slot, (slots.len() as f32).recip())));
            let radius = slots.iter().map(|&slot| distance(centre, vectors.row(slot as usize))).fold(0.0, f64::max);
            // The slack covers the rounding of a member's own score.
            ball[width] = BALANCE * (radius + f64::from(code::slack(width)) * (float::length(centre) + radius)) as f32;
        });

        let sample = if queries.rows() > 0 { queries } else { vectors };
        let sample = sample.select(&linalg::spread(sample.rows(), SAMPLE))?;
        let thresholds = ranked(&linalg::product(vectors.view(), sample.view().transpose())?, 100, |_, score| score);
        let surviving = |(query, threshold): (&[f32], f32)| {
            let bound = |ball: &[f32]| float::score(query, ball) + ball[width] * float::length(query) as f32 / BALANCE;
            balls
                .iter()
                .zip(members.iter())
                .filter(|(ball, _)| bound(ball) >= threshold)
                .map(|(_, slots)| slots.len())
                .sum::<usize>()
        };
        let survivors = sample.iter().zip(thresholds).map(surviving).sum::<usize>() / sample.rows();
        if members.len() > count / 6 || survivors > count / 50 {
            return Ok(None);
        }
        Ok(Some(Self { balls: Index::build(balls, &|group| group as u32, None, job)?, members }))
    }
}
