//! The tch backend: one code path for the CPU and for CUDA. Nothing returns to the host inside an epoch.
//!
//! Only `f_` methods are used, since the others panic on libtorch's exceptions. Those that end in `_` work in place and
//! return a second handle to the same tensor, which `let _ =` discards.

mod adam;
mod aggregate;
mod autograd;
mod batch_alignment;
mod bpr;
mod catalog_alignment;
pub mod device;
mod encode;
mod factory;
mod l2_penalty;
mod lists;
mod ops;
pub mod search;
mod softmax;
mod step;
mod tower;

use super::{
    backend::{Backend, GradientBlock, Parameter, Rates, Weights},
    plan::{Edges, Plan},
    problem::Problem,
    recipe::{Alignment, Bpr, Softmax},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
};
use aggregate::DeviceAdjacency;
use encode::DeviceEncoding;
use factory::TensorFactory;
use lists::DeviceLinks;
use ops::NodeViews;
use std::{borrow::Cow, sync::Arc};
use step::DeviceStep;
use tch::{Device, Tensor};

pub struct Torch<'a> {
    problem: &'a Problem<'a>,
    factory: TensorFactory,
    encoding: DeviceEncoding,
    adjacency: DeviceAdjacency,
    neighbors: DeviceLinks,
    biases: Tensor,
    steps: Vec<DeviceStep>,
    /// The items' lengths before `normalize_items`.
    item_lengths: Tensor,
    loss: Tensor,
}

impl<'a> Torch<'a> {
    pub fn new(problem: &'a Problem<'a>, device: Device) -> Result<Self> {
        let factory = TensorFactory { device };
        Ok(Self {
            problem,
            factory,
            encoding: DeviceEncoding::new(factory, problem)?,
            adjacency: DeviceAdjacency::new(factory, &problem.adjacency, &problem.edge_weights)?,
            neighbors: DeviceLinks::new(factory, &problem.neighbors)?,
            biases: factory.floats(&problem.biases)?,
            steps: Vec::new(),
            item_lengths: factory.zeros(&[0])?,
            loss: factory.zeros(&[])?,
        })
    }

    fn views(&self, nodes: &Tensor) -> Result<NodeViews> {
        NodeViews::of(self.problem, nodes)
    }

    fn add_loss(&mut self, loss: Tensor) -> Result<()> {
        self.loss = self.loss.f_add(&loss)?;
        Ok(())
    }
}

impl Backend for Torch<'_> {
    type Array = Tensor;

    fn zeros(&self, rows: usize, width: usize) -> Result<Tensor> {
        self.factory.zeros(&[rows as i64, width as i64])
    }

    fn upload(&self, matrix: Matrix) -> Result<Tensor> {
        self.factory.matrix(&matrix)
    }

    fn on_host<'a>(&self, array: &'a Tensor) -> Result<Cow<'a, Matrix>> {
        let matrix = self.download(array.shallow_clone())?;
        Ok(Cow::Owned(matrix))
    }

    fn download(&self, array: Tensor) -> Result<Matrix> {
        let (rows, width) = array.size2()?;
        let mut matrix = Matrix::zeros(rows as usize, width as usize)?;
        ops::download(&array, matrix.values_mut())?;
        Ok(matrix)
    }

    fn copy(&self, target: &mut Tensor, source: &Tensor) -> Result<()> {
        Ok(target.f_copy_(source)?)
    }

    fn set_to_zero(&self, target: &mut Tensor) -> Result<()> {
        let _ = target.f_zero_()?;
        Ok(())
    }

    fn set_plan(&mut self, plan: Arc<Plan>) -> Result<()> {
        self.adjacency.set_labels(&plan.labels)?;
        self.steps = plan.steps.iter().map(|step| DeviceStep::new(self.factory, step)).collect::<Result<_>>()?;
        Ok(())
    }

    fn set_edges(&mut self, edges: Edges) -> Result<()> {
        self.adjacency.set_weights(edges.filter())
    }

    fn encode(&mut self, weights: &Weights<Tensor>, dropout_seed: Option<u32>, encoded: &mut Tensor) -> Result<()> {
        self.encoding.forward(self.problem, weights, dropout_seed, encoded)
    }

    fn encode_backward(
        &mut self,
        _weights: &Weights<Tensor>,
        encoded: &Tensor,
        gradient: &mut Tensor,
        tower_gradient: &mut Tensor,
    ) -> Result<()> {
        self.encoding.backward(self.problem, encoded, gradient, tower_gradient)
    }

    fn propagate(&mut self, input: &Tensor, plus: Option<&Tensor>, output: &mut Tensor) -> Result<()> {
        match plus {
            Some(plus) => self.copy(output, plus)?,
            None => self.set_to_zero(output)?,
        }
        self.adjacency.add_product(input, output)
    }

    fn refine(
        &mut self,
        epsilon: f32,
        layer: &Tensor,
        ego: &Tensor,
        refined: &mut Tensor,
        total: &mut Tensor,
    ) -> Result<()> {
        *refined = aggregate::refine(epsilon, layer, ego)?;
        let _ = total.f_add_(refined)?;
        Ok(())
    }

    fn refine_backward(
        &mut self,
        epsilon: f32,
        layer: &Tensor,
        ego: &Tensor,
        gradient: &mut Tensor,
        ego_gradient: &mut Tensor,
    ) -> Result<()> {
        aggregate::refine_backward(epsilon, layer, ego, gradient, ego_gradient)
    }

    fn normalize_items(&mut self, vectors: &mut Tensor) -> Result<()> {
        let mut items = self.views(vectors)?.items;
        self.item_lengths = ops::normalize_in_place(&mut items)?;
        Ok(())
    }

    fn normalize_items_backward(&mut self, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let items = self.views(vectors)?.items;
        let mut item_gradient = self.views(gradient)?.items;
        ops::normalize_backward(&items, &self.item_lengths, &mut item_gradient)
    }

    fn softmax_loss(&mut self, softmax: Softmax, step: usize, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let step = &self.steps[step];
        let loss = softmax::loss(softmax, step, &self.biases, &self.views(vectors)?, &self.views(gradient)?)?;
        self.add_loss(loss)
    }

    fn bpr_loss(&mut self, bpr: Bpr, weight: f32, step: usize, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let loss = bpr::loss(bpr, weight, &self.steps[step], &self.views(vectors)?, &self.views(gradient)?)?;
        self.add_loss(loss)
    }

    fn catalog_alignment_loss(&mut self, alignment: Alignment, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let loss = catalog_alignment::loss(alignment, &self.neighbors, &self.views(vectors)?, &self.views(gradient)?)?;
        self.add_loss(loss)
    }

    fn batch_alignment_loss(
        &mut self,
        alignment: Alignment,
        step: usize,
        vectors: &Tensor,
        gradient: &mut Tensor,
    ) -> Result<()> {
        let loss = batch_alignment::loss(alignment, &self.steps[step], &self.views(vectors)?, &self.views(gradient)?)?;
        self.add_loss(loss)
    }

    fn l2_penalty(&mut self, weight: f32, step: usize, weights: &Weights<Tensor>, gradient: &mut Tensor) -> Result<()> {
        l2_penalty::add_gradient(weight, self.problem, &self.steps[step], weights, &self.views(gradient)?)
    }

    fn take_loss(&mut self) -> Result<f64> {
        let loss = self.loss.f_double_value(&[])?;
        self.loss = self.factory.zeros(&[])?;
        Ok(loss)
    }

    fn update(&mut self, parameter: Parameter<Tensor>, gradient: GradientBlock<Tensor>, rates: Rates) -> Result<()> {
        adam::update(parameter, gradient, rates)
    }

    fn rank(&mut self, vectors: &Tensor, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
        let vectors = self.views(vectors)?;
        let mut queries = vectors.users.f_index_select(0, &self.factory.indices(users.iter().copied())?)?;
        let mut items = vectors.items;
        if self.problem.scores_by_cosine() {
            // One more column, of ones against the biases, makes the dot product a cosine plus a bias.
            let _ = ops::normalize_in_place(&mut queries)?;
            let ones = queries.f_narrow(1, 0, 1)?.f_ones_like()?;
            queries = Tensor::f_cat(&[queries, ones], 1)?;
            items = Tensor::f_cat(&[items, self.biases.f_unsqueeze(1)?], 1)?;
        }
        let seen = |query: usize| self.problem.histories.get(users[query] as usize);
        search::best_items(&queries, &items, count, seen, job)
    }
}
