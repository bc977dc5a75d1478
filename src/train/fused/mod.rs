//! The CPU backend: each operation is one or two passes over memory, in working space that is kept from step to step.
//!
//! Sums across threads are taken in a fixed order, so the same seed and thread count give the same model.

mod adam;
mod aggregate;
mod batch_alignment;
mod bpr;
mod catalog_alignment;
mod contrast;
mod encode;
mod gather;
mod l2_penalty;
mod normalize;
mod ops;
mod parallel;
mod scratch;
mod softmax;
mod tower;

use super::{
    backend::{Backend, GradientBlock, Parameter, Rates, Weights},
    plan::{Edges, Plan},
    problem::Problem,
    recipe::{Alignment, Bpr, Softmax},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
};
use aggregate::NormalizedAdjacency;
use batch_alignment::BatchAlignmentScratch;
use catalog_alignment::CatalogAlignmentScratch;
use encode::Encoding;
use softmax::SoftmaxScratch;
use std::{borrow::Cow, mem, sync::Arc};

pub struct Fused<'a> {
    problem: &'a Problem<'a>,
    plan: Arc<Plan>,
    edges: Edges,
    /// One over the square root of each node's degree, among the current edges.
    degree_scales: Vec<f32>,
    encoding: Encoding,
    /// One over each item's length before `normalize_items`.
    item_scales: Vec<f32>,
    /// Each loss's working space, which stays empty unless the recipe has that loss.
    softmax: SoftmaxScratch,
    catalog_alignment: CatalogAlignmentScratch,
    batch_alignment: BatchAlignmentScratch,
    loss: f64,
}

impl<'a> Fused<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        // Inference reads the labels too, and may come before any epoch.
        let labels = memory::zeroed(problem.adjacency.values().len())?;
        Ok(Self {
            problem,
            plan: Arc::new(Plan { labels, steps: Vec::new() }),
            edges: Edges::All,
            degree_scales: memory::zeroed(problem.nodes())?,
            encoding: Encoding::new(problem)?,
            item_scales: memory::zeroed(problem.items)?,
            softmax: SoftmaxScratch::default(),
            catalog_alignment: CatalogAlignmentScratch::default(),
            batch_alignment: BatchAlignmentScratch::default(),
            loss: 0.0,
        })
    }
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

    fn copy(&self, target: &mut Matrix, source: &Matrix) -> Result<()> {
        parallel::copy(target.values_mut(), source.values());
        Ok(())
    }

    fn set_to_zero(&self, target: &mut Matrix) -> Result<()> {
        parallel::set_to_zero(target.values_mut());
        Ok(())
    }

    fn set_plan(&mut self, plan: Arc<Plan>) -> Result<()> {
        self.plan = plan;
        Ok(())
    }

    fn set_edges(&mut self, edges: Edges) -> Result<()> {
        self.edges = edges;
        aggregate::set_degree_scales(self.problem, &self.plan.labels, edges.filter(), &mut self.degree_scales);
        Ok(())
    }

    fn encode(&mut self, weights: &Weights<Matrix>, dropout_seed: Option<u32>, encoded: &mut Matrix) -> Result<()> {
        self.encoding.forward(self.problem, weights, dropout_seed, encoded);
        Ok(())
    }

    fn encode_backward(
        &mut self,
        weights: &Weights<Matrix>,
        encoded: &Matrix,
        gradient: &mut Matrix,
        tower_gradient: &mut Matrix,
    ) -> Result<()> {
        self.encoding.backward(self.problem, weights, encoded, gradient, tower_gradient);
        Ok(())
    }

    fn propagate(&mut self, input: &Matrix, plus: Option<&Matrix>, output: &mut Matrix) -> Result<()> {
        let graph = NormalizedAdjacency {
            adjacency: &self.problem.adjacency,
            labels: &self.plan.labels,
            edge_weights: &self.problem.edge_weights,
            filter: self.edges.filter(),
            degree_scales: &self.degree_scales,
        };
        aggregate::propagate(&graph, input, plus, output);
        Ok(())
    }

    fn refine(
        &mut self,
        epsilon: f32,
        layer: &Matrix,
        ego: &Matrix,
        refined: &mut Matrix,
        total: &mut Matrix,
    ) -> Result<()> {
        aggregate::refine(epsilon, layer, ego, refined, total);
        Ok(())
    }

    fn refine_backward(
        &mut self,
        epsilon: f32,
        layer: &Matrix,
        ego: &Matrix,
        gradient: &mut Matrix,
        ego_gradient: &mut Matrix,
    ) -> Result<()> {
        aggregate::refine_backward(epsilon, layer, ego, gradient, ego_gradient);
        Ok(())
    }

    fn normalize_items(&mut self, vectors: &mut Matrix) -> Result<()> {
        let items = ops::item_rows_mut(self.problem, vectors);
        normalize::forward(items, &mut self.item_scales);
        Ok(())
    }

    fn normalize_items_backward(&mut self, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        let items = ops::item_rows(self.problem, vectors);
        let item_gradient = ops::item_rows_mut(self.problem, gradient);
        normalize::backward(items, &self.item_scales, item_gradient);
        Ok(())
    }

    fn softmax_loss(&mut self, softmax: Softmax, step: usize, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        let step = &self.plan.steps[step];
        self.loss += softmax::loss(softmax, self.problem, step, vectors, gradient, &mut self.softmax)?;
        Ok(())
    }

    fn bpr_loss(&mut self, bpr: Bpr, weight: f32, step: usize, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        self.loss += bpr::loss(bpr, weight, self.problem, &self.plan.steps[step], vectors, gradient);
        Ok(())
    }

    fn catalog_alignment_loss(&mut self, alignment: Alignment, vectors: &Matrix, gradient: &mut Matrix) -> Result<()> {
        self.loss += catalog_alignment::loss(alignment, self.problem, vectors, gradient, &mut self.catalog_alignment)?;
        Ok(())
    }

    fn batch_alignment_loss(
        &mut self,
        alignment: Alignment,
        step: usize,
        vectors: &Matrix,
        gradient: &mut Matrix,
    ) -> Result<()> {
        let batch = &self.plan.steps[step].batch;
        let scratch = &mut self.batch_alignment;
        self.loss += batch_alignment::loss(alignment, self.problem, batch, vectors, gradient, scratch)?;
        Ok(())
    }

    fn l2_penalty(&mut self, weight: f32, step: usize, weights: &Weights<Matrix>, gradient: &mut Matrix) -> Result<()> {
        l2_penalty::add_gradient(weight, self.problem, &self.plan.steps[step], weights, gradient);
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(mem::take(&mut self.loss))
    }

    fn update(&mut self, parameter: Parameter<Matrix>, gradient: GradientBlock<Matrix>, rates: Rates) -> Result<()> {
        adam::update(parameter, gradient, rates);
        Ok(())
    }

    fn rank(&mut self, vectors: &Matrix, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
        super::validation::rank_on_cpu(self.problem, vectors, users, count, job)
    }
}
