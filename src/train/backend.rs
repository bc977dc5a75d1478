//! The operations that a training step is made of.
//!
//! `network.rs` composes them, once, into every model. `torch/` runs them with tch on any device, with autograd for the
//! towers and the losses; `fused/` runs them on the CPU in a few passes over memory. Tests hold the two equal.

use super::plan::{Edges, Plan};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
};

use std::borrow::Cow;

/// Everything that is learned: the users' table, the items' table, and the towers' parameters as one row.
pub type Weights<A> = [A; 3];
pub const USERS: usize = 0;
pub const ITEMS: usize = 1;
pub const TOWERS: usize = 2;

/// One of the weights, with what AdamW and averaging keep for it.
pub struct Parameter<'a, A> {
    pub value: &'a mut A,
    pub momentum: &'a mut A,
    pub variance: &'a mut A,
    pub average: &'a mut A,
}

/// One AdamW step, with its bias corrections worked in.
#[derive(Debug, Clone, Copy)]
pub struct Rates {
    /// What weight decay leaves of a value.
    pub shrink: f32,
    pub step_size: f32,
    /// One over the square root of the variance's bias correction.
    pub variance_scale: f32,
    /// How far the average moves towards the value.
    pub average_step: f32,
}

impl Rates {
    /// For the given step, counting from one.
    pub fn new(step: usize, rate: f32, decay: f32, averaging: f32) -> Self {
        let step = step as f32;
        Self {
            shrink: 1.0 - rate * decay,
            step_size: rate / (1.0 - BETAS[0].powf(step)),
            variance_scale: (1.0 - BETAS[1].powf(step)).sqrt().recip(),
            // Early on, the average forgets faster, so that the random start doesn't linger in it.
            average_step: 1.0 - averaging.min(step / (step + 9.0)),
        }
    }
}

pub const BETAS: [f32; 2] = [0.9, 0.999];
pub const ADAM_EPSILON: f32 = 1e-8;
/// Lengths are at least this when they divide, as in PyTorch's `normalize`.
pub const SHORTEST: f32 = 1e-12;
/// The same for LayerGCN's cosine.
pub const SHORTEST_IN_COSINE: f32 = 1e-8;

/// An implementation is bound to one [`super::problem::Problem`]. Unless said otherwise, arrays have a row for each
/// node, `step` indexes the current plan, and losses add both to the running loss and to `gradient`.
pub trait Backend {
    type Array;

    fn zeros(&self, rows: usize, width: usize) -> Result<Self::Array>;
    fn upload(&self, matrix: Matrix) -> Result<Self::Array>;
    /// The array's numbers, copied only if they are elsewhere.
    fn on_host<'a>(&self, array: &'a Self::Array) -> Result<Cow<'a, Matrix>>;
    fn download(&self, array: Self::Array) -> Result<Matrix>;
    /// Sets `target` to `source`, or to zero.
    fn assign(&self, target: &mut Self::Array, source: Option<&Self::Array>) -> Result<()>;

    fn set_plan(&mut self, plan: Plan) -> Result<()>;
    /// Chooses the edges of Â for the operations that follow.
    fn set_edges(&mut self, edges: Edges) -> Result<()>;

    /// The users' rows, and the towers' outputs beside the items' rows; at length one if the model says so.
    fn encode(&mut self, weights: &Weights<Self::Array>, noise: Option<u32>, encoded: &mut Self::Array) -> Result<()>;
    /// Turns the gradient of the last [`Self::encode`] into that of the tables, in place, and sets the towers'.
    fn encode_backward(
        &mut self,
        weights: &Weights<Self::Array>,
        encoded: &Self::Array,
        gradient: &mut Self::Array,
        of_towers: &mut Self::Array,
    ) -> Result<()>;
    /// `output` = `plus` + Â `input`. Â is symmetric, so this is also its own backward pass.
    fn propagate(&mut self, input: &Self::Array, plus: Option<&Self::Array>, output: &mut Self::Array) -> Result<()>;
    /// LayerGCN: scales each row of `layer` by its cosine with `ego`'s, into `refined`, and adds that to `total`.
    fn refine(
        &mut self,
        layer: &Self::Array,
        ego: &Self::Array,
        refined: &mut Self::Array,
        total: &mut Self::Array,
    ) -> Result<()>;
    /// Turns the gradient of `refined` into `layer`'s, in place, and adds `ego`'s share to `of_ego`.
    fn refine_backward(
        &mut self,
        layer: &Self::Array,
        ego: &Self::Array,
        gradient: &mut Self::Array,
        of_ego: &mut Self::Array,
    ) -> Result<()>;

    /// Scales the items' rows to length one, as the two losses of the default preset take them.
    fn unit_items(&mut self, vectors: &mut Self::Array) -> Result<()>;
    /// The backward pass of the last [`Self::unit_items`], in place.
    fn unit_items_backward(&mut self, vectors: &Self::Array, gradient: &mut Self::Array) -> Result<()>;

    /// The mean of softplus(log Σ exp(s(negative)) − s(positive)), where s = (cosine + the item's bias) / temperature.
    fn softmax_loss(&mut self, step: usize, vectors: &Self::Array, gradient: &mut Self::Array) -> Result<()>;
    /// `weight` × the sum of softplus(`scale` × u·(negative − positive)).
    fn pairwise_loss(
        &mut self,
        step: usize,
        scale: f32,
        weight: f32,
        vectors: &Self::Array,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// `alpha` × (log of the mean of exp(cosine / tau) over all pairs of items, to second order, minus the items'
    /// mean of log(1 + ½ Σ weight × exp(cosine / tau)) over their neighbours).
    fn catalog_alignment_loss(&mut self, vectors: &Self::Array, gradient: &mut Self::Array) -> Result<()>;
    /// `alpha` × the paper's neighbourhood alignment over the batch's items.
    fn batch_alignment_loss(&mut self, step: usize, vectors: &Self::Array, gradient: &mut Self::Array) -> Result<()>;
    /// Adds the gradient of `weight` × ½‖row‖² for each table row that the step names, after [`Self::encode_backward`].
    fn penalize(
        &mut self,
        step: usize,
        weight: f32,
        weights: &Weights<Self::Array>,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// The running loss, which then starts again from zero.
    fn take_loss(&mut self) -> Result<f64>;

    /// AdamW and averaging, with the block of `gradient` that starts at the given row and column.
    fn update(
        &mut self,
        slot: Parameter<Self::Array>,
        gradient: &Self::Array,
        corner: (usize, usize),
        rates: Rates,
    ) -> Result<()>;
    /// Each of the users' best `count` unseen items by the dot product, or by cosine plus bias where there are biases.
    fn rank(&mut self, vectors: &Self::Array, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>>;
}
