//! The losses as plain formulas, differentiated by autograd on the gathered rows.

use super::ops::{Place, gradients, leaf, lengths, row_dots};
use crate::{
    Result,
    base::{lists::Lists, settings::Settings},
    search::Hit,
    train::{backend::SHORTEST, plan::Step, problem::Problem},
};
use std::ops::Range;
use tch::{Kind, Tensor};

/// Users or items whose loss is taken at once, which bounds the memory.
const CHUNK: usize = if cfg!(test) { 16 } else { 1 << 16 };

fn unit(rows: &Tensor) -> Result<Tensor> {
    Ok(rows.f_div(&lengths(rows, SHORTEST)?)?)
}

fn slice(tensor: &Tensor, range: &Range<usize>) -> Result<Tensor> {
    Ok(tensor.f_narrow(0, range.start as i64, range.len() as i64)?)
}

/// Lists flattened on the device.
struct Flat {
    /// The list of each value.
    owners: Tensor,
    /// Runs of lists, each with the places of its values.
    chunks: Vec<(Range<usize>, Range<usize>)>,
}

impl Flat {
    fn new<T: bytemuck::Pod>(place: Place, lists: &Lists<T>) -> Result<Self> {
        let chunk = |first: usize| {
            let run = first..lists.len().min(first + CHUNK);
            (run.clone(), lists.range(first).start..lists.range(run.end - 1).end)
        };
        Ok(Self {
            owners: place.indices(lists.pairs().map(|pair| pair.0))?,
            chunks: (0..lists.len()).step_by(CHUNK).map(chunk).collect(),
        })
    }

    /// The list of each value in a chunk, counted from the chunk's first.
    fn owners_within(&self, (lists, values): &(Range<usize>, Range<usize>)) -> Result<Tensor> {
        Ok(slice(&self.owners, values)?.f_sub_scalar(lists.start as i64)?)
    }
}

pub struct DeviceLinks {
    flat: Flat,
    targets: Tensor,
    weights: Tensor,
}

impl DeviceLinks {
    pub fn new(place: Place, links: &Lists<Hit>) -> Result<Self> {
        let weights = place.floats(&links.values().iter().map(|link| link.score).collect::<Vec<_>>())?;
        Ok(Self {
            flat: Flat::new(place, links)?,
            targets: place.indices(links.values().iter().map(|link| link.row))?,
            weights,
        })
    }
}

/// Differentiates `loss` of the chosen rows of some tables, and adds the result to those rows' gradients.
fn on_rows<const N: usize>(
    chosen: [(&Tensor, &Tensor, &Tensor); N],
    loss: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let rows =
        chosen.iter().map(|(table, _, rows)| leaf(&table.f_index_select(0, rows)?)).collect::<Result<Vec<_>>>()?;
    let leaves = std::array::from_fn(|at| &rows[at]);
    let loss = loss(leaves)?;
    for ((_, gradient, rows), found) in chosen.into_iter().zip(gradients(&loss, leaves)?) {
        _ = gradient.shallow_clone().f_index_add_(0, rows, &found)?;
    }
    Ok(loss.f_detach()?)
}

fn total(losses: impl Iterator<Item = Result<Tensor>>) -> Result<Tensor> {
    Ok(Tensor::f_stack(&losses.collect::<Result<Vec<_>>>()?, 0)?.f_sum(Kind::Float)?)
}

pub struct DeviceStep {
    users: Tensor,
    pairs: Flat,
    pub positives: Tensor,
    pub negatives: Tensor,
    batch_items: Tensor,
    batch_counts: Tensor,
    batch_links: DeviceLinks,
}

impl DeviceStep {
    pub fn new(place: Place, step: &Step) -> Result<Self> {
        let indices = |values: &[u32]| place.indices(values.iter().copied());
        Ok(Self {
            users: indices(&step.users)?,
            pairs: Flat::new(place, &step.positives)?,
            positives: indices(step.positives.values())?,
            negatives: indices(&step.negatives)?,
            batch_items: indices(&step.batch.items)?,
            batch_counts: place.floats(&step.batch.counts)?,
            batch_links: DeviceLinks::new(place, &step.batch.links)?,
        })
    }

    /// The user of each positive.
    pub fn user_of_each(&self) -> Result<Tensor> {
        Ok(self.users.f_index_select(0, &self.pairs.owners)?)
    }

    pub fn softmax(
        &self,
        settings: &Settings,
        biases: &Tensor,
        [users, items]: &[Tensor; 2],
        [of_users, of_items]: &mut [Tensor; 2],
    ) -> Result<Tensor> {
        total(self.pairs.chunks.iter().map(|chunk| {
            let (own, positives, owners) =
                (slice(&self.users, &chunk.0)?, slice(&self.positives, &chunk.1)?, self.pairs.owners_within(chunk)?);
            on_rows(
                [(users, of_users, &own), (items, of_items, &positives), (items, of_items, &self.negatives)],
                |[user, positive, negative]| {
                    let (user, sharpness) = (unit(user)?, f64::from(settings.temperature).recip());
                    let others =
                        biases.f_index_select(0, &self.negatives)?.f_addmm(&user, &negative.f_transpose(0, 1)?)?;
                    let own = row_dots(&user.f_index_select(0, &owners)?, positive)?
                        .f_add(&biases.f_index_select(0, &positives)?)?;
                    let margins = others
                        .f_mul_scalar(sharpness)?
                        .f_logsumexp(1, false)?
                        .f_index_select(0, &owners)?
                        .f_sub(&own.f_mul_scalar(sharpness)?)?;
                    Ok(margins.f_softplus()?.f_sum(Kind::Float)?.f_div_scalar(self.positives.numel() as f64)?)
                },
            )
        }))
    }

    pub fn pairwise(
        &self,
        scale: f32,
        weight: f32,
        [users, items]: &[Tensor; 2],
        [of_users, of_items]: &mut [Tensor; 2],
    ) -> Result<Tensor> {
        on_rows(
            [(users, of_users, &self.users), (items, of_items, &self.positives), (items, of_items, &self.negatives)],
            |[user, positive, negative]| {
                let margins = row_dots(user, &negative.f_sub(positive)?)?.f_mul_scalar(f64::from(scale))?;
                Ok(margins.f_softplus()?.f_sum(Kind::Float)?.f_mul_scalar(f64::from(weight))?)
            },
        )
    }

    pub fn batch_alignment(&self, problem: &Problem, items: &Tensor, of_items: &mut Tensor) -> Result<Tensor> {
        let (counts, links, tau) = (&self.batch_counts, &self.batch_links, f64::from(problem.settings.tau));
        on_rows([(items, of_items, &self.batch_items)], |[rows]| {
            let units = unit(rows)?;
            // An occurrence has similarity 0 to itself, and 1 to the item's other occurrences.
            let own = counts.f_sub_scalar(1.0)?.f_mul_scalar(tau.recip().exp())?.f_add_scalar(1.0)?;
            let affinity = units
                .f_div_scalar(tau)?
                .f_mm(&units.f_transpose(0, 1)?)?
                .f_exp()?
                .f_mul(counts)?
                .f_diagonal_scatter(&own, 0, 0, 1)?;
            let places = links.flat.owners.f_mul_scalar(counts.numel() as i64)?.f_add(&links.targets)?;
            let linked = affinity.f_flatten(0, 1)?.f_index_select(0, &places)?.f_mul(&links.weights)?;
            let ratios = counts
                .f_zeros_like()?
                .f_index_add(0, &links.flat.owners, &linked)?
                .f_div(&super::ops::row_sums(&affinity)?)?;
            let weight = -f64::from(problem.alpha) / (2 * self.positives.numel()) as f64;
            Ok(ratios.f_add_scalar(1e-8)?.f_log()?.f_dot(counts)?.f_mul_scalar(weight)?)
        })
    }
}

/// `items` are at length one.
pub fn catalog_alignment(
    problem: &Problem,
    links: &DeviceLinks,
    items: &Tensor,
    of_items: &mut Tensor,
) -> Result<Tensor> {
    let (alpha, tau, count) = (f64::from(problem.alpha), f64::from(problem.settings.tau), problem.items as f64);
    let closeness = total(links.flat.chunks.iter().map(|chunk| {
        let (sources, targets) = (slice(&links.flat.owners, &chunk.1)?, slice(&links.targets, &chunk.1)?);
        on_rows([(items, of_items, &sources), (items, of_items, &targets)], |[source, target]| {
            let affinity =
                row_dots(source, target)?.f_div_scalar(tau)?.f_exp()?.f_mul(&slice(&links.weights, &chunk.1)?)?;
            let near = Place(items.device()).zeros(&[chunk.0.len() as i64])?.f_index_add(
                0,
                &links.flat.owners_within(chunk)?,
                &affinity,
            )?;
            Ok(near.f_div_scalar(2.0)?.f_log1p()?.f_sum(Kind::Float)?.f_mul_scalar(-alpha / count)?)
        })
    }))?;
    let units = leaf(items)?;
    let first = units.f_mean_dim(0, false, Kind::Float)?.f_square()?.f_sum(Kind::Float)?.f_div_scalar(tau)?;
    let second = units.f_transpose(0, 1)?.f_mm(&units)?.f_div_scalar(count)?.f_square()?.f_sum(Kind::Float)?;
    let everyone = first.f_add(&second.f_div_scalar(2.0 * tau * tau)?)?.f_log1p()?.f_mul_scalar(alpha)?;
    let [found] = gradients(&everyone, [&units])?;
    _ = of_items.f_add_(&found)?;
    Ok(everyone.f_detach()?.f_add(&closeness)?)
}
