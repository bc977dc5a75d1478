//! From the weights to each node's vector before aggregation, and back.

use super::{
    normalize, ops,
    parallel::{BLOCK_ROWS, blocks, per_thread, sum_parts},
    tower::{BackwardScratch, EncodedBlock},
};
use crate::{
    Matrix, Result,
    base::memory,
    model::tower::{Noise, Trace},
    train::{
        backend::{ITEMS, TOWERS, USERS, Weights},
        problem::Problem,
    },
};
use rayon::prelude::*;

/// What the backward pass needs of the forward one, and its working space.
pub struct Encoding {
    /// One for each block of items.
    traces: Vec<Trace>,
    /// One over each row's length before it was normalised.
    user_scales: Vec<f32>,
    item_scales: Vec<f32>,
    dropout_seed: Option<u32>,
    workers: Vec<TowerWorker>,
}

/// One thread's part in the towers' backward pass.
#[derive(Default)]
struct TowerWorker {
    /// The sum over this thread's items.
    parameter_gradient: Vec<f32>,
    scratch: BackwardScratch,
}

impl Encoding {
    pub fn new(problem: &Problem) -> Result<Self> {
        Ok(Self {
            traces: (0..problem.items.div_ceil(BLOCK_ROWS)).map(|_| Trace::default()).collect(),
            user_scales: memory::zeroed(problem.users)?,
            item_scales: memory::zeroed(problem.items)?,
            dropout_seed: None,
            workers: Vec::new(),
        })
    }

    pub fn forward(
        &mut self,
        problem: &Problem,
        weights: &Weights<Matrix>,
        dropout_seed: Option<u32>,
        encoded: &mut Matrix,
    ) {
        self.dropout_seed = dropout_seed;
        self.encode_users(problem, &weights[USERS], ops::user_rows_mut(problem, encoded));
        self.encode_items(problem, weights, ops::item_rows_mut(problem, encoded));
    }

    fn encode_users(&mut self, problem: &Problem, table: &Matrix, encoded: &mut [f32]) {
        let width = problem.width;
        let tasks = blocks(encoded, width).zip(self.user_scales.par_chunks_mut(BLOCK_ROWS));
        tasks.for_each(|((first, rows), scales)| {
            rows.copy_from_slice(&table.values()[first * width..][..rows.len()]);
            if problem.recipe.unit_rows {
                normalize::forward_block(rows, scales);
            }
        });
    }

    fn encode_items(&mut self, problem: &Problem, weights: &Weights<Matrix>, encoded: &mut [f32]) {
        let tower_width = problem.encoder.width;
        let tasks = (blocks(encoded, problem.width), self.item_scales.par_chunks_mut(BLOCK_ROWS), &mut self.traces);
        tasks.into_par_iter().for_each(|((first, rows), scales, trace)| {
            let count = scales.len();
            let inputs = block_inputs(problem, first, count);
            let noise = block_noise(self.dropout_seed, first);
            let outputs = problem.encoder.forward(weights[TOWERS].values(), &inputs, count, trace, noise);
            for (index, row) in rows.chunks_exact_mut(problem.width).enumerate() {
                let (tower_columns, id_columns) = row.split_at_mut(tower_width);
                tower_columns.copy_from_slice(&outputs[index * tower_width..][..tower_width]);
                id_columns.copy_from_slice(weights[ITEMS].row(first + index));
            }
            if problem.recipe.unit_rows {
                normalize::forward_block(rows, scales);
            }
        });
    }

    pub fn backward(
        &mut self,
        problem: &Problem,
        weights: &Weights<Matrix>,
        encoded: &Matrix,
        gradient: &mut Matrix,
        tower_gradient: &mut Matrix,
    ) {
        if problem.recipe.unit_rows {
            let users = ops::user_rows(problem, encoded);
            normalize::backward(users, &self.user_scales, ops::user_rows_mut(problem, gradient));
        }
        let items = ops::item_rows(problem, encoded);
        self.items_backward(problem, weights[TOWERS].values(), items, ops::item_rows_mut(problem, gradient));
        let parts = self.workers.iter().map(|worker| worker.parameter_gradient.as_slice());
        sum_parts(tower_gradient.values_mut(), parts);
    }

    /// Takes each block back through the normalisation and then the towers, while it is in the cache.
    fn items_backward(&mut self, problem: &Problem, parameters: &[f32], encoded: &[f32], gradient: &mut [f32]) {
        let width = problem.width;
        let blocks_per_thread = per_thread(self.traces.len());
        let shares = gradient.par_chunks_mut(blocks_per_thread * BLOCK_ROWS * width);
        self.workers.resize_with(shares.len(), TowerWorker::default);
        shares.zip(&mut self.workers).enumerate().for_each(|(thread, (share, worker))| {
            worker.parameter_gradient.clear();
            worker.parameter_gradient.resize(parameters.len(), 0.0);
            let first_block = thread * blocks_per_thread;
            for (block, rows) in (first_block..).zip(share.chunks_mut(BLOCK_ROWS * width)) {
                let first = block * BLOCK_ROWS;
                let count = rows.len() / width;
                if problem.recipe.unit_rows {
                    normalize::backward_block(&encoded[first * width..], &self.item_scales[first..][..count], rows);
                }
                let forward = EncodedBlock {
                    encoder: problem.encoder,
                    parameters,
                    inputs: &block_inputs(problem, first, count),
                    trace: &self.traces[block],
                    noise: block_noise(self.dropout_seed, first),
                };
                forward.backward(rows, width, &mut worker.parameter_gradient, &mut worker.scratch);
            }
        });
    }
}

/// Each tower's input for `count` items from `first` on.
fn block_inputs<'a>(problem: &Problem<'a>, first: usize, count: usize) -> Vec<&'a [f32]> {
    problem.inputs.iter().map(|input| &input.values()[first * input.width()..][..count * input.width()]).collect()
}

fn block_noise(dropout_seed: Option<u32>, first_row: usize) -> Option<Noise> {
    dropout_seed.map(|seed| Noise { seed, first_row })
}
