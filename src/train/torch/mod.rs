//! The tch backend: one code path for the CPU and for CUDA. Nothing returns to the host inside an epoch.
//!
//! Only `f_` methods are used, since the others panic on libtorch's exceptions.

pub mod device;
mod losses;
mod ops;
pub mod search;
mod tower;

use super::{
    backend::{ADAM_EPSILON, BETAS, Backend, Parameter, Rates, SHORTEST_IN_COSINE, Weights},
    plan::{Edges, Plan},
    problem::Problem,
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
};
use losses::{DeviceLinks, DeviceStep};
use ops::{Place, gradients, leaf, lengths, row_dots};
use std::borrow::Cow;
use tch::{Device, Kind, Tensor};

/// A node's edges are summed in pieces of at most this many, so that a popular item doesn't hold up a GPU.
const PIECE: usize = 256;

pub struct Torch<'a> {
    problem: &'a Problem<'a>,
    place: Place,
    inputs: Vec<Tensor>,
    /// Each edge's two ends, its label, and its current weight in Â.
    ends: [Tensor; 2],
    labels: Tensor,
    edge_weights: Tensor,
    /// Where each piece starts among the edges, and its node.
    pieces: [Tensor; 2],
    neighbors: DeviceLinks,
    biases: Tensor,
    steps: Vec<DeviceStep>,
    /// The towers' parameters and output in the last `encode`, still joined by autograd, and the rows' lengths.
    towers: Option<(Tensor, Tensor)>,
    lengths: Option<Tensor>,
    /// The items' lengths before `unit_items`.
    item_lengths: Tensor,
    loss: Tensor,
}

impl<'a> Torch<'a> {
    pub fn new(problem: &'a Problem<'a>, device: Device) -> Result<Self> {
        let (place, adjacency) = (Place(device), &problem.adjacency);
        let pieces = || {
            (0..adjacency.len())
                .flat_map(|node| adjacency.range(node).step_by(PIECE).map(move |start| (start as u32, node as u32)))
        };
        Ok(Self {
            problem,
            place,
            inputs: problem.inputs.iter().map(|input| place.matrix(input)).collect::<Result<_>>()?,
            ends: [
                place.indices(adjacency.pairs().map(|edge| edge.0))?,
                place.indices(adjacency.values().iter().copied())?,
            ],
            labels: Tensor::f_zeros([adjacency.values().len() as i64], (Kind::Int, device))?,
            edge_weights: place.zeros(&[0])?,
            pieces: [place.indices(pieces().map(|piece| piece.0))?, place.indices(pieces().map(|piece| piece.1))?],
            neighbors: DeviceLinks::new(place, &problem.neighbors)?,
            biases: place.floats(&problem.biases)?,
            steps: Vec::new(),
            towers: None,
            lengths: None,
            item_lengths: place.zeros(&[0])?,
            loss: place.zeros(&[])?,
        })
    }

    /// Views of the users' and the items' rows.
    fn halves(&self, nodes: &Tensor) -> Result<[Tensor; 2]> {
        let (users, items) = (self.problem.users as i64, self.problem.items as i64);
        Ok([nodes.f_narrow(0, 0, users)?, nodes.f_narrow(0, users, items)?])
    }

    fn refined(&self, layer: &Tensor, ego: &Tensor) -> Result<Tensor> {
        let scale = lengths(layer, SHORTEST_IN_COSINE)?.f_mul(&lengths(ego, SHORTEST_IN_COSINE)?)?;
        let cosine = row_dots(layer, ego)?.f_unsqueeze(1)?.f_div(&scale)?;
        Ok(layer.f_mul(&cosine.f_add_scalar(f64::from(self.problem.settings.epsilon))?)?)
    }

    fn add_loss(&mut self, loss: Tensor) -> Result<()> {
        self.loss = self.loss.f_add(&loss)?;
        Ok(())
    }
}

impl Backend for Torch<'_> {
    type Array = Tensor;

    fn zeros(&self, rows: usize, width: usize) -> Result<Tensor> {
        self.place.zeros(&[rows as i64, width as i64])
    }

    fn upload(&self, matrix: Matrix) -> Result<Tensor> {
        self.place.matrix(&matrix)
    }

    fn on_host<'a>(&self, array: &'a Tensor) -> Result<Cow<'a, Matrix>> {
        self.download(array.shallow_clone()).map(Cow::Owned)
    }

    fn download(&self, array: Tensor) -> Result<Matrix> {
        let (rows, width) = array.size2()?;
        let mut matrix = Matrix::zeros(rows as usize, width as usize)?;
        ops::download(&array, matrix.values_mut()).map(|()| matrix)
    }

    fn assign(&self, target: &mut Tensor, source: Option<&Tensor>) -> Result<()> {
        Ok(match source {
            Some(source) => target.f_copy_(source),
            None => target.f_zero_().map(drop),
        }?)
    }

    fn set_plan(&mut self, plan: Plan) -> Result<()> {
        self.labels = self.place.integers(plan.labels.iter().map(|&label| label.into()))?;
        self.steps = plan.steps.iter().map(|step| DeviceStep::new(self.place, step)).collect::<Result<_>>()?;
        Ok(())
    }

    fn set_edges(&mut self, edges: Edges) -> Result<()> {
        let ((own, dropped), [from, to]) = (edges.hides(), &self.ends);
        let visible = self
            .labels
            .f_ne(i64::from(own))?
            .f_logical_and(&self.labels.f_lt(i64::from(dropped))?)?
            .f_to_kind(Kind::Float)?;
        let scales = self
            .place
            .zeros(&[self.problem.nodes() as i64])?
            .f_index_add(0, from, &visible)?
            .f_clamp_min(1.0)?
            .f_rsqrt()?;
        self.edge_weights = visible.f_mul(&scales.f_index_select(0, from)?)?.f_mul(&scales.f_index_select(0, to)?)?;
        Ok(())
    }

    fn encode(
        &mut self,
        [users, items, towers]: &Weights<Tensor>,
        noise: Option<u32>,
        encoded: &mut Tensor,
    ) -> Result<()> {
        let (encoder, [mut user_rows, item_rows]) = (self.problem.encoder, self.halves(encoded)?);
        user_rows.f_copy_(users)?;
        item_rows.f_narrow(1, encoder.width as i64, items.size2()?.1)?.f_copy_(items)?;
        if encoder.width > 0 {
            let parameters = leaf(towers)?;
            let output = tower::encode(encoder, &parameters.f_flatten(0, 1)?, &self.inputs, noise)?;
            item_rows.f_narrow(1, 0, encoder.width as i64)?.f_copy_(&output.f_detach()?)?;
            self.towers = Some((parameters, output));
        }
        if self.problem.unit_rows() {
            self.lengths = Some(ops::to_unit(encoded)?);
        }
        Ok(())
    }

    fn encode_backward(
        &mut self,
        _: &Weights<Tensor>,
        encoded: &Tensor,
        gradient: &mut Tensor,
        of_towers: &mut Tensor,
    ) -> Result<()> {
        if let Some(lengths) = self.lengths.take() {
            ops::from_unit(encoded, &lengths, gradient)?;
        }
        if let Some((parameters, output)) = self.towers.take() {
            let of_output = self.halves(gradient)?[1].f_narrow(1, 0, self.problem.encoder.width as i64)?;
            [*of_towers] = gradients(&output.f_mul(&of_output)?.f_sum(Kind::Float)?, [&parameters])?;
        }
        Ok(())
    }

    fn propagate(&mut self, input: &Tensor, plus: Option<&Tensor>, output: &mut Tensor) -> Result<()> {
        // A weighted embedding bag is a CSR product, and unlike a sparse tensor it prints no warning.
        let [starts, nodes] = &self.pieces;
        let (sums, ..) =
            Tensor::f_embedding_bag(input, &self.ends[1], starts, false, 0, false, Some(&self.edge_weights), false)?;
        self.assign(output, plus)?;
        Ok(output.f_index_add_(0, nodes, &sums).map(drop)?)
    }

    fn refine(&mut self, layer: &Tensor, ego: &Tensor, refined: &mut Tensor, total: &mut Tensor) -> Result<()> {
        *refined = self.refined(layer, ego)?;
        Ok(total.f_add_(refined).map(drop)?)
    }

    fn refine_backward(
        &mut self,
        layer: &Tensor,
        ego: &Tensor,
        gradient: &mut Tensor,
        of_ego: &mut Tensor,
    ) -> Result<()> {
        let (layer, ego) = (leaf(layer)?, leaf(ego)?);
        let [of_layer, ego_share] =
            gradients(&self.refined(&layer, &ego)?.f_mul(gradient)?.f_sum(Kind::Float)?, [&layer, &ego])?;
        *gradient = of_layer;
        Ok(of_ego.f_add_(&ego_share).map(drop)?)
    }

    fn unit_items(&mut self, vectors: &mut Tensor) -> Result<()> {
        self.item_lengths = ops::to_unit(&mut self.halves(vectors)?[1])?;
        Ok(())
    }

    fn unit_items_backward(&mut self, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        ops::from_unit(&self.halves(vectors)?[1], &self.item_lengths, &mut self.halves(gradient)?[1])
    }

    fn softmax_loss(&mut self, step: usize, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        self.add_loss(self.steps[step].softmax(
            self.problem.settings,
            &self.biases,
            &self.halves(vectors)?,
            &mut self.halves(gradient)?,
        )?)
    }

    fn pairwise_loss(
        &mut self,
        step: usize,
        scale: f32,
        weight: f32,
        vectors: &Tensor,
        gradient: &mut Tensor,
    ) -> Result<()> {
        self.add_loss(self.steps[step].pairwise(scale, weight, &self.halves(vectors)?, &mut self.halves(gradient)?)?)
    }

    fn catalog_alignment_loss(&mut self, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let ([_, items], [_, mut of_items]) = (self.halves(vectors)?, self.halves(gradient)?);
        self.add_loss(losses::catalog_alignment(self.problem, &self.neighbors, &items, &mut of_items)?)
    }

    fn batch_alignment_loss(&mut self, step: usize, vectors: &Tensor, gradient: &mut Tensor) -> Result<()> {
        let ([_, items], [_, mut of_items]) = (self.halves(vectors)?, self.halves(gradient)?);
        self.add_loss(self.steps[step].batch_alignment(self.problem, &items, &mut of_items)?)
    }

    fn penalize(
        &mut self,
        step: usize,
        weight: f32,
        [users, items, _]: &Weights<Tensor>,
        gradient: &mut Tensor,
    ) -> Result<()> {
        let (step, [of_users, of_items]) = (&self.steps[step], self.halves(gradient)?);
        let of_items = of_items.f_narrow(1, self.problem.encoder.width as i64, items.size2()?.1)?;
        for (gradient, table, rows) in [
            (&of_users, users, &step.user_of_each()?),
            (&of_items, items, &step.positives),
            (&of_items, items, &step.negatives),
        ] {
            _ = gradient.shallow_clone().f_index_add_(
                0,
                rows,
                &table.f_index_select(0, rows)?.f_mul_scalar(f64::from(weight))?,
            )?;
        }
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::replace(&mut self.loss, self.place.zeros(&[])?).f_double_value(&[])?)
    }

    fn update(
        &mut self,
        slot: Parameter<Tensor>,
        gradient: &Tensor,
        (first_row, first_column): (usize, usize),
        rates: Rates,
    ) -> Result<()> {
        let (Parameter { value, momentum, variance, average }, wide) = (slot, f64::from);
        let (rows, width) = value.size2()?;
        let gradient = gradient.f_narrow(0, first_row as i64, rows)?.f_narrow(1, first_column as i64, width)?;
        _ = momentum.f_lerp_(&gradient, wide(1.0 - BETAS[0]))?;
        _ = variance.f_lerp_(&gradient.f_square()?, wide(1.0 - BETAS[1]))?;
        let step_size = -wide(rates.step_size);
        let divisor = variance
            .f_sqrt()?
            .f_mul_scalar_(wide(rates.variance_scale) / step_size)?
            .f_add_scalar_(wide(ADAM_EPSILON) / step_size)?;
        _ = value.f_mul_scalar_(wide(rates.shrink))?.f_addcdiv_(momentum, &divisor)?;
        Ok(average.f_lerp_(value, wide(rates.average_step)).map(drop)?)
    }

    fn rank(&mut self, vectors: &Tensor, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
        let [user_vectors, mut items] = self.halves(vectors)?;
        let mut queries = user_vectors.f_index_select(0, &self.place.indices(users.iter().copied())?)?;
        if !self.problem.biases.is_empty() {
            _ = ops::to_unit(&mut queries)?;
            queries = Tensor::f_cat(&[&queries, &queries.f_narrow(1, 0, 1)?.f_ones_like()?], 1)?;
            items = Tensor::f_cat(&[items, self.biases.f_unsqueeze(1)?], 1)?;
        }
        search::best(
            self.place,
            &queries,
            &items,
            count,
            |query| self.problem.histories.get(users[query] as usize),
            job,
        )
    }
}
