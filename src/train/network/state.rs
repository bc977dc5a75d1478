//! The weights, and what the optimiser keeps beside them.

use crate::{
    Matrix, Result,
    train::backend::{Backend, Parameter, Weights},
};

/// Converts each of the weights.
pub fn each<A, B>([users, items, towers]: Weights<A>, mut convert: impl FnMut(A) -> Result<B>) -> Result<Weights<B>> {
    Ok([convert(users)?, convert(items)?, convert(towers)?])
}

pub fn copy<B: Backend>(backend: &B, target: &mut Weights<B::Array>, source: &Weights<B::Array>) -> Result<()> {
    for (target, source) in target.iter_mut().zip(source) {
        backend.copy(target, source)?;
    }
    Ok(())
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
        let momenta = zeros()?;
        let variances = zeros()?;
        let mut averages = zeros()?;
        let values = each(start, |matrix| backend.upload(matrix))?;
        copy(backend, &mut averages, &values)?;
        Ok(Self { values, momenta, variances, averages, steps: 0 })
    }

    /// `part` is `USERS`, `ITEMS` or `TOWERS`.
    pub(super) fn parameter(&mut self, part: usize) -> Parameter<'_, A> {
        Parameter {
            value: &mut self.values[part],
            momentum: &mut self.momenta[part],
            variance: &mut self.variances[part],
            average: &mut self.averages[part],
        }
    }
}
