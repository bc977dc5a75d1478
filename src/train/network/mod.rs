//! Every model, as one composition of encoder, aggregation and losses, with its gradient and its update.

mod aggregate;
mod state;

pub use state::{State, copy, each};

use super::{
    backend::{Backend, GradientBlock, ITEMS, Rates, TOWERS, USERS, Weights},
    plan::{Edges, Plan},
    problem::Problem,
    recipe::{AlignmentScope, Ranking},
};
use crate::{Result, base::job::Job, kernels::float};
use aggregate::Propagation;
use std::{mem, sync::Arc};

pub struct Network<'a, B: Backend> {
    pub backend: B,
    pub problem: &'a Problem<'a>,
    plan: Arc<Plan>,
    /// The edges that the backend was last set to under this plan. Setting them takes a pass over the graph.
    edges: Option<Edges>,
    propagation: Propagation<B>,
    /// Each node's vector before aggregation.
    encoded: B::Array,
    /// Each node's vector after a forward pass. A backward pass overwrites it.
    pub vectors: B::Array,
    /// After a backward pass, the tables' gradient, laid out as `encoded` is.
    pub gradient: B::Array,
    pub tower_gradient: B::Array,
}

impl<'a, B: Backend> Network<'a, B> {
    pub fn new(backend: B, problem: &'a Problem<'a>, tower_parameters: usize) -> Result<Self> {
        let array = || backend.zeros(problem.nodes(), problem.width);
        Ok(Self {
            problem,
            plan: Arc::default(),
            edges: None,
            propagation: Propagation::new(&backend, problem)?,
            encoded: array()?,
            vectors: array()?,
            gradient: array()?,
            tower_gradient: backend.zeros(1, tower_parameters)?,
            backend,
        })
    }

    /// Trains for one epoch, and returns the mean loss of its steps.
    pub fn epoch(&mut self, epoch: usize, state: &mut State<B::Array>, job: &Job) -> Result<f64> {
        self.set_plan(Plan::draw(self.problem, epoch)?)?;
        let steps = self.plan.steps.len();
        for step in 0..steps {
            self.train_step(step, state, job)?;
        }
        Ok(self.backend.take_loss()? / steps as f64)
    }

    /// Leaves in `vectors` what these weights give on the whole graph.
    pub fn infer(&mut self, weights: &Weights<B::Array>) -> Result<()> {
        self.forward(weights, Edges::All, None)
    }

    /// For LayerGCN, each layer's mean cosine with the ego layer in the last forward pass.
    pub fn layer_cosines(&self) -> Result<Vec<f64>> {
        let mut means = Vec::new();
        for layer in self.propagation.layers() {
            let layer = self.backend.on_host(layer)?;
            let ego = self.backend.on_host(&self.encoded)?;
            let total: f64 = layer.iter().zip(ego.iter()).map(|(row, ego_row)| float::cosine(row, ego_row)).sum();
            means.push(total / ego.rows() as f64);
        }
        Ok(means)
    }

    pub fn set_plan(&mut self, plan: Plan) -> Result<()> {
        self.plan = Arc::new(plan);
        self.edges = None;
        self.backend.set_plan(Arc::clone(&self.plan))
    }

    /// Takes one step of the current plan.
    pub fn train_step(&mut self, step: usize, state: &mut State<B::Array>, job: &Job) -> Result<()> {
        self.compute_gradient(step, &state.values, job)?;
        job.check()?;
        self.update(state)
    }

    /// Adds a step's loss to the backend's running loss, and sets `gradient` and `tower_gradient`.
    pub fn compute_gradient(&mut self, step: usize, weights: &Weights<B::Array>, job: &Job) -> Result<()> {
        let planned = &self.plan.steps[step];
        self.forward(weights, planned.edges, Some(planned.dropout_seed))?;
        job.check()?;
        self.backend.set_to_zero(&mut self.gradient)?;
        self.add_losses(step)?;
        self.backward(weights)?;
        let l2 = self.problem.recipe.l2;
        if l2 > 0.0 {
            self.backend.l2_penalty(l2 * self.interaction_weight(step), step, weights, &mut self.gradient)?;
        }
        Ok(())
    }

    fn forward(&mut self, weights: &Weights<B::Array>, edges: Edges, dropout_seed: Option<u32>) -> Result<()> {
        if self.edges != Some(edges) {
            self.backend.set_edges(edges)?;
            self.edges = Some(edges);
        }
        self.backend.encode(weights, dropout_seed, &mut self.encoded)?;
        self.propagation.forward(&mut self.backend, &self.encoded, &mut self.vectors)?;
        if self.problem.scores_by_cosine() {
            self.backend.normalize_items(&mut self.vectors)?;
        }
        Ok(())
    }

    /// Adds the losses' gradient with respect to `vectors` to `gradient`.
    fn add_losses(&mut self, step: usize) -> Result<()> {
        let recipe = self.problem.recipe;
        let weight = self.interaction_weight(step);
        let Self { backend, vectors, gradient, .. } = self;
        match recipe.ranking {
            Ranking::Softmax(softmax) => backend.softmax_loss(softmax, step, vectors, gradient)?,
            Ranking::Bpr(bpr) => backend.bpr_loss(bpr, weight, step, vectors, gradient)?,
        }
        if let Some(alignment) = recipe.alignment {
            match alignment.scope {
                AlignmentScope::Catalog => backend.catalog_alignment_loss(alignment, vectors, gradient)?,
                AlignmentScope::Batch => backend.batch_alignment_loss(alignment, step, vectors, gradient)?,
            }
        }
        Ok(())
    }

    /// The weight of one interaction's term in BPR and in the L2 penalty.
    fn interaction_weight(&self, step: usize) -> f32 {
        if self.problem.recipe.sums_over_batch { 1.0 } else { 1.0 / self.plan.steps[step].interactions() as f32 }
    }

    /// Turns the gradient of `vectors` into that of the weights.
    fn backward(&mut self, weights: &Weights<B::Array>) -> Result<()> {
        if self.problem.scores_by_cosine() {
            self.backend.normalize_items_backward(&self.vectors, &mut self.gradient)?;
        }
        // The vectors are not read again in this step, so their array takes the result and saves another.
        self.propagation.backward(&mut self.backend, &self.encoded, &self.gradient, &mut self.vectors)?;
        mem::swap(&mut self.gradient, &mut self.vectors);
        self.backend.encode_backward(weights, &self.encoded, &mut self.gradient, &mut self.tower_gradient)
    }

    fn update(&mut self, state: &mut State<B::Array>) -> Result<()> {
        state.steps += 1;
        let problem = self.problem;
        let optimizer = problem.recipe.optimizer;
        let table_rates = Rates::new(state.steps, optimizer.table_rate, optimizer.decay, optimizer.averaging);
        let tower_rates = Rates::new(state.steps, optimizer.tower_rate, optimizer.decay, optimizer.averaging);

        let users = GradientBlock { array: &self.gradient, first_row: 0, first_column: 0 };
        self.backend.update(state.parameter(USERS), users, table_rates)?;
        // In an item's row, the id embedding comes after the towers' outputs.
        let items =
            GradientBlock { array: &self.gradient, first_row: problem.users, first_column: problem.encoder.width };
        self.backend.update(state.parameter(ITEMS), items, table_rates)?;
        let towers = GradientBlock { array: &self.tower_gradient, first_row: 0, first_column: 0 };
        self.backend.update(state.parameter(TOWERS), towers, tower_rates)
    }
}
