//! Every model, as one composition: item encoder × aggregator × loss, with its gradient and its update.

use super::{
    backend::{Backend, ITEMS, Parameter, Rates, TOWERS, USERS, Weights},
    plan::{Edges, Plan},
    problem::{Problem, Regime},
};
use crate::{
    Matrix, Result,
    base::{
        job::Job,
        settings::{Aggregator, Architecture},
    },
    kernels::float,
};

pub fn each<A, B>([users, items, towers]: [A; 3], mut convert: impl FnMut(A) -> Result<B>) -> Result<Weights<B>> {
    Ok([convert(users)?, convert(items)?, convert(towers)?])
}

/// What the optimiser carries from step to step.
pub struct State<A> {
    pub values: Weights<A>,
    pub momenta: Weights<A>,
    pub variances: Weights<A>,
    /// What is validated and served. Without averaging, it equals `values`.
    pub averages: Weights<A>,
    pub steps: usize,
}

impl<A> State<A> {
    pub fn new<B: Backend<Array = A>>(backend: &B, start: Weights<Matrix>) -> Result<Self> {
        let zeros = || each(start.each_ref(), |matrix| backend.zeros(matrix.rows(), matrix.width()));
        let (momenta, variances, mut averages) = (zeros()?, zeros()?, zeros()?);
        let values = each(start, |matrix| backend.upload(matrix))?;
        copy(backend, &mut averages, &values)?;
        Ok(Self { values, momenta, variances, averages, steps: 0 })
    }
}

pub fn copy<B: Backend>(backend: &B, target: &mut Weights<B::Array>, source: &Weights<B::Array>) -> Result<()> {
    target.iter_mut().zip(source).try_for_each(|(target, source)| backend.assign(target, Some(source)))
}

pub struct Network<'a, B: Backend> {
    pub backend: B,
    problem: &'a Problem<'a>,
    encoded: B::Array,
    /// The result of [`Self::forward`].
    pub vectors: B::Array,
    pub gradient: B::Array,
    spare: B::Array,
    /// LayerGCN's layers before refinement, and one more array for its backward pass.
    layers: Vec<B::Array>,
    pub of_towers: B::Array,
}

impl<'a, B: Backend> Network<'a, B> {
    pub fn new(backend: B, problem: &'a Problem<'a>, tower_parameters: usize) -> Result<Self> {
        let array = || backend.zeros(problem.nodes(), problem.width);
        let layers = if problem.settings.aggregator == Aggregator::LayerGcn { problem.settings.layers + 1 } else { 0 };
        Ok(Self {
            problem,
            encoded: array()?,
            vectors: array()?,
            gradient: array()?,
            spare: array()?,
            layers: (0..layers).map(|_| array()).collect::<Result<_>>()?,
            of_towers: backend.zeros(1, tower_parameters)?,
            backend,
        })
    }

    fn refines(&self) -> bool {
        self.layers.len() > 1
    }

    /// `output` = (1 + Â + … + Â^hops) `input`, by Horner's rule. The sum is symmetric, so it serves both directions.
    fn sum_of_hops(
        backend: &mut B,
        hops: usize,
        input: &B::Array,
        output: &mut B::Array,
        spare: &mut B::Array,
    ) -> Result<()> {
        if hops == 0 {
            return backend.assign(output, Some(input));
        }
        backend.propagate(input, Some(input), output)?;
        (1..hops).try_for_each(|_| {
            std::mem::swap(output, spare);
            backend.propagate(spare, Some(input), output)
        })
    }

    pub fn forward(&mut self, weights: &Weights<B::Array>, noise: Option<u32>) -> Result<()> {
        self.backend.encode(weights, noise, &mut self.encoded)?;
        self.aggregate()?;
        if self.problem.regime == Regime::Softmax {
            self.backend.unit_items(&mut self.vectors)?;
        }
        Ok(())
    }

    fn aggregate(&mut self) -> Result<()> {
        let refines = self.refines();
        let Self { backend, problem, encoded, vectors, spare, layers, .. } = self;
        if !refines {
            return Self::sum_of_hops(backend, problem.settings.layers, encoded, vectors, spare);
        }
        // LayerGCN leaves out its ego layer, but TMLP needs it: an item without interactions has nothing else.
        backend.assign(vectors, problem.unit_rows().then_some(encoded))?;
        for (depth, layer) in layers[1..].iter_mut().enumerate() {
            backend.propagate(if depth == 0 { encoded } else { spare }, None, layer)?;
            backend.refine(layer, encoded, spare, vectors)?;
        }
        Ok(())
    }

    /// Turns `gradient` from that of `vectors` into that of `encoded`. It overwrites `vectors`.
    fn aggregate_backward(&mut self) -> Result<()> {
        let refines = self.refines();
        let Self { backend, problem, encoded, vectors, gradient, spare, layers, .. } = self;
        if !refines {
            Self::sum_of_hops(backend, problem.settings.layers, gradient, vectors, spare)?;
            std::mem::swap(gradient, vectors);
            return Ok(());
        }
        let (of_ego, layers) = layers.split_at_mut(1);
        backend.assign(&mut of_ego[0], problem.unit_rows().then_some(gradient))?;
        backend.assign(vectors, Some(gradient))?;
        for (depth, layer) in layers.iter().enumerate().rev() {
            backend.refine_backward(layer, encoded, vectors, &mut of_ego[0])?;
            backend.propagate(vectors, Some(if depth == 0 { &of_ego[0] } else { gradient }), spare)?;
            std::mem::swap(vectors, spare);
        }
        std::mem::swap(gradient, vectors);
        Ok(())
    }

    /// Leaves the step's gradient in `gradient` and `of_towers`. `pairs` is its number of interactions.
    pub fn backward(&mut self, step: usize, pairs: usize, weights: &Weights<B::Array>) -> Result<()> {
        let (settings, refines) = (self.problem.settings, self.refines());
        let Self { backend, vectors, gradient, .. } = self;
        backend.assign(gradient, None)?;
        // LayerGCN's paper sums its loss over the batch; the others take the mean.
        let weight = if settings.model == Architecture::LayerGcn { 1.0 } else { 1.0 / pairs as f32 };
        // LightGCN takes the mean of its layers, on both sides of a product.
        let scale =
            if settings.model == Architecture::Tmlp || refines { 1.0 } else { (settings.layers as f32 + 1.0).powi(-2) };
        match self.problem.regime {
            Regime::Softmax => backend.softmax_loss(step, vectors, gradient)?,
            Regime::Pairwise => backend.pairwise_loss(step, scale, weight, vectors, gradient)?,
        }
        match self.problem.regime {
            _ if self.problem.alpha == 0.0 => {}
            Regime::Softmax => backend.catalog_alignment_loss(vectors, gradient)?,
            Regime::Pairwise => backend.batch_alignment_loss(step, vectors, gradient)?,
        }
        if self.problem.regime == Regime::Softmax {
            backend.unit_items_backward(vectors, gradient)?;
        }
        self.aggregate_backward()?;
        self.backend.encode_backward(weights, &self.encoded, &mut self.gradient, &mut self.of_towers)?;
        if settings.l2 > 0.0 {
            self.backend.penalize(step, settings.l2 * weight, weights, &mut self.gradient)?;
        }
        Ok(())
    }

    fn update(&mut self, state: &mut State<B::Array>) -> Result<()> {
        state.steps += 1;
        let (problem, settings) = (self.problem, self.problem.settings);
        let tower_rate = if problem.regime == Regime::Softmax { settings.lr / 2.0 } else { settings.lr };
        let parts = [
            (USERS, &self.gradient, (0, 0), settings.lr),
            (ITEMS, &self.gradient, (problem.users, problem.encoder.width), settings.lr),
            (TOWERS, &self.of_towers, (0, 0), tower_rate),
        ];
        parts.into_iter().try_for_each(|(part, gradient, corner, rate)| {
            let rates = Rates::new(state.steps, rate, settings.decay, settings.averaging);
            let State { values, momenta, variances, averages, .. } = state;
            let slot = Parameter {
                value: &mut values[part],
                momentum: &mut momenta[part],
                variance: &mut variances[part],
                average: &mut averages[part],
            };
            self.backend.update(slot, gradient, corner, rates)
        })
    }

    /// Trains for one epoch, and returns its steps' mean loss.
    pub fn epoch(&mut self, epoch: usize, state: &mut State<B::Array>, job: &Job) -> Result<f64> {
        let plan = Plan::draw(self.problem, epoch)?;
        let steps: Vec<_> = plan.steps.iter().map(|step| (step.positives.values().len(), step.noise)).collect();
        self.backend.set_plan(plan)?;
        for (step, &(pairs, noise)) in steps.iter().enumerate() {
            match self.problem.regime {
                Regime::Softmax => self.backend.set_edges(Edges::Outside(step as u16))?,
                Regime::Pairwise if step == 0 => self.backend.set_edges(Edges::Kept)?,
                Regime::Pairwise => {}
            }
            self.forward(&state.values, Some(noise))?;
            job.check()?;
            self.backward(step, pairs, &state.values)?;
            job.check()?;
            self.update(state)?;
        }
        Ok(self.backend.take_loss()? / steps.len() as f64)
    }

    /// For LayerGCN, each layer's mean cosine with the ego layer in the last forward pass.
    pub fn layer_cosines(&self) -> Result<Vec<f64>> {
        let of_layer = |layer: &B::Array| {
            let (layer, ego) = (self.backend.on_host(layer)?, self.backend.on_host(&self.encoded)?);
            Ok(layer.iter().zip(ego.iter()).map(|(a, b)| float::cosine(a, b)).sum::<f64>() / ego.rows() as f64)
        };
        self.layers.iter().skip(1).map(of_layer).collect()
    }

    /// Leaves in `vectors` what these weights give on the whole graph.
    pub fn infer(&mut self, weights: &Weights<B::Array>) -> Result<()> {
        self.backend.set_edges(Edges::All)?;
        self.forward(weights, None)
    }
}
