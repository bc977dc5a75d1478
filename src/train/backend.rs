//! The operations that a training step is made of.
//!
//! `network/` composes them, once, into every model. `torch/` runs them with tch on any device, with autograd for the
//! towers and the losses; `fused/` runs them on the CPU in a few passes over memory. Tests hold the two equal.
//!
//! Each backend has one file for each loss, which starts with the formula.

use super::{
    plan::{Edges, Plan},
    recipe::{Alignment, Bpr, Softmax},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
};
use std::{borrow::Cow, sync::Arc};

/// Everything that is learned: the users' table, the items' table, and the towers' parameters as one row.
pub type Weights<A> = [A; 3];
pub const USERS: usize = 0;
pub const ITEMS: usize = 1;
pub const TOWERS: usize = 2;

/// The decay of AdamW's momentum. This and the next two are PyTorch's defaults.
pub const ADAM_BETA1: f32 = 0.9;
/// The decay of AdamW's variance.
pub const ADAM_BETA2: f32 = 0.999;
pub const ADAM_EPSILON: f32 = 1e-8;
/// The moving average's decay is at most step / (step + this), so that the random start doesn't linger in it.
const AVERAGING_WARM_UP: f32 = 9.0;

/// A row is divided by at least this length, as in PyTorch's `normalize`.
pub const MIN_LENGTH: f32 = 1e-12;
/// The same for LayerGCN's cosine, as in PyTorch's `cosine_similarity`.
pub const MIN_LENGTH_IN_COSINE: f32 = 1e-8;
/// Keeps the logarithm of the batch alignment loss finite.
pub const RATIO_EPSILON: f32 = 1e-8;

/// One of the weights, with what AdamW and averaging keep for it.
pub struct Parameter<'a, A> {
    pub value: &'a mut A,
    pub momentum: &'a mut A,
    pub variance: &'a mut A,
    pub average: &'a mut A,
}

/// Where one parameter's gradient lies: a block of `array`, of the parameter's shape.
pub struct GradientBlock<'a, A> {
    pub array: &'a A,
    pub first_row: usize,
    pub first_column: usize,
}

/// The factors of one AdamW step, with the bias corrections worked in.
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
    pub fn new(step: usize, learning_rate: f32, weight_decay: f32, averaging: f32) -> Self {
        let step = step as f32;
        let momentum_correction = 1.0 - ADAM_BETA1.powf(step);
        let variance_correction = 1.0 - ADAM_BETA2.powf(step);
        let average_decay = averaging.min(step / (step + AVERAGING_WARM_UP));
        Self {
            shrink: 1.0 - learning_rate * weight_decay,
            step_size: learning_rate / momentum_correction,
            variance_scale: variance_correction.sqrt().recip(),
            average_step: 1.0 - average_decay,
        }
    }
}

/// An implementation is bound to one [`super::problem::Problem`].
///
/// Unless said otherwise, an array has a row for each node, `step` indexes the current plan, and a loss adds both to
/// the running loss and to `gradient`. Â is the user-item adjacency, with each edge's weight divided by the square roots
/// of the total weights at both ends, or by one where a total is less.
pub trait Backend {
    type Array;

    fn zeros(&self, rows: usize, width: usize) -> Result<Self::Array>;
    fn upload(&self, matrix: Matrix) -> Result<Self::Array>;
    /// The array's numbers, copied only if they are elsewhere.
    fn on_host<'a>(&self, array: &'a Self::Array) -> Result<Cow<'a, Matrix>>;
    fn download(&self, array: Self::Array) -> Result<Matrix>;
    fn copy(&self, target: &mut Self::Array, source: &Self::Array) -> Result<()>;
    fn set_to_zero(&self, target: &mut Self::Array) -> Result<()>;

    fn set_plan(&mut self, plan: Arc<Plan>) -> Result<()>;
    /// Chooses the edges of Â for the operations that follow.
    fn set_edges(&mut self, edges: Edges) -> Result<()>;

    /// The users' rows, and the towers' outputs beside the items' rows; at length one if the recipe says so.
    /// The towers' dropout applies only with a seed.
    fn encode(
        &mut self,
        weights: &Weights<Self::Array>,
        dropout_seed: Option<u32>,
        encoded: &mut Self::Array,
    ) -> Result<()>;
    /// Turns the gradient of the last [`Self::encode`] into that of the tables, in place, and sets the towers'.
    fn encode_backward(
        &mut self,
        weights: &Weights<Self::Array>,
        encoded: &Self::Array,
        gradient: &mut Self::Array,
        tower_gradient: &mut Self::Array,
    ) -> Result<()>;

    /// `output` = `plus` + Â `input`. Â is symmetric, so this also serves as the backward pass.
    fn propagate(&mut self, input: &Self::Array, plus: Option<&Self::Array>, output: &mut Self::Array) -> Result<()>;
    /// LayerGCN: sets each row of `refined` to `layer`'s, times `epsilon` plus its cosine with `ego`'s, and adds the
    /// result to `total`.
    fn refine(
        &mut self,
        epsilon: f32,
        layer: &Self::Array,
        ego: &Self::Array,
        refined: &mut Self::Array,
        total: &mut Self::Array,
    ) -> Result<()>;
    /// Turns the gradient of `refined` into `layer`'s, in place, and adds `ego`'s share to `ego_gradient`.
    fn refine_backward(
        &mut self,
        epsilon: f32,
        layer: &Self::Array,
        ego: &Self::Array,
        gradient: &mut Self::Array,
        ego_gradient: &mut Self::Array,
    ) -> Result<()>;

    /// Scales the items' rows to length one.
    fn normalize_items(&mut self, vectors: &mut Self::Array) -> Result<()>;
    /// The backward pass of the last [`Self::normalize_items`], in place.
    fn normalize_items_backward(&mut self, vectors: &Self::Array, gradient: &mut Self::Array) -> Result<()>;

    /// The items' `vectors` must have length one.
    fn softmax_loss(
        &mut self,
        softmax: Softmax,
        step: usize,
        vectors: &Self::Array,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// Each interaction's term is multiplied by `weight`.
    fn bpr_loss(
        &mut self,
        bpr: Bpr,
        weight: f32,
        step: usize,
        vectors: &Self::Array,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// The items' `vectors` must have length one.
    fn catalog_alignment_loss(
        &mut self,
        alignment: Alignment,
        vectors: &Self::Array,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    fn batch_alignment_loss(
        &mut self,
        alignment: Alignment,
        step: usize,
        vectors: &Self::Array,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// Adds to the tables' gradient, so it comes after [`Self::encode_backward`]. It leaves the running loss alone.
    fn l2_penalty(
        &mut self,
        weight: f32,
        step: usize,
        weights: &Weights<Self::Array>,
        gradient: &mut Self::Array,
    ) -> Result<()>;
    /// The running loss, which then starts again from zero.
    fn take_loss(&mut self) -> Result<f64>;

    /// One step of AdamW and of the moving average.
    fn update(
        &mut self,
        parameter: Parameter<Self::Array>,
        gradient: GradientBlock<Self::Array>,
        rates: Rates,
    ) -> Result<()>;
    /// Each of the users' best `count` unseen items by the dot product, or by cosine plus bias where there are biases.
    fn rank(&mut self, vectors: &Self::Array, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>>;
}
