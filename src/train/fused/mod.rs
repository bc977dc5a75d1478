//! The CPU backend: each operation is one or two passes over memory, and nothing large is allocated per step.
//!
//! Sums across threads are taken in a fixed order, so the same seed and thread count give the same model.

mod adam;
mod aggregate;
mod alignment;
mod contrast;
mod encode;
mod ranking;
mod tower;

use super::{
    backend::{Backend, Parameter, Rates, Weights},
    plan::{Edges, Plan},
    problem::Problem,
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
};
use rayon::prelude::*;
use std::borrow::Cow;

/// Rows in one task.
const BLOCK: usize = 256;

pub struct Fused<'a> {
    problem: &'a Problem<'a>,
    plan: Plan,
    edges: Edges,
    /// One over the square root of each node's degree, among the current edges.
    scales: Vec<f32>,
    encoding: encode::Encoding,
    /// One over each item's length before `unit_items`.
    item_scales: Vec<f32>,
    alignment: alignment::Workspace,
    loss: f64,
}

impl<'a> Fused<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        Ok(Self {
            problem,
            plan: Plan { labels: memory::zeroed(problem.adjacency.values().len())?, steps: Vec::new() },
            edges: Edges::All,
            scales: memory::zeroed(problem.nodes())?,
            encoding: encode::Encoding::new(problem)?,
            item_scales: memory::zeroed(problem.items)?,
            alignment: alignment::Workspace::new(problem)?,
            loss: 0.0,
        })
    }
}

/// Blocks of rows, each with the number of its first row.
fn blocks(values: &mut [f32], width: usize) -> impl IndexedParallelIterator<Item = (usize, &mut [f32])> {
    values.par_chunks_mut(BLOCK * width).enumerate().map(|(block, rows)| (block * BLOCK, rows))
}

/// Rows for each thread, when each keeps a running sum of its own.
fn share_of(rows: usize) -> usize {
    rows.div_ceil(rayon::current_num_threads()).max(1)
}

/// Sets `total` to the sum of `parts`.
fn sum_parts(total: &mut [f32], parts: &[Vec<f32>]) {
    const PIECE: usize = 1 << 14;
    total.par_chunks_mut(PIECE).enumerate().for_each(|(piece, total)| {
        total.fill(0.0);
        parts.iter().for_each(|part| float::add_scaled(total, 1.0, &part[piece * PIECE..]));
    });
}

impl Backend for Fused<'_> {
    type Array = Matrix;

    fn zeros(&self, rows: usize, width: usize) -> Result<Matrix> {
        Matrix::zeros(rows, width)
    }

    fn upload(&self, matrix: Matrix) -> Result<Matrix> {
        Ok(matrix)
    }

    fn on_host<'a>(&self, array: &'a Matrix) -> Result<Cow<'a, Matrix>> {
        Ok(Cow::Borrowed(array))
    }

    fn download(&self, array: Matrix) -> Result<Matrix> {
        Ok(array)
    }

    fn assign(&self, target: &mut Matrix, source: Option<&Matrix>) -> Result<()> {
        const PIECE: usize = 1 << 16;
        target.values_mut().par_chunks_mut(PIECE).enumerate().for_each(|(piece, target)| match source {
            Some(source) => target.copy_from_slice(&source.values()[piece * PIECE..][..target.len()]),
            None => target.fill(0.0),
        });
        Ok(())
    }

    fn set_plan(&mut self, plan: Plan) -> Result<()> {
        self.plan = plan;
        Ok(())
    }

    fn set_edges(&mut self, edges: Edges) -> Result<()> {
        self.edges = edges;
        aggregate::set_scales(&self.problem.adjacency, &self.plan.labels, edges, &mut self.scales);
        Ok(())
    }

    fn encode(&mut self, weights: &Weights<Matrix>, noise: Option<u32>, encoded: &mut Matrix) -> Result<()> {
        self.encoding.forward(self.problem, weights, noise, encoded);
        Ok(())
    }

    fn encode_backward(
        &mut self,
        weights: &Weights<Matrix>,
        encoded: &Matrix,
        gradient: &mut Matrix,
        of_towers: &mut Matrix,
    ) -> Result<()> {
        self.encoding.backward(self.problem, weights, encoded, gradient, of_towers);
        Ok(())
    }

    fn propagate(&mut self, input: &Matrix, plus: Option<&Matrix>, output: &mut Matrix) -> Result<()> {
        let graph = aggregate::Graph {
            adjacency: &self.problem.adjacency,
            labels: &self.plan.labels,
            edges: self.edges,
            scales: &self.scales,
        };
        blocks(output.values_mut(), input.width())
            .for_each(|(first, rows)| aggregate::propagate(&graph, input, plus, first, rows));
        Ok(())
    }

    fn refine(&mut self, layer: &Matrix, ego: &Matrix, refined: &mut Matrix, total: &mut Matrix) -> Result<()> {
        let (epsilon, width) = (self.problem.settings.epsilon, ego.width());
        (blocks(refined.values_mut(), width).zip(blocks(total.values_mut(), width)))
            .for_each(|((first, refined), (_, total))| aggregate::refine(layer, ego, epsilon, first, refined, total));
        Ok(())
    }

    fn refine_backward(
        &mut self,
        layer: &Matrix,
        ego: &Matrix,
        gradient: &mut Matrix,
        of_ego: &mut Matrix,
    ) -> Result<()> {
        let (epsilon, width) = (self.problem.settings.epsilon, ego.width());
        (blocks(gradient.values_mut(), width).zip(blocks(of_ego.values_mut(), width))).for_each(
            |((first, gradient), (_, of_ego))| aggregate::refine_backward(layer, ego, epsilon, first, gradient, of_ego),
        );
        Ok(())
    }

    fn unit_items(&mut self, vectors: &mut Matrix) -> Result<()> {
        let width = vectors.width();
        let parts = blocks(&mut vectors.values_mut()[self.problem.users * width..], width)
            .zip(self.item_scales.par_chunks_mut(BLOCK));
        parts.for_each(|((_, rows), scales)| encode::to_unit(rows, scales));
        Ok(())
    }

    fn unit_items_backward(&mut self, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        let first = self.problem.users * vectors.width();
        encode::all_from_unit(&vectors.values()[first..], &self.item_scales, &mut gradient.values_mut()[first..]);
        Ok(())
    }

    fn softmax_loss(&mut self, step: usize, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        self.loss += ranking::softmax(self.problem, &self.plan.steps[step], vectors, gradient)?;
        Ok(())
    }

    fn pairwise_loss(
        &mut self,
        step: usize,
        scale: f32,
        weight: f32,
        vectors: &Matrix,
        gradient: &mut Matrix,
    ) -> Result<()> {
        self.loss += ranking::pairwise(self.problem.users, &self.plan.steps[step], scale, weight, vectors, gradient);
        Ok(())
    }

    fn catalog_alignment_loss(&mut self, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        self.loss += self.alignment.over_catalog(self.problem, vectors, gradient)?;
        Ok(())
    }

    fn batch_alignment_loss(&mut self, step: usize, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        self.loss += alignment::over_batch(self.problem, &self.plan.steps[step].batch, vectors, gradient)?;
        Ok(())
    }

    fn penalize(
        &mut self,
        step: usize,
        weight: f32,
        [users, items, _]: &Weights<Matrix>,
        gradient: &mut Matrix,
    ) -> Result<()> {
        let (step, problem) = (&self.plan.steps[step], self.problem);
        for (user, _) in step.positives.pairs() {
            let user = step.users[user as usize] as usize;
            float::add_scaled(gradient.row_mut(user), weight, users.row(user));
        }
        for item in step.positives.values().iter().chain(&step.negatives).map(|&item| item as usize) {
            float::add_scaled(
                &mut gradient.row_mut(problem.users + item)[problem.encoder.width..],
                weight,
                items.row(item),
            );
        }
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn update(
        &mut self,
        slot: Parameter<Matrix>,
        gradient: &Matrix,
        corner: (usize, usize),
        rates: Rates,
    ) -> Result<()> {
        adam::update(slot, gradient, corner, rates);
        Ok(())
    }

    fn rank(&mut self, vectors: &Matrix, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
        super::validation::rank_on_cpu(self.problem, vectors, users, count, job)
    }
}
